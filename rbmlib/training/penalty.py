"""The default penalty. With few rows no formula will do: a penalty that stops one data
set from being memorised would erase all that there is to learn in another. So short
trial runs choose it, by how well they predict rows that they were not shown."""

import copy
import math
from typing import NamedTuple

import torch
from torch import Generator, Tensor

from ..arguments import generator
from ..data.batches import Batches
from ..data.incomplete import is_built_in
from ..guessing import held_out_log_p
from ..missing import filled
from ..samplers import CD, Gibbs
from .optimizers import ADAM, make_optimizer, make_scheduler
from .ratings import KnownEntries, KnownEntriesRun
from .run import Run
from .setup import centres
from .stopping import fenced
from .team import Team

PLAIN = 1e-3  # the most L1 that is used without a trial
PLENTY = 5000  # known entries in a column, from which no trial is needed
WEAKEST, RUNG = 4e-4, 2.5  # the first trial's L1, and the ratio of each to the last
UPDATES = 300  # in a trial
HELD_OUT = 400  # rows at most, and never more than a fifth
WARM_UP = 6  # the penalty grows through this part of a run, so that weights can start
LATER = 0.15  # the share of a trial's overfitting that a whole run is taken to add
REPETITIVE = 0.02  # if fewer new rows than this are unseen, memorising is harmless
SLIGHT = 0.1  # nats of overfitting, or of gain, that do not count in a row of 50


class Penalty(NamedTuple):
    weight_decay: float = 0.0
    l1: float = 0.0
    warms_up: bool = False


def default_penalty(data: Batches, updates: int) -> Penalty:
    """The penalty for a run of so many updates."""
    model, N, known = data.model, data.n_rows, data.rows.known
    can_try = model.tries_penalties and is_built_in(data.rows.units)
    can_try = can_try and updates > UPDATES and 0 < N * known < PLENTY
    if isinstance(data, KnownEntries):  # tastes are faint and dense, which suits L2
        ladder = [
            Penalty(weight_decay=3 / N * 1.5**k) for k in range(10 if can_try else 1)
        ]
        nothing = Penalty(weight_decay=1)
    elif can_try and not is_puzzle(data):
        if data.in_memory().novelty() < REPETITIVE:
            return Penalty(0, WEAKEST, True)
        chance = 0.25 * math.sqrt(known / N)  # of a gradient that is only noise
        rungs = 1 + int(math.log(4 * chance / WEAKEST, RUNG))
        ladder = [Penalty(0, WEAKEST * RUNG**k, True) for k in range(rungs)]
        nothing = Penalty(l1=4 * chance)
    else:
        return Penalty(l1=min(PLAIN, model.prior / N))
    return _best(data, ladder, nothing) if len(ladder) > 1 else ladder[0]


def _best(data: Batches, ladder: list[Penalty], nothing: Penalty) -> Penalty:
    """Climb the ladder until held-out rows suffer. If no rung beats independent units,
    choose `nothing`, under which no weight can grow."""
    blank = _trial(data, nothing, UPDATES // 2)
    slight = SLIGHT * min(1, data.rows.known * data.rows.units.size / 50)
    best, chosen = slight, nothing
    for penalty in ladder:
        shown, held_out = _trial(data, penalty) - blank
        if penalty is ladder[0] and shown - held_out < slight:
            return penalty
        score = held_out - LATER * (shown - held_out)
        if score > best:
            best, chosen = score, penalty
        elif chosen is not nothing:
            break
    return chosen


def is_puzzle(data: Batches) -> bool:
    """Whether the rows are a handful of short patterns, such as a truth table. They
    are too few to generalise from, so they are taken as the whole truth."""
    N, units = data.n_rows, data.rows.units
    return N < 10 or (units.n_states <= 2**16 and N * units.size <= 512)


def _trial(data: Batches, penalty: Penalty, updates: int = UPDATES) -> Tensor:
    """Train a new model on most of the rows. Return its scores there and elsewhere."""
    data, rng = copy.copy(data.in_memory()), generator(0, data.rows.device)
    data.model = copy.deepcopy(data.model)
    data.model.forget(rng)
    data.prepare(data.model)
    order = data.rows.choose(len(data), rng)
    held_out, shown = order.tensor_split([min(HELD_OUT, len(order) // 5)])
    run = _short_run(data, penalty, rng)
    for run.epoch in range(updates):
        pick = torch.randperm(len(shown), generator=rng, device=rng.device)[: data.size]
        machine, v = data.batch(shown[pick], rng)
        if data.rows.gaps and v.isnan().any():
            v = filled(machine, v, data.rows.mean, Gibbs(2), rng)
        run.update(machine, v)
    return torch.stack([_score(data, x[:HELD_OUT], rng) for x in (shown, held_out)])


def _short_run(data: Batches, penalty: Penalty, rng: Generator) -> Run:
    """By CD, which is enough to learn how each entry depends on the rest."""
    model, chains = data.model, CD().start(data.rows[:1])
    optimizer = make_optimizer(model, ADAM, 2 * model.rate(0.2), UPDATES)
    schedule = make_scheduler(optimizer, "linear", UPDATES)
    mu = data.rows.mean if centres(model, None) else None
    run = (KnownEntriesRun if isinstance(data, KnownEntries) else Run)(
        model, CD(1), optimizer, schedule, *penalty[:2], Team(), rng, rng, chains, mu
    )
    run.warm_up = UPDATES // WARM_UP if penalty.warms_up else 1
    return run


@torch.no_grad()
def _score(data: Batches, index: Tensor, rng: Generator) -> Tensor:
    machine, v = data.unbatched(index[: data.most_rows], rng)
    return fenced(held_out_log_p(data.model, machine, v, data.rows.mean)).mean()

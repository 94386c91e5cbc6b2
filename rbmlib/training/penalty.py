"""The default L1 penalty. With few rows no formula will do: a penalty that stops one
data set from being memorised would erase all that there is to learn in another. So
short trial runs choose it, by how well they predict rows that they were not shown."""

import copy
import math
from collections.abc import Callable

import torch
from torch import Generator, Tensor

from ..arguments import generator
from ..data.batches import Batches
from ..data.incomplete import is_built_in
from ..missing import filled, held_out_log_p
from ..samplers import Gibbs
from .run import Run
from .stopping import fenced

WEAKEST = 1e-3  # the penalty that the trials start from, for rows with no gaps
RUNG = 2.5  # the ratio of one trial's penalty to the last
UPDATES = 300  # in a trial
HELD_OUT = 400  # rows at most, and never more than a fifth
HARMLESS = 0.1  # nats by which training rows may outscore held-out ones


def default_l1(
    data: Batches, updates: int, new_run: Callable[[Batches, float], Run]
) -> float:
    """The penalty for a run of so many updates. `new_run` sets up a trial."""
    l1, known = data.model.prior / data.n_rows, data.rows.known
    can_try = data.model.tries_penalties and is_built_in(data.rows.units)
    if not can_try or updates <= UPDATES or is_puzzle(data):
        return min(l1, WEAKEST)
    l1 = min(l1, WEAKEST * known**0.5)
    # Chance alone gives the gradient of a weight about this size.
    noise = 0.25 * math.sqrt(known / data.n_rows)
    if 4 * l1 < noise and data.n_rows * known > 5000:
        return l1
    train, best = _trial(data, l1, new_run)
    if train - best < HARMLESS:
        return l1
    while l1 < 8 * noise and (score := _trial(data, RUNG * l1, new_run)[1]) > best:
        l1, best = RUNG * l1, score
    return l1


def is_puzzle(data: Batches) -> bool:
    """Whether the rows are a handful of short patterns, such as a truth table. They
    cannot be a sample to generalise from, so they are taken as the whole truth."""
    states = data.rows.units.n_states
    return data.n_rows < 10 or (
        states <= 2**16
        and data.n_rows <= 64
        and data.n_rows * data.rows.units.size <= 512
    )


def _trial(
    data: Batches, l1: float, new_run: Callable[[Batches, float], Run]
) -> tuple[float, float]:
    """Train a new model on most of the rows. Return its scores there and elsewhere."""
    data, rng = copy.copy(data.in_memory()), generator(0, data.rows.device)
    data.model = copy.deepcopy(data.model)
    data.model.forget(rng)
    data.prepare(data.model)
    order = data.rows.choose(len(data), rng)
    held_out, shown = order.tensor_split([min(HELD_OUT, len(order) // 5)])
    run = new_run(data, l1)
    for _ in range(UPDATES):
        pick = torch.randperm(len(shown), generator=rng, device=rng.device)[: data.size]
        machine, v = data.batch(shown[pick], rng)
        if data.rows.gaps and v.isnan().any():
            v = filled(machine, v, data.rows.mean, Gibbs(2), rng)
        run.update(machine, v)
    return _score(data, shown[:HELD_OUT], rng), _score(data, held_out, rng)


@torch.no_grad()
def _score(data: Batches, index: Tensor, rng: Generator) -> float:
    machine, v = data.unbatched(index[: data.most_rows], rng)
    return fenced(held_out_log_p(data.model, machine, v, data.rows.mean)).mean().item()

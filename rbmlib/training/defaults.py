"""What `fit` does about each option that the user leaves out."""

from typing import Any

import torch
from torch import Tensor

from ..arguments import generator
from ..data.batches import Batches
from ..missing import completed
from ..models.rbm import RBM
from ..samplers import CD, PCD, Jumps, ParallelTempering, Sampler
from ..samplers.gibbs import sweeps
from ..samplers.modes import diverse
from ..units import Binary
from .balance import BalancedRun, split
from .optimizers import ADAM, make_optimizer, make_scheduler
from .penalty import UPDATES
from .ratings import KnownEntries, KnownEntriesRun
from .run import Run
from .setup import centres, trials
from .team import Team

KEPT, FORGET = 256, 100  # anchors, and the sweeps between each and its row
FEW_STATES = 2**8  # of a visible layer that starts with large weights
FAINT = 0.1  # weights that are all smaller than this are as the constructor left them


def method(data: Batches, started_with: str | None) -> Sampler:
    """The model's own method. A checkpoint in format version 1 had other defaults, and
    goes on with the one that it names."""
    for old in PCD(5), ParallelTempering(6), CD(10), CD(1):
        if repr(old) == started_with:
            return old
    return CD(3) if isinstance(data, KnownEntries) else data.model.method()


def kind_of_run(data: Batches, method: Sampler, adam: bool, centred: bool) -> type[Run]:
    if isinstance(data, KnownEntries):
        return KnownEntriesRun
    model = data.model
    if not (isinstance(method, Jumps) and adam and centred):
        return Run
    real = model.noise is not None and type(model.hidden) is Binary
    return BalancedRun if real and not model.sparsity else Run


@torch.no_grad()
def begin(run: Run, data: Batches, blank: bool) -> None:
    """Give a run the rows that it steers by, and a new model its first weights."""
    model: Any = run.model
    fresh = blank and isinstance(model, RBM) and model.W.abs().max() < FAINT
    if isinstance(run, BalancedRun):
        v = _whole_rows(data, 2048)
        z = model.visible.statistic(v)
        run.rows = torch.cat([v[:128], v[diverse(z, 32)]])
        if fresh:
            split(model, run.rows)
    elif fresh and isinstance(run.method, Jumps) and run.mu is not None:
        if model.visible.n_states <= FEW_STATES:
            # Where no two units are correlated, as in XOR, small weights have no
            # gradient. Among so few states, large random ones soon find the pattern.
            model.W *= 100 * min(1, 4 / len(model.c) ** 0.5)
            model.c -= model.W @ data.rows.mean if model.W.ndim == 2 else 0


def trial_run(data: Batches, l1: float) -> Run:
    """A short run by CD, which is enough to learn what `penalty` scores."""
    model, rng = data.model, generator(1, data.rows.device)
    optimizer = make_optimizer(model, ADAM, 2 * model.rate(0.2), UPDATES)
    kind = KnownEntriesRun if isinstance(data, KnownEntries) else Run
    schedule = make_scheduler(optimizer, "linear", UPDATES)
    mu = data.rows.mean if centres(model, None) else None
    chains = CD().start(data.rows[:1])
    return kind(model, CD(1), optimizer, schedule, 0, l1, Team(), rng, rng, chains, mu)


@torch.no_grad()
def anchors(data: Batches) -> Tensor | None:
    """Hidden states in the modes that the data lie in, for samplers to start from. They
    are the ends of chains, and so the model's own samples, not codes of the rows."""
    if trials(data) or isinstance(data, KnownEntries) or len(data.rows.units.shape) > 1:
        return None
    model, v = data.probe(KEPT)
    machine, rng = model.machine(), generator(0, v.device)
    if len(machine.hidden.shape) > 1:
        return None
    v = v.where(~v.isnan(), data.rows.mean) if data.rows.gaps else v
    return sweeps(machine, machine.visible.round(v, rng), FORGET, rng)[1]


def _whole_rows(data: Batches, n: int) -> Tensor:
    """Some rows, with a guess in each gap."""
    model, v = data.probe(n)
    return completed(model, model.machine(), v, data.rows.mean) if data.rows.gaps else v

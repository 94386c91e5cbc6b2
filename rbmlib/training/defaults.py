"""What `fit` does about each option that the user leaves out."""

import math
from typing import Any

import torch
from torch import Tensor

from ..arguments import generator
from ..data.batches import Batches
from ..guessing import completed
from ..models.conditional import ConditionalRBM
from ..models.rbm import RBM
from ..samplers import CD, PCD, Jumps, ParallelTempering, Sampler
from ..samplers.gibbs import sweeps
from ..samplers.modes import diverse
from ..units import Binary
from .balance import BalancedRun, JumpRun, split
from .penalty import UPDATES, WARM_UP, default_penalty
from .ratings import KnownEntries, KnownEntriesRun
from .run import Run
from .setup import trials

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
    if model.sparsity or type(model.hidden) is not Binary:
        return Run
    return BalancedRun if any(model.layout.columns_of("gaussian")) else JumpRun


@torch.no_grad()
def begin(run: Run, data: Batches, fresh: bool) -> None:
    """Give a run the rows that it steers by, and a `fresh` model its first weights."""
    model: Any = run.model
    if isinstance(run, BalancedRun):
        v = _whole_rows(data, 2048)
        run.rows = torch.cat([v[:128], v[diverse(model.visible.statistic(v), 32)]])
        if fresh:
            split(model, run.rows)
    elif fresh and model.visible.n_states <= FEW_STATES and not data.rows.gaps:
        if type(model) is RBM and type(model.hidden) is Binary and not model.sparsity:
            model.W[:], model.c[:] = _templates(data.probe(256)[1], len(model.c))
            model.b -= model.hidden_mean(data.probe(256)[1]).mean(0) @ model.W
        elif type(model) is ConditionalRBM and model.n_context <= 8:
            given, v = data.probe(256)
            rows = torch.cat([v, given.summary()], 1)  # type: ignore[operator]
            W, model.c[:] = _templates(rows, len(model.c))
            model.W[:], model.B[:] = W.split([model.n_visible, model.n_context], 1)
            model.b -= given.hidden_mean(v).mean(0) @ model.W


def _templates(rows: Tensor, n: int) -> tuple[Tensor, Tensor]:
    """Weights and biases for n hidden units, each of which is on for one of the rows.
    Where no two units are correlated, as in XOR, small weights have no gradient."""
    rows = rows.unique(dim=0)
    mine = rows[diverse(rows, n).repeat(n)[:n]]
    noise = torch.empty_like(mine).normal_(0, 0.1, generator=generator(0, rows.device))
    W = (
        2
        * (2 * mine - rows.amin(0) - rows.amax(0))
        / (rows.amax(0) - rows.amin(0)).clamp(min=1) ** 2
        + noise
    )
    return W, -(W * mine).sum(1) - math.log(max(1, n / len(rows)))


def is_fresh(model: Any, updates: int) -> bool:
    """Whether a model may be given other first weights: it is as its constructor left
    it, with nothing frozen, and the run is long enough to move them."""
    dense = isinstance(model, RBM | ConditionalRBM) and "W" in model._parameters
    if not (dense and model.blank and updates > UPDATES):
        return False
    return all(p.requires_grad and p.abs().max() < FAINT for p in model.parameters())


def penalise(
    run: Run, data: Batches, epochs: int, batches: int, before: dict[str, Any]
) -> None:
    """Give a run its default penalty, or the one that its checkpoint had `before`."""
    if before:
        run.weight_decay, run.l1 = before["weight_decay"], before["l1"] or 0.0
        run.warm_up = before.get("warm_up") or 1
    else:
        run.weight_decay, run.l1, warms_up = default_penalty(data, epochs * batches)
        run.warm_up = math.ceil(epochs / WARM_UP) if warms_up else 1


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

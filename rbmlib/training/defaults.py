"""What `fit` does about each option that the user leaves out."""

import math
from typing import Any

import torch
from torch import Tensor

from ..arguments import generator
from ..data.batches import Batches
from ..samplers import CD, PCD, Jumps, ParallelTempering, Sampler
from ..samplers.gibbs import sweeps
from ..samplers.modes import diverse
from ..units import Binary
from .balance import BalancedRun, JumpRun
from .penalty import WARM_UP, default_penalty
from .ratings import KnownEntries, KnownEntriesRun
from .run import Run
from .setup import trials
from .starts import split, templates

KEPT, FORGET = 256, 100  # anchors, and the sweeps between each and its row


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
        v = data.probe(2048)[1]
        whole = v.where(~v.isnan(), data.rows.mean)
        chosen = torch.cat(
            [
                torch.arange(min(128, len(v)), device=v.device),
                diverse(whole / model.noise.scale, 32),
            ]
        )
        run.rows = v[chosen]
        if fresh:
            split(model, whole[chosen])
    elif fresh and not data.rows.gaps:
        templates(model, *data.probe(256))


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
    are the ends of chains from the rows. A saved model must not give its data away, so
    a chain is left out if it is still nearer to its own row than to any other."""
    if trials(data) or isinstance(data, KnownEntries) or len(data.rows.units.shape) > 1:
        return None
    model, v = data.probe(KEPT)
    machine, rng = model.machine(), generator(0, v.device)
    if len(machine.hidden.shape) > 1:
        return None
    v = v.where(~v.isnan(), data.rows.mean) if data.rows.gaps else v
    h = sweeps(machine, machine.visible.round(v, rng), FORGET, rng)[1]
    distances = torch.cdist(h, machine.hidden_mean(v).round(), p=1)
    anonymous = (distances <= distances.diagonal()[:, None]).sum(1) > 1
    return h[anonymous] if anonymous.any() else None

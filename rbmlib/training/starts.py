"""First weights for the two kinds of model that small random ones would let down."""

import math
from typing import Any

import torch
from torch import Tensor

from ..arguments import generator
from ..models.conditional import ConditionalRBM
from ..models.rbm import RBM
from ..samplers.modes import diverse
from ..units import Binary
from .penalty import UPDATES

FAINT = 0.1  # parameters that are all below this are as the constructor left them
FEW_BITS = 8  # in the visible layer, and in the context, of a model with templates


def is_fresh(model: Any, updates: int) -> bool:
    """Whether a model may be given other first weights: it is as its constructor left
    it, with nothing frozen, and the run is long enough to move them."""
    dense = isinstance(model, RBM | ConditionalRBM) and "W" in model._parameters
    if not (dense and model.blank and updates > UPDATES):
        return False
    return all(p.requires_grad and p.abs().max() < FAINT for p in model.parameters())


def split(model: Any, v: Tensor) -> None:
    """Start each hidden unit as a border between two distant rows. From small random
    weights, all would learn the widest gap, and leave none for the others."""
    z = model.visible.statistic(v)
    ends = z[diverse(z, len(model.c) + 1)]
    for i in range(1, len(ends)):
        nearest = ends[(ends[:i] - ends[i]).norm(dim=1).argmin()]
        if (gap := ends[i] - nearest).any():
            model.W[i - 1] = w = gap / gap.norm() * min(1, 4 / len(ends) ** 0.5)
            model.c[i - 1] = -w @ (ends[i] + nearest) / 2
    model.b -= model.machine().hidden_mean(v).mean(0) @ model.W


def templates(model: Any, given: Any, v: Tensor) -> None:
    """Among a few bits, start each hidden unit as a detector of one row, context and
    all. Where no two bits are correlated, as in XOR, small weights have no gradient."""
    plain = type(model) in (RBM, ConditionalRBM) and type(model.hidden) is Binary
    if not plain or model.sparsity or model.visible.n_states > 2**FEW_BITS:
        return
    if getattr(model, "n_context", 0) > FEW_BITS:
        return
    rows = (torch.cat([v, given.summary()], 1) if given.paired else v).unique(dim=0)
    n, (low, high) = len(model.c), rows.aminmax(dim=0)
    mine = rows[diverse(rows, n).repeat(n)[:n]]
    W = torch.empty_like(mine).normal_(0, 0.1, generator=generator(0, v.device))
    W += 2 * (2 * mine - low - high) / (high - low).clamp(min=1) ** 2
    model.c[:] = -(W * mine).sum(1) - math.log(max(1, n / len(rows)))
    model.W[:] = W[:, : model.n_visible]
    if given.paired:
        model.B[:] = W[:, model.n_visible :]
    model.b -= given.hidden_mean(v).mean(0) @ model.W

"""The optimiser and its schedule, from the options of `fit`."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LambdaLR, LRScheduler, ReduceLROnPlateau

from ..arguments import amount
from ..models.base import Model

Schedule = Callable[[Optimizer], LRScheduler] | str | None
# Momentum keeps pushing at a valley after the chains have left it, so Adam has none.
ADAM = partial(torch.optim.Adam, betas=(0.0, 0.999))


def make_optimizer(
    model: Model, kind: Callable[..., Optimizer], lr: float | None, updates: int
) -> Optimizer:
    if not callable(kind):
        raise TypeError(
            "optimizer must be a class such as torch.optim.SGD, or "
            f"functools.partial(torch.optim.SGD, momentum=0.9), not {kind!r}."
        )
    parameters = [p for p in model.parameters() if p.requires_grad]
    if not parameters:
        raise ValueError("All parameters are frozen. Call model.requires_grad_(True).")
    base, given = (
        (kind.func, kind.keywords) if isinstance(kind, partial) else (kind, {})
    )
    if lr is None and "lr" in given:
        lr = float(given["lr"])
    if lr is None and base is torch.optim.Adam:
        scale = 0.2 * min(1, 15_000 / updates) ** 0.3 if kind is ADAM else 0.1
        lr = model.rate(scale)
    if lr is None and base is torch.optim.SGD:
        lr = 0.1
    options: dict[str, float] = {} if lr is None else {"lr": amount(lr, "lr")}
    if kind in (ADAM, torch.optim.Adam) and all(p.is_contiguous() for p in parameters):
        options["fused"] = True  # the same step in one pass, which ignores strides
    optimizer = kind(parameters, **options)
    if isinstance(optimizer, torch.optim.Adam | torch.optim.AdamW) and model.paces():
        optimizer = kind(_paced(model, optimizer.defaults["lr"]), **options)
    if isinstance(optimizer, torch.optim.LBFGS | torch.optim.SparseAdam):
        raise ValueError(
            f"{type(optimizer).__name__} cannot use a sampled, dense gradient. Choose "
            "a first-order optimiser such as SGD, Adam or RMSprop."
        )
    return optimizer


def _paced(model: Model, lr: float) -> list[dict[str, Any]]:
    """A group of parameters for each multiple of the rate, with the plain one first."""
    paces = model.paces()
    groups: dict[float, list[torch.Tensor]] = defaultdict(list, {1.0: []})
    for name, p in model.named_parameters():
        if p.requires_grad:
            groups[paces.get(name, 1.0)].append(p)
    return [{"params": group, "lr": lr * pace} for pace, group in groups.items()]


def penalties(weight_decay: float | None, l1: float | None) -> tuple[float, float]:
    return (
        0.0 if weight_decay is None else amount(weight_decay, "weight_decay"),
        0.0 if l1 is None else amount(l1, "l1"),
    )


def make_scheduler(
    optimizer: Optimizer, schedule: Schedule, updates: int
) -> LRScheduler | None:
    if schedule is None:
        return None
    if schedule == "linear":
        return LambdaLR(optimizer, lambda t: 1 - t / updates)
    if not callable(schedule):
        raise ValueError(
            'schedule must be "linear", None, or a function from the optimiser to a '
            f"torch scheduler, not {schedule!r}."
        )
    scheduler = schedule(optimizer)
    if isinstance(scheduler, ReduceLROnPlateau):
        raise ValueError(
            "ReduceLROnPlateau needs a score. Pass schedule=None, and build and step "
            "it in a callback, on run.optimizer."
        )
    if not isinstance(scheduler, LRScheduler):
        raise TypeError(f"schedule must return a torch scheduler, not {scheduler!r}.")
    return scheduler

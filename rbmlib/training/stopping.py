"""Early stopping: keep the parameters that scored best, and give up in good time."""

import warnings
from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from ..arguments import count
from ..models.base import Model
from .history import History

WATCHED = (
    "validation_log_likelihood",
    "validation_pseudo_likelihood",
    "validation_accuracy",
    "validation_imputation_r2",
)


def fenced(scores: Tensor) -> Tensor:
    """The rows' scores, with any that lie far below the rest lifted to a fence.
    One stray entry can cost a million nats, and would then decide every comparison."""
    low, high = scores.nanquantile(scores.new_tensor([0.25, 0.75]), 0)
    return scores.maximum(low - 10 * (high - low).clamp(min=1))


@dataclass
class EarlyStopping:
    """Follows one series of the history. Each of several trials has its own best."""

    watch: str
    patience: int
    trials: tuple[int, ...]
    best: list[Tensor] = field(default_factory=list)
    exhausted: bool = False

    def count(self, history: History) -> np.ndarray:
        """How many scores have come since the best. A record of NaN does not count."""
        scores = history[self.watch]
        seen = np.isfinite(scores).cumsum(0)
        best = np.nan_to_num(scores, nan=-np.inf).argmax(0)
        waited = seen[-1] - np.take_along_axis(seen, np.asarray(best)[None], 0)[0]
        self.exhausted = bool(waited.min() >= self.patience)
        return waited

    def observe(self, model: Model, history: History) -> None:
        """Take note of a new record."""
        scores = history[self.watch]
        if scores.shape[1:] != self.trials:
            raise ValueError(
                f"The monitor {self.watch!r} must give one number. Add .mean()."
            )
        unscored = np.isnan(scores)
        if unscored[-1].any() and not unscored[:-1].any():
            warnings.warn(
                f"{self.watch} is NaN, so early stopping skips it.", stacklevel=1
            )
        fresh = ~unscored[-1] | unscored.all(0)
        better = torch.as_tensor((self.count(history) == 0) & fresh)
        now = [p.detach() for p in model.parameters()]
        self.best = [
            p.where(
                better.view(*better.shape, *[1] * (p.ndim - better.ndim)).to(p.device),
                old,
            )
            for p, old in zip(now, self.best or now, strict=True)
        ]

    @torch.no_grad()
    def restore(self, model: Model) -> None:
        for p, best in zip(model.parameters(), self.best, strict=True):
            p.copy_(best)


def make_stopping(
    monitors: Collection[str],
    patience: int | None,
    watch: str | None,
    trials: tuple[int, ...],
) -> EarlyStopping | None:
    if patience is None:
        if watch is not None:
            raise ValueError("watch is for early stopping. Pass patience as well.")
        return None
    if f"validation_{watch}" in monitors:
        watch = f"validation_{watch}"
    watch = watch or next((name for name in WATCHED if name in monitors), None)
    if watch not in monitors or watch is None:
        usable = [
            name for name in monitors if not name.endswith("reconstruction_error")
        ]
        raise ValueError(
            f"patience needs a score to watch, and the run records {usable or 'none'}. "
            "Pass validation data. For a large model, also pass "
            'monitors=["log_likelihood"], which anneals at every record, or for binary '
            'units ["pseudo_likelihood"]; or name a monitor of your own as watch.'
        )
    if watch.endswith("reconstruction_error"):
        raise ValueError(
            "watch must name a score that is high for a good model, and reconstruction "
            "error is not one. Watch a log-likelihood or a pseudo-likelihood."
        )
    watch = f"{watch}_fenced" if f"{watch}_fenced" in monitors else watch
    return EarlyStopping(watch, count(patience, "patience"), trials)

"""Many small RBMs side by side, for experiments that need repeating."""

import operator
from typing import Any, Self

import torch
from torch import Tensor
from torch.nn import Parameter

from ..arguments import Seed, count, generator
from ..couplings import Stacked
from ..data.inputs import Data
from ..machine import Machine
from .rbm import RBM


class Trials(RBM):
    """Independent RBMs that train at once, each with its own weights and noise.

    W, b and c have a first axis for the trial, and `trials[i]` is a copy of one RBM.
    Results have shape (rows, trials, ...). All trials see the same batches, and under
    tempering they share one ladder.

    >>> trials = rl.Trials(9, 4, n_trials=5)
    >>> rl.fit(trials, bars, epochs=3, seed=0)["log_likelihood"].shape
    (3, 5)
    """

    tries_penalties = False

    def __init__(
        self,
        n_visible: int,
        n_hidden: int,
        n_trials: int,
        *,
        seed: Seed = 0,
        dtype: torch.dtype = torch.float32,
    ) -> None:
        super().__init__(n_visible, n_hidden, dtype=dtype)
        self.n_trials = count(n_trials, "n_trials")
        noise = torch.randn(
            n_trials, *self.W.shape, generator=generator(seed), dtype=dtype
        )
        self.W = Parameter(0.01 * noise)
        self.b = Parameter(torch.zeros(n_trials, n_visible, dtype=dtype))
        self.c = Parameter(torch.zeros(n_trials, n_hidden, dtype=dtype))

    @classmethod
    def from_parameters(cls, W: Data, b: Data, c: Data) -> Self:  # type: ignore[override]
        """Trials with copies of these parameters, which have a first axis for them."""
        each = [RBM.from_parameters(*x) for x in zip(W, b, c, strict=True)]
        first = each[0]
        trials = cls(first.n_visible, first.n_hidden, len(each), dtype=first.W.dtype)
        state = {x: torch.stack([getattr(one, x) for one in each]) for x in "Wbc"}
        trials.load_state_dict(state | {"blank": first.blank})
        return trials.to(first.W.device)

    def __len__(self) -> int:
        return self.n_trials

    def __getitem__(self, i: int) -> RBM:
        i = operator.index(i)
        return RBM.from_parameters(self.W[i], self.b[i], self.c[i])

    def machine(self) -> Machine:
        return Machine(self.visible, self.hidden, Stacked(self.W), self.b, self.c)

    def spread(self, x: Tensor) -> Tensor:
        """Show plain rows to every trial. Rows with a trial axis stay as they are."""
        x = x[..., None, :] if x.ndim <= 2 else x
        if x.shape[-2] not in (1, self.n_trials):
            raise ValueError(
                f"States of shape {tuple(x.shape)} do not suit {self.n_trials} trials. "
                "Pass (rows, units) or (rows, trials, units)."
            )
        return x.expand(*x.shape[:-2], self.n_trials, -1)

    def config(self) -> dict[str, Any]:
        return super().config() | {"n_trials": self.n_trials}

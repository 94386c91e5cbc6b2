"""The restricted Boltzmann machine."""

from functools import lru_cache
from typing import Any, Self

import torch
from torch import Tensor

from ..arguments import Seed, count
from ..couplings import Dense
from ..data.inputs import Data, as_array
from ..machine import Machine
from ..samplers import PCD, Jumps, Sampler
from ..units import Binary, Kind, Layout
from .bipartite import Bipartite


class RBM(Bipartite):
    """E(v, h) = −hᵀWv − bᵀv − cᵀh, with W of shape (n_hidden, n_visible).

    The weights start as small random numbers drawn from `seed`, and the biases at
    zero. Calling the model maps v to p(H = 1 | v). `sparsity` is a target for the
    hidden units' rate. `visible` is "binary", "gaussian", "histogram", a list that
    mixes kinds, such as [("binary", 3), ("categorical", 4)], or a layer of `Units`. So
    is `hidden`, but never real-valued.

    >>> model = rl.RBM(n_visible=9, n_hidden=4)
    >>> model(bars).shape
    torch.Size([16, 4])
    """

    tries_penalties = True

    def __init__(
        self,
        n_visible: int,
        n_hidden: int,
        *,
        visible: Kind = "binary",
        hidden: Kind = "binary",
        sparsity: float | None = None,
        seed: Seed = 0,
        dtype: torch.dtype = torch.float32,
    ) -> None:
        m, n = count(n_visible, "n_visible"), count(n_hidden, "n_hidden")
        super().__init__((n, m), visible, sparsity, seed, dtype)
        self.n_visible, self.n_hidden = m, n
        self.hidden_layout = Layout(hidden, n, "hidden")
        self.hidden = self.hidden_layout.build()
        if sparsity is not None and type(self.hidden) is not Binary:
            raise ValueError("sparsity is for binary hidden units. Leave it out.")

    @classmethod
    def from_parameters(cls, W: Data, b: Data, c: Data, sigma: Data = None) -> Self:
        """An RBM with copies of these parameters, on W's device: in float64 if any
        of them is (as NumPy reads a list of floats), and otherwise in float32. With
        `sigma`, the visible units are Gaussian, with those standard deviations."""
        W, b, c = as_array(W, "W"), as_array(b, "b"), as_array(c, "c")
        if W.ndim != 2 or (b.shape, c.shape) != (W.shape[1:], W.shape[:1]):
            raise ValueError(
                "W, b and c must have shapes (hidden, visible), (visible,) and "
                f"(hidden,), not {tuple(W.shape)}, {tuple(b.shape)} and "
                f"{tuple(c.shape)}. If W is visible × hidden, pass W.T."
            )
        return cls._holding(W, b, c, sigma, n_visible=len(b), n_hidden=len(c))

    def machine(self) -> Machine:
        return Machine(self.visible, self.hidden, Dense(self.W), self.b, self.c)

    def rate(self, scale: float) -> float:
        return min(super().rate(scale), 0.02 if self.noise is None else 0.01)

    def method(self) -> Sampler:
        """Sweeps of real-valued units cost more, and leave more to the jumps."""
        return (
            super().method() if self.noise is None else self.sampler() or Jumps(PCD(2))
        )

    def is_plain(self, machine: Machine) -> bool:
        """Whether the machine uses W, b and c as they are, with none frozen. A mask or
        a subclass may put something between them, which only autograd can follow."""
        used = getattr(machine.coupling, "W", None), machine.b, machine.c
        own = [self._parameters.get(name) for name in "Wbc"]
        pairs = zip(used, own, strict=True)
        return len(self._parameters) == 3 and all(
            p is not None and x is p and p.requires_grad for x, p in pairs
        )

    def contrast(self, machine: Machine, v: Tensor, samples: Tensor) -> Tensor:
        """In closed form: model term minus data term, since optimisers go downhill."""
        if self.noise is not None or not self.is_plain(machine):
            return super().contrast(machine, v, samples)
        N, S, W = v.shape[0], samples.shape[0], self.W
        both, share = torch.cat([v, samples]), _shares(N, S, v.dtype, v.device)
        h = machine.hidden.statistic(machine.hidden_mean(both)).detach()
        both = machine.visible.statistic(both)
        if W.grad is None:
            W.grad = torch.empty_like(W)
        machine.coupling.outer(h, both, share, out=W.grad)  # type: ignore[attr-defined]
        machine.b.grad = (share @ both.flatten(1)).view_as(machine.b)
        machine.c.grad = (share @ h.flatten(1)).view_as(machine.c)
        return h[:N]

    def config(self) -> dict[str, Any]:
        sizes = {"n_visible": self.n_visible, "n_hidden": self.n_hidden}
        hidden = self.hidden_layout.config()
        return sizes | super().config() | ({"hidden": hidden} if hidden else {})


@lru_cache(maxsize=8)
def _shares(N: int, S: int, dtype: torch.dtype, device: torch.device) -> Tensor:
    """Weights that subtract the average of N rows from that of the next S."""
    share = torch.full((N + S,), 1 / max(S, 1), dtype=dtype, device=device)
    share[:N].fill_(-1 / N)
    return share

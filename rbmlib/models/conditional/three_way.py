"""The factored three-way machine, in which the context gates the weights."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import Parameter

from ...arguments import Seed, count, generator
from ...couplings import Factored, sparse_product
from ...machine import Machine
from ...units import Kind
from .rbm import ConditionalRBM


class ThreeWayRBM(ConditionalRBM):
    """E(v, h | x) = −Σ_f (Pᵀh)_f (Gx)_f (Qv)_f − bᵀv − cᵀh.

    Each factor f is a filter on each of the three layers: row f of Q on v, row f of G
    on x, and column f of P on h. Given x, it is an RBM with weights P diag(Gx) Q.

    >>> model = rl.ThreeWayRBM(5, 4, n_context=9, n_factors=3)
    >>> model.given(bars).W.shape
    torch.Size([16, 4, 5])
    """

    prior, tries_penalties = 0.0, False

    def __init__(
        self,
        n_visible: int,
        n_hidden: int,
        n_context: int,
        n_factors: int,
        *,
        visible: Kind = "binary",
        seed: Seed = 0,
        dtype: torch.dtype = torch.float32,
    ) -> None:
        rng, F = generator(seed), count(n_factors, "n_factors")
        super().__init__(n_visible, n_hidden, n_context, visible=visible, dtype=dtype)
        del self.W, self.A, self.B
        self.n_factors = F
        # With all three near zero, each would wait for the other two to grow. So the
        # filters start faint, and the hidden units start with strong opinions of them.
        self.P, self.G, self.Q = (
            Parameter(scale * torch.randn(shape, generator=rng, dtype=dtype))
            for shape, scale in [
                ((n_hidden, F), 0.8),
                ((F, n_context), 0.3 / n_context**0.5),
                ((F, n_visible), 0.3 / n_visible**0.5),
            ]
        )

    def read(self, context: Tensor, lengths: Any = None) -> Tensor:
        """The gates. The mean is taken off after G, so that zeros can be skipped."""
        rows = torch.cat([context.view(-1, self.n_context), self.x_loc[None]])
        gates = sparse_product(rows / self.x_scale, self.G.T)
        return (gates[:-1] - gates[-1]).view(*context.shape[:-1], -1)

    def emit(self, u: Tensor) -> Machine:
        coupling = Factored(self.P, u, self.Q)
        b, c = (x.expand(*u.shape[:-1], -1) for x in (self.b, self.c))
        return Machine(self.visible, self.hidden, coupling, b, c)

    def contrast(self, machine: Machine, v: Tensor, samples: Tensor) -> Tensor:
        """The slopes along the gates, P and Q in closed form, which share their
        work."""
        coupling: Any = machine.coupling
        if (
            not len(samples)
            or self.noise is not None
            or not all(p.requires_grad for p in self.parameters())
        ):
            return super().contrast(machine, v, samples)
        self.zero_grad()
        with torch.no_grad():
            both = machine.visible.statistic(torch.stack([v, samples]))
            seen = coupling.filters.up(both)
            gated = seen * coupling.g
            h = torch.sigmoid(gated @ self.P.T + self.c)
            h /= len(v)
            h[0].neg_()  # the model term, minus the data term
            pull = h @ self.P
            self.P.grad = h.flatten(0, 1).T @ gated.flatten(0, 1)
            self.Q.grad, ones = torch.empty_like(self.Q), v.new_ones(2 * len(v))
            rows = (x.flatten(0, 1) for x in (pull * coupling.g, both))
            coupling.filters.outer(*rows, ones, out=self.Q.grad)
            self.b.grad, self.c.grad = (both[1] - both[0]).mean(0), h.sum((0, 1))
        coupling.g.backward((pull * seen).sum(0))
        return v[:0]

    def rate(self, scale: float) -> float:
        return min(0.01, scale / self.n_factors**0.5)

    def paces(self) -> dict[str, float]:
        return {}

    def config(self) -> dict[str, Any]:
        return super().config() | {"n_factors": self.n_factors}

"""What all conditional models share: a summary u of the context moves the biases."""

from abc import abstractmethod
from typing import Any

import torch
from torch import Tensor
from torch.nn import Parameter

from ...arguments import Seed, count
from ...couplings import Coupling, Dense
from ...data.inputs import Data
from ...machine import Machine
from ...samplers.gibbs import CD, NoChains, Sampler
from ...samplers.jumps import Jumps
from ...units import Binary, Categorical, Kind
from ..bipartite import Bipartite
from .given import Given


class Conditional(Bipartite):
    """An RBM with biases b + Au and c + Bu. A subclass says what u is, in `read`, and
    may let it change the weights too, in `coupling`."""

    def __init__(
        self,
        n_visible: int,
        n_hidden: int,
        width: int,
        visible: Kind,
        seed: Seed,
        dtype: torch.dtype,
    ) -> None:
        m, n = count(n_visible, "n_visible"), count(n_hidden, "n_hidden")
        super().__init__((n, m), visible, None, seed, dtype)
        self.n_visible, self.n_hidden, self.hidden = m, n, Binary(n)
        self.A = Parameter(torch.zeros(m, width, dtype=dtype))
        self.B = Parameter(torch.zeros(n, width, dtype=dtype))

    @abstractmethod
    def given(self, context: Data) -> Given:
        """A machine for each context."""

    @abstractmethod
    def read(self, context: Tensor, lengths: Any = None) -> Tensor:
        """The summary u of each context."""

    def coupling(self, u: Tensor) -> Coupling:
        return Dense(self.W)

    def emit(self, u: Tensor) -> Machine:
        """The machine for each row of u."""
        coupling, db, dc = self.coupling(u), u @ self.A.T, u @ self.B.T
        if self.noise is not None:
            # Au predicts v in the data's scale, and h sees only the error.
            db = db * (self.noise.scale / self.noise.sigma)
            dc = dc - coupling.up(db)
        return Machine(self.visible, self.hidden, coupling, self.b + db, self.c + dc)

    def machine(self) -> Machine:
        raise TypeError(
            f"A {type(self).__name__} is a distribution only once it has a context. "
            "Use model.given(context) in its place."
        )

    def rate(self, scale: float) -> float:
        return min(0.01, scale / (self.n_hidden + self.A.shape[1]) ** 0.5)

    def paces(self) -> dict[str, float]:
        """A alone explains much, and would leave the hidden units little to learn."""
        return {"W": 3, "A": 0.2}

    def method(self) -> Sampler:
        return NoChains() if self.few_states else Jumps(CD(10), tries=4)

    @property
    def few_states(self) -> bool:
        """Whether v is one choice among so few classes that all can be tried."""
        units = self.visible
        return type(units) is Categorical and units.groups == 1 and units.classes <= 100

    def contrast(self, machine: Machine, v: Tensor, samples: Tensor) -> Tensor:
        """One pass of autograd, back to wherever u came from."""
        self.zero_grad()
        with torch.enable_grad():
            if len(samples):
                F = machine.free_energy(torch.stack([v, samples]))
                loss = F[0] - F[1]
            else:  # −log p(v) itself
                F = machine.free_energy(torch.eye(self.n_visible).to(v)[:, None])
                loss = (F * v.T).sum(0) + (-F).logsumexp(0)
            loss.mean().backward()
        return v[:0]  # there is no sparsity target or centring to use hidden means

    def config(self) -> dict[str, Any]:
        sizes = {"n_visible": self.n_visible, "n_hidden": self.n_hidden}
        return sizes | super().config()

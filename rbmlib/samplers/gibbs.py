"""What a sampler is, and the simplest one: block Gibbs sampling."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from torch import Generator, Tensor

from .. import fast
from ..arguments import count
from ..couplings import Dense, Factored
from ..machine import Machine
from ..units import Binary

UNTEMPERED = np.ones(1, np.float32)


def plain_sweeps(
    machine: Machine, v: Tensor, k: int, rng: Generator
) -> tuple[Tensor, Tensor]:
    """k ≥ 1 steps of block Gibbs sampling, from each row of v."""
    for _ in range(k):
        h = machine.sample_hidden(v, rng)
        v = machine.sample_visible(h, rng)
    return v, h


def sweeps(
    machine: Machine, v: Tensor, k: int, rng: Generator, betas: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """`plain_sweeps`, compiled into one kernel where it can be. With `betas`, of
    shape (rungs, 1, ...), the chains in v[r] run at betas[r]."""
    coupling: Any = machine.coupling
    b, c, factors = machine.b, machine.c, None
    if type(coupling) is Factored:
        coupling, factors = coupling.shared, (coupling.P, coupling.g, coupling.Q)
    if (
        type(coupling) is Dense
        and type(machine.visible) is type(machine.hidden) is Binary
        and (*c.shape[-1:], *b.shape[-1:]) == coupling.W.shape
        and v.shape[-b.ndim :] == b.shape
        and c.shape[:-1] == b.shape[:-1]
        and (factors is None or factors[1].shape[:-1] == b.shape[:-1])
        and fast.takes(coupling.W, b, c, v, *factors or ())
    ):
        rungs = UNTEMPERED if betas is None else betas.float().numpy().flatten()
        W, Wt = coupling.W, coupling.transposed()
        return fast.sweeps(W, Wt, b, c, factors, rungs, v, k, rng)
    return plain_sweeps(
        machine if betas is None else machine.tempered(betas), v, k, rng
    )


@dataclass(frozen=True)
class Chains:
    """The state of some Markov chains. Each row of v is one chain's sample."""

    v: Tensor

    def diagnostics(self) -> dict[str, Any]:
        """Numbers for the history of a training run."""
        return {}


class Sampler(ABC):
    """One transition of explicit state. The sampler itself remembers nothing."""

    persistent: ClassVar[bool] = True  # does `fit` keep the chains between updates?
    chains: int | None = None  # how many it keeps; by default the batch size

    def start(self, v: Tensor) -> Chains:
        return Chains(v)

    @abstractmethod
    def step(self, machine: Machine, chains: Any, rng: Generator) -> Chains:
        """The next state of the chains that `start` made."""

    def adapt(self, chains: Any) -> Chains:
        """Adjust the settings that the chains carry, from what they have seen."""
        return chains

    def advance(
        self, machine: Machine, chains: Any, batch: Tensor, rng: Generator
    ) -> Chains:
        """The chains for one update of training: the old ones, or new ones that start
        at the batch, a step further on."""
        chains = self.adapt(chains) if self.persistent else self.start(batch)
        return self.step(machine, chains, rng)

    def walk(
        self, machine: Machine, v: Tensor, steps: int, rng: Generator
    ) -> Iterator[Chains]:
        """The chains at the start and after each step, adapting for the first half."""
        chains = self.start(v)
        yield chains
        for t in range(steps):
            if 2 * t <= steps:
                chains = self.adapt(chains)
            chains = self.step(machine, chains, rng)
            yield chains

    def run(self, machine: Machine, v: Tensor, steps: int, rng: Generator) -> Tensor:
        """Where a walk ends."""
        return deque(self.walk(machine, v, steps, rng), maxlen=1).pop().v


@dataclass(frozen=True)
class Gibbs(Sampler):
    """Block Gibbs sampling, k sweeps at a time."""

    k: int = 1

    def __post_init__(self) -> None:
        count(self.k, "k")

    def step(self, machine: Machine, chains: Chains, rng: Generator) -> Chains:
        v, _ = sweeps(machine, chains.v, self.k, rng)
        return Chains(v)

    def run(self, machine: Machine, v: Tensor, steps: int, rng: Generator) -> Tensor:
        if steps and type(self).step is Gibbs.step:  # all the sweeps in one call
            return sweeps(machine, v, self.k * steps, rng)[0]
        return super().run(machine, v, steps, rng)


@dataclass(frozen=True)
class CD(Gibbs):
    """Contrastive divergence: every update starts new chains at its batch."""

    persistent: ClassVar[bool] = False


@dataclass(frozen=True)
class NoChains(Sampler):
    """The method of a model whose gradient is exact, and so needs no samples."""

    persistent: ClassVar[bool] = False

    def step(self, machine: Machine, chains: Chains, rng: Generator) -> Chains:
        return Chains(chains.v[:0])


@dataclass(frozen=True)
class PCD(Gibbs):
    """Persistent CD: every update continues the chains of the one before."""

    chains: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.chains is not None:
            count(self.chains, "chains")

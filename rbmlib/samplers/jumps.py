"""Jumps between modes, which Gibbs chains would take ages to cross."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Generator, Tensor

from ..arguments import count
from ..machine import Machine
from .gibbs import PCD, Chains, Gibbs, Sampler
from .modes import Proposal, log_weight, mean_field, scattered, scout, weighed

SCOUTS = 256  # that look for the modes of a machine, where there are no data
ANCHORS, OWN_ANCHORS = 100, 12  # in training: for one machine, or for each row's own
WINDOW = 20  # the rate covers about this many jumps
WORTHWHILE = 0.05  # a rate k times lower than this makes jumps k times rarer,
RAREST = 50  # down to one in this many steps


def jump(
    machine: Machine, q: Proposal, h: Tensor, tries: int, rng: Generator
) -> tuple[Tensor, Tensor]:
    """Each chain picks among its hidden state and some draws from q, in proportion to
    p*(h) / q(h). That leaves p(h) as it is, for any q that does not depend on h.
    Return the new states, and which chains moved."""
    draws = q.sample(tries * h.numel() // q.fields[0].numel(), rng)
    candidates = torch.cat([h[None], draws.view(tries, *h.shape)])
    log_w = log_weight(machine, q, candidates)
    waits = torch.empty_like(log_w).exponential_(generator=rng)
    pick = (log_w - waits.log()).argmax(0)  # the first of clocks that ring at rates w
    return candidates.take_along_dim(pick[None, ..., None], 0)[0], pick > 0


@dataclass(frozen=True)
class Jumping(Chains):
    """Chains that know where to jump, and how often that has worked."""

    rate: Any = 1.0  # the recent share of jumps that moved
    age: int = 0
    pause: int = 1  # steps from one jump to the next, which grows while they fail
    q: Proposal | None = None

    def diagnostics(self) -> dict[str, Any]:
        return {"jump_rate": float(self.rate)}


@dataclass(frozen=True)
class Jumps(Sampler):
    """A step of `between`, after a jump that may land in any mode.

    A jump offers each chain `tries` new hidden states, drawn around anchors. In `fit`,
    the anchors come from the batch. Elsewhere, the first step searches for them.

    >>> twins = rl.RBM.from_parameters([[40.0, 40.0]], [-20, -20], [-40])
    >>> v = rl.sample(twins, 1000, 10, sampler=rl.Jumps(), init=[0, 0], seed=0)
    >>> round(v.mean().item(), 1)  # Gibbs chains would all stay at [0, 0]
    0.5
    """

    between: Gibbs = PCD(5)
    tries: int = 2

    def __post_init__(self) -> None:
        count(self.tries, "tries")
        if not isinstance(self.between, Gibbs):
            raise TypeError(
                "between must be rl.Gibbs(k), rl.CD(k) or rl.PCD(k), not "
                f"{self.between!r}."
            )

    @property
    def persistent(self) -> bool:  # type: ignore[override]
        return self.between.persistent

    @property
    def chains(self) -> int | None:  # type: ignore[override]
        return self.between.chains

    def start(self, v: Tensor) -> Jumping:
        return Jumping(v)

    def step(self, machine: Machine, chains: Jumping, rng: Generator) -> Jumping:
        _require_flat(machine)
        q = chains.q or weighed(machine, scout(machine, SCOUTS, rng), rng)
        return replace(self._step(machine, chains, lambda: q, 1, rng), q=q)

    def advance(
        self, machine: Machine, chains: Jumping, batch: Tensor, rng: Generator
    ) -> Jumping:
        _require_flat(machine)
        every = 2  # a chain that persists can wait for its jump
        if not self.persistent:
            chains, every = replace(chains, v=batch), 1
        return self._step(
            machine, chains, lambda: anchored(machine, batch, rng), every, rng
        )

    def _step(
        self,
        machine: Machine,
        chains: Jumping,
        q: Callable[[], Proposal],
        every: int,
        rng: Generator,
    ) -> Jumping:
        v, rate, age, pause = chains.v, chains.rate, chains.age, chains.pause
        if age % max(pause, every) == 0:
            h = machine.sample_hidden(v, rng)
            h, moved = jump(machine, q(), h, self.tries, rng)
            v = machine.sample_visible(h, rng)
            rate = rate + (moved.to(v).mean() - rate) / min(age + 1, WINDOW)
        if age % WINDOW == WINDOW - 1:  # seldom, for it makes a GPU wait
            pause = math.ceil(WORTHWHILE / max(float(rate), WORTHWHILE / RAREST))
        return Jumping(self.between.run(machine, v, 1, rng), rate, age + 1, pause)


def can_jump(machine: Machine) -> bool:
    """Whole feature maps have too many modes for anchors to mark."""
    return len(machine.hidden.shape) == len(machine.visible.shape) == 1


def _require_flat(machine: Machine) -> None:
    if not can_jump(machine):
        raise ValueError("Jumps need flat layers. Use rl.PCD(k) or rl.Gibbs(k).")


def anchored(machine: Machine, batch: Tensor, rng: Generator) -> Proposal:
    """A proposal with anchors at the rows of a batch, so that chains can reach every
    mode of the data, and a few at random, so that they find modes that it lacks."""
    rows = batch[:ANCHORS]
    if batch.ndim == 1 + len(machine.examples):  # chains start at their own rows here,
        N, device = len(batch), rng.device  # so each is anchored at some of the others
        shifts = 1 + torch.randperm(N - 1, generator=rng, device=device)[:OWN_ANCHORS]
        rows = batch[(torch.arange(N, device=device) + shifts[:, None]) % N]
    strays = scattered(machine, 1 + len(rows) // 4, rng)
    h = torch.cat([machine.hidden_mean(rows), strays])
    return Proposal.even(machine.hidden, mean_field(machine, h))

"""The conditional RBM: p(v | x), for outputs v that must hang together."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Generator, Tensor

from ... import equilibrium, fast
from ...arguments import Seed, count, generator
from ...data.batches import Batches, pair
from ...data.inputs import Data, Rows, layer_values
from ...machine import Machine
from ...sampling import first_states
from ...units import Gaussian, Kind
from ..base import Model, check_parameters
from ..noise import moments
from .base import Conditional
from .given import Given

CLIMB = 10  # steps that take each chain of `predict` to the top of its hill


class ConditionalRBM(Conditional):
    """An RBM over v whose biases are linear in a context x of `n_context` numbers.

    Train it with `fit(model, v, context=x)`. The first fit measures the context, and
    u is x less its mean, over its spread, or for a column within [0, 1], its range.

    >>> model, top, rest = rl.ConditionalRBM(6, 4, 3), bars[:, :3], bars[:, 3:]
    >>> history = rl.fit(model, rest, context=top, epochs=10, seed=0)
    >>> rl.log_likelihood(model.given(top), rest).shape
    torch.Size([16])
    """

    beside = tries_penalties = True
    x_loc: Tensor
    x_scale: Tensor

    def __init__(
        self,
        n_visible: int,
        n_hidden: int,
        n_context: int,
        *,
        visible: Kind = "binary",
        seed: Seed = 0,
        dtype: torch.dtype = torch.float32,
    ) -> None:
        self.n_context = d = count(n_context, "n_context")
        super().__init__(n_visible, n_hidden, d, visible, seed, dtype)
        self.register_buffer("x_loc", torch.zeros(d, dtype=dtype))
        self.register_buffer("x_scale", torch.ones(d, dtype=dtype))

    def given(self, context: Data) -> Given:
        """A machine for each row of the context, or just one for a single vector."""
        x = layer_values(context, self.context_units, self.b, "context")
        if x.ndim > 2 or len(x) == 0:
            raise ValueError(
                f"context has shape {tuple(x.shape)}, but it must be one or more rows "
                f"of {self.n_context} numbers."
            )
        return Given(self, x)

    def read(self, context: Tensor, lengths: Any = None) -> Tensor:
        return (context - self.x_loc) / self.x_scale

    @fast.within_quota()
    @torch.no_grad()
    def predict(
        self, context: Data, chains: int = 20, steps: int = 100, *, seed: Seed = 0
    ) -> Tensor:
        """One good answer for each context: the most probable v that is found by
        sampling `chains` chains for `steps` steps, and then climbing from each."""
        check_parameters(self)
        given, rng = self.given(context), generator(seed, self.b.device)
        chains, steps, best = count(chains, "chains"), count(steps, "steps"), []
        hints = equilibrium.landmarks(given, rng)
        for _, machine in given.machines(chains):
            if self.few_states:
                v = torch.eye(self.n_visible).to(self.b)
                v = v[:, None] if machine.examples else v
            else:
                v = first_states(machine, chains, rng)
                v = equilibrium.draws(machine, v, steps, hints, rng)
                for _ in range(CLIMB):  # expectation-maximisation, so F never rises
                    field = machine.visible_field(machine.hidden_mean(v))
                    v = machine.visible.mode(field, rng)
            lowest = machine.free_energy(v).argmin(0, keepdim=True)
            best.append(v.take_along_dim(lowest[..., None], 0).flatten(0, -2))
        return torch.cat(best) if given.paired else best[0][0]

    @property
    def context_units(self) -> Gaussian:
        return Gaussian(self.n_context, loc=self.x_loc, sigma=self.x_scale)

    def batches(
        self, data: Data, context: Data, name: str, missing: bool = False
    ) -> Batches:
        data, context = pair(data, context, name, "context", "x")
        x = Rows(context, self.context_units, self.b, f"the context of {name}")
        return Pairs(self, Rows(data, self.visible, self.b, name, missing), x)

    def measure(self, x: Rows) -> None:
        """Take the centre and scale of the context from the data."""
        mean, spread = moments(x, self.n_context, "Context column")
        ends = torch.cat(
            [torch.stack([rows.amin(0), rows.amax(0)]) for rows in x.chunks()]
        )
        low, high = ends.aminmax(dim=0)
        # By its spread, a bit that is seldom on would become huge.
        scale = spread.where((low < 0) | (high > 1), high - low)
        self.x_loc.copy_(mean)
        self.x_scale.copy_(scale.where(scale > 0, 1))

    def config(self) -> dict[str, Any]:
        return super().config() | {"n_context": self.n_context}


class Pairs(Batches):
    """Rows that each have a context."""

    shared = False

    def __init__(self, model: ConditionalRBM, rows: Rows, context: Rows) -> None:
        if len(rows) != len(context):
            raise ValueError(
                f"There are {len(rows)} rows and {len(context)} contexts. Give one "
                "context for each row."
            )
        super().__init__(model, rows)
        self.context = context

    def prepare(self, model: Model) -> None:
        if self.model.blank:
            self.model.measure(self.context)
        super().prepare(model)

    def batch(self, index: Tensor, rng: Generator) -> tuple[Machine, Tensor]:
        u = self.model.read(self.context[index])
        return self.model.emit(u), self.states(index, rng)

    def probe(self, most: int) -> tuple[Model, Tensor]:
        rng = generator(0, self.rows.device)
        index = self.rows.choose(min(most, len(self)), rng)
        return Given(self.model, self.context[index]), self.states(index, rng)

    def fingerprints(self) -> Iterator[Any]:
        return zip(self.rows.hashes(), self.context.hashes(), strict=True)

    def contents(self) -> Iterator[Tensor]:
        yield from self.rows.chunks()
        yield from self.context.chunks()

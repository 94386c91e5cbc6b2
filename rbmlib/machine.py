"""The machine: two layers of units and a coupling, as a probability distribution."""

from dataclasses import dataclass, replace

import torch
from torch import Generator, Tensor

from .couplings import Conv, Coupling, Flipped, Scaled
from .units import Clamped, Units


@dataclass(frozen=True)
class Machine:
    """p(v, h) = exp(−E(v, h)) / Z. Its methods take tensors and check nothing.

    States have shape `(..., *layer.shape)`. Parameters broadcast against them from
    the right, in the order `(temperature, chain, example, *layer.shape)`, so a bias
    may differ from one example or temperature to the next.
    """

    visible: Units
    hidden: Units
    coupling: Coupling
    b: Tensor
    c: Tensor

    @property
    def examples(self) -> tuple[int, ...]:
        """The batch axes of the parameters: () unless they differ between examples."""
        b, c = self.b.shape, self.c.shape
        return max(b[: self.visible.axes[0]], c[: self.hidden.axes[0]], key=len)

    def linear_energy(self, v: Tensor, h: Tensor) -> Tensor:
        """−hᵀWv − bᵀv − cᵀh: the whole energy, when the units are binary."""
        v, h = self.visible.statistic(v), self.hidden.statistic(h)
        pairs = self.hidden.dot(h, self.coupling.up(v))
        return -pairs - self.visible.dot(self.b, v) - self.hidden.dot(self.c, h)

    def energy(self, v: Tensor, h: Tensor) -> Tensor:
        """E(v, h), including any term that the units bring with them."""
        base = self.visible.log_base(v) + self.hidden.log_base(h)
        return self.linear_energy(v, h) - base

    def free_energy(self, v: Tensor) -> Tensor:
        """F(v) = −log Σ_h exp(−E(v, h))."""
        own = self.visible.dot(self.b, self.visible.statistic(v))
        own = own + self.visible.log_base(v)
        return -own - self.hidden.log_normalizer(self.hidden_field(v))

    def hidden_field(self, v: Tensor) -> Tensor:
        """Wv + c."""
        return self.field_of(self.visible.statistic(v))

    def field_of(self, z: Tensor) -> Tensor:
        """The hidden field, given the statistic of the visible state."""
        if type(self.coupling) is Conv and self.c.shape[1:] == (1, 1):
            return self.coupling.up(z, self.c.flatten())
        return self.coupling.up(z) + self.c

    def visible_field(self, h: Tensor) -> Tensor:
        """Wᵀh + b."""
        return self.coupling.down(self.hidden.statistic(h)) + self.b

    def hidden_mean(self, v: Tensor) -> Tensor:
        """The mean of h given v."""
        return self.hidden.mean(self.hidden_field(v))

    def visible_mean(self, h: Tensor) -> Tensor:
        """The mean of v given h."""
        return self.visible.mean(self.visible_field(h))

    def sample_hidden(self, v: Tensor, rng: Generator) -> Tensor:
        """A draw from p(h | v)."""
        return self.hidden.sample(self.hidden_field(v), rng)

    def sample_visible(self, h: Tensor, rng: Generator) -> Tensor:
        """A draw from p(v | h)."""
        return self.visible.sample(self.visible_field(h), rng)

    def tempered(self, beta: Tensor | float) -> "Machine":
        """The machine with W, b and c times β. A tensor of βs broadcasts against
        the batch axes. The units' own terms (`log_base`) are not tempered."""
        beta = torch.as_tensor(beta, dtype=self.b.dtype, device=self.b.device)
        beta_v = beta.reshape(beta.shape + (1,) * len(self.visible.shape))
        beta_h = beta.reshape(beta.shape + (1,) * len(self.hidden.shape))
        coupling = Scaled(self.coupling, beta_v, beta_h)
        b, c = beta_v * self.b, beta_h * self.c
        return Machine(self.visible, self.hidden, coupling, b, c)

    def clamped(self, v: Tensor, known: Tensor) -> "Machine":
        """The machine of the other units, given v wherever `known` is true."""
        return replace(self, visible=Clamped(self.visible, v, known))

    def clamped_each(self, v: Tensor, known: Tensor) -> "Machine":
        """`clamped`, as a machine with an example for each row of v."""
        return replace(self, b=self.b.expand(v.shape)).clamped(v, known)

    def flipped(self) -> "Machine":
        """The same distribution, with the two layers' roles exchanged."""
        coupling = Flipped(self.coupling)
        return Machine(self.hidden, self.visible, coupling, self.c, self.b)

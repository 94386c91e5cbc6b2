"""What every kind of RBM shares."""

import math
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import Parameter

from ..arguments import Seed, amount, generator
from ..data.inputs import Data, Rows, as_array, as_tensor
from ..machine import Machine
from ..units import Kind, Layout, Units
from .base import Model, check_parameters
from .binning import Binning
from .noise import Noise

STEER = 0.05  # how far a bias rises in one update, if its unit is never on


class Bipartite(Model):
    """Parameters W, b and c, whose first axes count hidden and visible kinds of unit,
    with any kinds of visible unit and an optional sparsity target."""

    blank: Tensor  # true until the parameters have been trained or supplied
    binning: Binning  # only if there are histogram units

    def __init__(
        self,
        shape: tuple[int, ...],
        visible: Kind,
        sparsity: float | None,
        seed: Seed,
        dtype: torch.dtype,
    ) -> None:
        super().__init__()
        if dtype not in (torch.float32, torch.float64):
            raise ValueError(f"dtype must be torch.float32 or float64, not {dtype!r}.")
        if sparsity is not None and not 0 < amount(sparsity, "sparsity") < 1:
            raise ValueError(f"sparsity must lie between 0 and 1, not {sparsity}.")
        n, m = shape[:2]
        self.layout = Layout(visible, m, "visible")
        self.W = Parameter(
            0.01 * torch.randn(shape, generator=generator(seed), dtype=dtype)
        )
        self.b = Parameter(torch.zeros(m, dtype=dtype))
        self.c = Parameter(torch.zeros(n, dtype=dtype))
        self.noise = Noise(m, dtype) if any(self.layout.real) else None
        if binned := sum(self.layout.columns_of("histogram")):
            self.binning = Binning(binned, dtype)
        self.sparsity = None if sparsity is None else float(sparsity)
        self.register_buffer("blank", torch.tensor(True))

    @classmethod
    @torch.no_grad()
    def _holding(cls, W: Data, b: Data, c: Data, sigma: Data, **config: Any) -> Self:
        """A model with copies of these arrays, whose shapes have been checked."""
        double = any(x.dtype in (np.float64, torch.float64) for x in (W, b, c))
        if sigma is not None:
            config["visible"] = "gaussian"
        model = cls(**config, dtype=torch.float64 if double else torch.float32)
        model.to(W.device if isinstance(W, Tensor) else "cpu")
        for mine, given in (model.W, W), (model.b, b), (model.c, c):
            mine.copy_(as_tensor(given, mine.dtype, mine.device))
        if model.noise is not None:
            sigma = torch.as_tensor(
                as_array(sigma, "sigma").tolist(), dtype=torch.float64
            )
            usable = (sigma.isfinite() & (sigma > 0)).all()
            if sigma.shape not in ((), model.b.shape) or not usable:
                raise ValueError(
                    "sigma must be a positive number, or one for each of b."
                )
            model.noise.scale.copy_(sigma)
        model.blank.fill_(False)
        check_parameters(model)
        return model

    @property
    def sigma(self) -> Tensor | None:
        """The standard deviations of Gaussian units given h, in the data's units."""
        return None if self.noise is None else self.noise.sigma

    @property
    def visible(self) -> Units:
        """The visible units, for one position if the model slides over images."""
        if (noise := self.noise) is None:
            return self.layout.build()
        return self.layout.build(noise.loc, noise.sigma, self._modules.get("binning"))

    @torch.no_grad()
    def prepare(self, data: Rows) -> None:
        """Start a new model at the data's rates or scale, and its sparsity target."""
        if self.blank:
            if self.noise is not None:
                self.noise.measure(data, self.layout.columns_of("gaussian"))
            if any(binned := self.layout.columns_of("histogram")):
                self.binning.measure(data, binned)
            if self.b.requires_grad and not self.b.any():
                rates = data.mean.reshape(len(data.mean), -1)  # a row for each bias
                b = self.visible.field(rates.mean(1), len(data) * rates.shape[1])
                self.b.copy_(
                    b.masked_fill(b.new_tensor(self.layout.real or False).bool(), 0)
                )
            if self.sparsity and self.c.requires_grad and not self.c.any():
                self.c.fill_(math.log(self.sparsity / (1 - self.sparsity)))
        self.blank.fill_(False)

    @torch.no_grad()
    def forget(self, rng: torch.Generator) -> None:
        """Go back to small random weights, for `prepare` to start afresh."""
        for name, p in self.named_parameters():
            p.normal_(0, 0.01, generator=rng) if name == "W" else p.zero_()
        self.blank.fill_(True)

    def contrast(self, machine: Machine, v: Tensor, samples: Tensor) -> Tensor:
        """The slope of F along the hidden field is minus the hidden mean, so autograd
        can start from there, and need never form F."""
        self.zero_grad()
        visible = machine.visible
        trained = [p for p in self.parameters() if p.requires_grad]

        def slopes(x: Tensor) -> tuple[Tensor, Tensor]:
            """The gradient of minus the mean F, as one vector, and the hidden means."""
            with torch.enable_grad():
                z = visible.statistic(x)
                field = machine.field_of(z.detach())
            h = machine.hidden.statistic(machine.hidden.mean(field.detach()))
            pull = machine.coupling.down(h).detach() if z.requires_grad else 0  # on σ
            with torch.enable_grad():
                own = visible.dot(machine.b + pull, z) + visible.log_base(x)
            ends = [(field, h), (own, torch.ones_like(own))]
            outputs, seeds = zip(
                *(end for end in ends if end[0].requires_grad), strict=True
            )
            grads = torch.autograd.grad(
                outputs, trained, seeds, retain_graph=True, materialize_grads=True
            )
            return torch.cat([g.flatten() for g in grads]) / len(x), h

        model_term = slopes(samples)[0]
        data_term, h = slopes(v)
        parts = (model_term - data_term).split([p.numel() for p in trained])
        for p, part in zip(trained, parts, strict=True):
            p.grad = part.view_as(p)
        return h

    @torch.no_grad()
    def steer(self, h: Tensor) -> None:
        """Move each hidden bias towards the sparsity target, in place of its gradient.
        The optimiser's steps would be too small to keep up with growing weights."""
        if "binning" in self._modules:
            self.binning.smooth()
        if self.sparsity and self.c.grad is not None:
            rates = h.mean([0, *range(2, h.ndim)])
            self.c.add_((1 - rates / self.sparsity).clamp(min=-5), alpha=STEER)
            self.c.grad.zero_()

    def weights(self) -> list[Tensor]:
        biases = list(self.binning.parameters()) if "binning" in self._modules else []
        return [W for W in super().weights() if all(W is not x for x in biases)]

    def config(self) -> dict[str, Any]:
        options = {"visible": self.layout.config(), "sparsity": self.sparsity}
        return {name: x for name, x in options.items() if x is not None}

    def extra_repr(self) -> str:
        return ", ".join(f"{name}={x!r}" for name, x in self.config().items())

"""A model is a torch module that holds parameters and hands out a machine."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import wraps
from typing import Any, Self

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from .. import fast
from ..data.batches import Batches
from ..data.inputs import CHUNK, Data, Rows, layer_values
from ..machine import Machine
from ..samplers.gibbs import PCD, Sampler
from ..samplers.jumps import Jumps, can_jump
from ..units import Units


def piecewise(method: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Let a method take a large sparse matrix, a few rows at a time. A backward pass
    makes each piece dense again, so none is kept."""

    @wraps(method)
    def in_pieces(model: "Model", v: Data) -> Tensor:
        if model.paired or not hasattr(v, "tocsr") or v.ndim != 2 or not v.shape[0]:
            return method(model, v)
        # Blocks over 32 MB go back to the system, where smaller ones can riddle the
        # heap.
        v, size = v.tocsr(), 1 + 36 * CHUNK // v.shape[1]
        pieces = (v[start : start + size] for start in range(0, v.shape[0], size))
        return torch.cat(
            [checkpoint(method, model, x, use_reentrant=False) for x in pieces]
        )

    return in_pieces


class Model(torch.nn.Module, ABC):
    """Subclass this and write `machine`: sampling, training and enumeration follow.

    The methods that take states are plain torch, so that its tools can trace them.
    """

    prior = 5.0  # the default L1 penalty, times the number of rows
    tries_penalties = False  # may trial runs on few rows choose a stronger one?
    paired = False  # does each row of data meet a machine of its own?
    beside = False  # does `fit` need a context or a label beside each row?
    missing = False  # does NaN mark a gap in the data, unless the user says otherwise?
    anchors: Tensor | None = None  # hidden states in its modes, which `fit` leaves
    resting: Tensor | None = None  # where unknown units stay, if `fit` left them out

    @abstractmethod
    def machine(self) -> Machine:
        """The distribution that the current parameters define."""

    def machines(self, width: int = 1) -> Iterator[tuple[Any, Machine]]:
        """The machine in pieces that can each take `width` states at once, with the
        rows that each piece meets. Only a paired model has more than one."""
        yield slice(None), self.machine()

    @fast.off()
    def energy(self, v: Data, h: Data) -> Tensor:
        """E(v, h) for each pair of rows. The batch axes of v and h broadcast."""
        machine = self.sized(v).machine()
        v = self._values(self.encode(v), machine.visible, "v")
        h = self._values(h, machine.hidden, "h")
        batches = v.shape[: machine.visible.axes[0]], h.shape[: machine.hidden.axes[0]]
        sizes = zip(*map(reversed, batches), strict=False)
        if any(i != j and 1 not in (i, j) for i, j in sizes):
            raise ValueError(
                f"v and h have shapes {tuple(v.shape)} and {tuple(h.shape)}. Give "
                "them equally many rows, or pass v[:, None] to get every pair."
            )
        return machine.energy(v, h)

    @piecewise
    @fast.off()
    def free_energy(self, v: Data) -> Tensor:
        """F(v) = −log Σ_h exp(−E(v, h)) for each row."""
        machine = self.sized(v).machine()
        return machine.free_energy(self._values(self.encode(v), machine.visible, "v"))

    @piecewise
    @fast.off()
    def hidden_mean(self, v: Data) -> Tensor:
        """The mean of h given v: p(H = 1 | v) for binary units."""
        machine = self.sized(v).machine()
        return machine.hidden_mean(self._values(self.encode(v), machine.visible, "v"))

    @fast.off()
    def visible_mean(self, h: Data) -> Tensor:
        """The mean of v given h: p(V = 1 | h) for binary units."""
        machine = self.sized(h, hidden=True).machine()
        return machine.visible_mean(self._values(h, machine.hidden, "h"))

    def forward(self, v: Data) -> Tensor:
        """As a layer of a network, a model maps v to its hidden means."""
        return self.hidden_mean(v)

    def sized(self, x: Data, hidden: bool = False) -> Self:
        """This model, sharing its parameters, for states of the size of x. Only a
        model that takes any size, such as a convolutional one, need override this."""
        return self

    def encode(self, v: Data) -> Data:
        """The user's rows as visible states. Only a model of tables changes them."""
        return v

    def decode(self, v: Tensor, original: Data = None) -> Any:
        """Visible states in the user's form; they fill the gaps of `original`."""
        return v

    def scored(self, data: Data) -> tuple["Model", Data]:
        """The model and the rows that a score of this data is about."""
        return self.sized(data), self.encode(data)

    def batches(
        self, data: Data, context: Data, name: str, missing: bool = False
    ) -> Batches:
        """The user's data, checked, as `fit` draws on it."""
        if context is not None:
            raise TypeError(
                f"A {type(self).__name__} takes no context or labels. Use a "
                "ConditionalRBM or a ClassificationRBM."
            )
        machine = self.machine()
        return Batches(
            self, Rows(self.encode(data), machine.visible, machine.b, name, missing)
        )

    def prepare(self, data: Rows) -> None:
        """Called by `fit` before the first update, to start from the data's scale."""

    def contrast(self, machine: Machine, v: Tensor, samples: Tensor) -> Tensor:
        """Set each parameter's .grad to that of mean F(v) − mean F(samples), with
        the samples held fixed. Return the hidden means of v."""
        self.zero_grad()
        with torch.enable_grad():
            F = machine.free_energy
            (F(v).mean(0) - F(samples).mean(0)).sum().backward()
        return machine.hidden_mean(v).detach()

    def criterion(self, log_p: Callable[[Tensor], Tensor], v: Tensor) -> Tensor:
        """What `contrast` climbs, for each row. The conformance suite compares them."""
        return log_p(v)

    def scores(self) -> dict[str, Callable[[Any, Tensor], Tensor]]:
        """Scores of rows that `fit` should record in place of its usual ones."""
        return {}

    def steer(self, h: Tensor) -> None:
        """Called by `fit` before each step, with the hidden means of the batch."""

    def rate(self, scale: float) -> float:
        """Adam's default rate. It moves every weight by about that much, and a visible
        field sums a weight for each hidden unit that it meets."""
        return min(0.02, scale / self.machine().hidden.size ** 0.5)

    def paces(self) -> dict[str, float]:
        """By name, the parameters that Adam should move at a multiple of its rate."""
        return {}

    def sampler(self) -> Sampler | None:
        """A sampler that `sample` and `fit` should use in place of their own."""
        return None

    def method(self) -> Sampler:
        """The default for `fit`."""
        return self.sampler() or (Jumps(PCD(5)) if can_jump(self.machine()) else PCD(5))

    def weights(self) -> list[Tensor]:
        """The parameters that `fit` may penalise: by default, all but the biases."""
        named = self.named_parameters()
        return [p for name, p in named if p.ndim > 1 and name not in ("b", "c")]

    def spread(self, x: Tensor) -> Tensor:
        """Rows as the machine takes them, if it has batch axes of its own."""
        return x

    def _values(self, x: Data, units: Units, name: str) -> Tensor:
        return self.spread(layer_values(x, units, next(self.parameters()), name))

    def config(self) -> dict[str, Any]:
        """The constructor's arguments, which `save` stores beside the parameters."""
        raise TypeError(f"{type(self).__name__} needs a config() method to be saved.")


def is_finite(x: Tensor) -> bool:
    """Whether x is free of NaN and infinity, in one pass and with no copy."""
    return all(map(math.isfinite, x.detach().aminmax()))


def sized(model: Model, x: Data) -> Model:
    """A user's model, for visible states like x if those are given."""
    if not isinstance(model, Model):
        raise TypeError(
            f"Expected a model such as rl.RBM, not {type(model).__name__}. (A deep "
            "belief net has its own fit and sample, and its layers are models.)"
        )
    return model if x is None else model.sized(x)


def scored(model: Model, data: Data) -> tuple[Model, Data]:
    """`Model.scored`, for a user's model."""
    return sized(model, None).scored(data)


def machine_of(model: Model) -> Machine:
    """The machine of a user's model, after checking that it is fit for use."""
    check_parameters(sized(model, None))
    return model.machine()


def check_parameters(model: torch.nn.Module) -> None:
    for name, parameter in model.named_parameters():
        if parameter.dtype not in (torch.float32, torch.float64):
            raise ValueError(f"{name} is {parameter.dtype}. Call model.float() first.")
        if not is_finite(parameter):
            raise ValueError(f"The model's {name} holds NaN or infinity.")
    if len({(p.dtype, p.device) for p in model.parameters()}) > 1:
        raise ValueError(
            "The parameters differ in dtype or device. Call model.to(...)."
        )

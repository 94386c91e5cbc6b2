"""What every layer of units can do: p(x) ∝ base(x) exp(field · x)."""

import math
from abc import ABC, abstractmethod

import torch
from torch import Generator, Tensor


def log_sum_exp(x: Tensor) -> Tensor:
    """torch.logsumexp over the last axis, which is slow when many terms underflow."""
    return x.amax(-1) - x.log_softmax(-1).amax(-1)


class Units(ABC):
    """A layer of a given shape. Any axes in front of that shape are batch axes."""

    def __init__(self, *shape: int) -> None:
        self.shape = shape
        self.size = math.prod(shape)
        self.axes = tuple(range(-len(shape), 0))

    @abstractmethod
    def log_normalizer(self, field: Tensor) -> Tensor:
        """log Σ_x base(x) exp(field · x): one number for the whole layer."""

    @abstractmethod
    def mean(self, field: Tensor) -> Tensor:
        """The expected state."""

    @abstractmethod
    def sample(self, field: Tensor, rng: Generator) -> Tensor:
        """One random state for each field."""

    def mode(self, field: Tensor, rng: Generator) -> Tensor:
        """The most probable state, or for want of a formula, a random one."""
        return self.sample(field, rng)

    def statistic(self, x: Tensor) -> Tensor:
        """What the field multiplies: x itself, unless the units rescale it first."""
        return x

    def mean_statistic(self, field: Tensor) -> Tensor:
        """The expected statistic, which is the gradient of `log_normalizer`."""
        return self.statistic(self.mean(field))

    def centre(self, mean: Tensor) -> Tensor:
        """The mean statistic of data that have this mean."""
        return self.statistic(mean)

    def log_base(self, x: Tensor) -> Tensor | float:
        """The part of log p(x) that no field or temperature changes."""
        return 0.0

    def field(self, mean: Tensor, n: int) -> Tensor:
        """The field that gives the units their `mean` over n rows. Two more rows, with
        the mean of no field, keep it finite for a unit that never varies."""
        field = torch.zeros_like(mean, dtype=torch.float64)
        target = (n * mean.double() + 2 * self.mean(field)) / (n + 2)
        search = torch.optim.LBFGS([field], max_iter=200, line_search_fn="strong_wolfe")

        def loss() -> Tensor:  # minus the log-likelihood, which is convex
            field.grad = self.mean(field) - target
            return (self.log_normalizer(field) - self.dot(field, target)).sum()

        search.step(loss)
        return field.detach().to(mean.dtype)

    def dot(self, x: Tensor, y: Tensor) -> Tensor:
        """The scalar product over the layer."""
        return (x * y).sum(self.axes)

    @property
    def work(self) -> int:
        """How many numbers it takes to draw or normalise one state."""
        return self.size

    @property
    def n_states(self) -> float:
        """How many states the layer has: infinite unless `states` can list them."""
        return math.inf

    def states(self, index: Tensor) -> Tensor:
        """The states with these numbers, counted from 0."""
        raise ValueError(f"{type(self).__name__} units cannot list their states.")

    def check(self, x: Tensor, name: str) -> bool:
        """Refuse values that the layer cannot take. Return whether all of x are
        states, as opposed to means that `round` must first turn into states."""
        if x.numel() and not all(map(math.isfinite, x.aminmax())):
            if x.isinf().any():
                raise ValueError(
                    f"{name} holds infinity, or a number too large for {x.dtype}. "
                    "Rescale it, or drop those rows."
                )
            raise ValueError(
                f"{name} holds NaN or masked entries. Drop those rows, or fill them "
                "with rl.impute. Only the data of fit and log_likelihood may have "
                "gaps, if you pass missing=True."
            )
        return True

    def check_mask(self, known: Tensor) -> None:
        """Refuse to hold a part of something that is drawn as a whole."""
        return None

    def whole(self, mask: Tensor) -> Tensor:
        """A mask like this one that `check_mask` accepts."""
        return mask

    def log_chance(self, x: Tensor, known: Tensor) -> Tensor:
        """With no field, the log-probability of those entries of x that are known."""
        raise TypeError(f"{type(self).__name__} needs log_chance to sum over gaps.")

    def round(self, mean: Tensor, rng: Generator) -> Tensor:
        """A random state with this mean."""
        return mean

    def pool(self, x: Tensor) -> Tensor:
        """What a layer above sees of these units."""
        return x

    def unpool(self, top_down: Tensor) -> Tensor:
        """The field that input from a layer above puts on these units."""
        return top_down

"""Units that choose one of several classes."""

import math

import torch
from torch import Generator, Tensor
from torch.nn.functional import one_hot

from .base import Units
from .binary import Binary


class Categorical(Units):
    """`groups` choices side by side. Each has `classes` columns, with one on."""

    def __init__(self, classes: int, groups: int = 1) -> None:
        super().__init__(groups * classes)
        self.classes, self.groups = classes, groups

    def grouped(self, x: Tensor) -> Tensor:
        return x.unflatten(-1, (self.groups, self.classes))

    def log_normalizer(self, field: Tensor) -> Tensor:
        return self.grouped(field).logsumexp(-1).sum(-1)

    def mean(self, field: Tensor) -> Tensor:
        return self.grouped(field).softmax(-1).flatten(-2)

    def sample(self, field: Tensor, rng: Generator) -> Tensor:
        return self.round(self.mean(field), rng)

    def mode(self, field: Tensor, rng: Generator) -> Tensor:
        return (
            one_hot(self.grouped(field).argmax(-1), self.classes).flatten(-2).to(field)
        )

    def check_mask(self, known: Tensor) -> None:
        if (self.grouped(known).any(-1) != self.grouped(known).all(-1)).any():
            raise ValueError(
                f"The {self.classes} columns of a categorical unit must be all known "
                "or all unknown."
            )

    def whole(self, mask: Tensor) -> Tensor:
        return self.grouped(mask)[..., 0].repeat_interleave(self.classes, -1)

    def log_chance(self, x: Tensor, known: Tensor) -> Tensor:
        return -math.log(self.classes) * (x * known).sum(-1)

    def round(self, mean: Tensor, rng: Generator) -> Tensor:
        ends = self.grouped(mean.detach()).cumsum(-1)
        total = ends[..., -1:]
        u = torch.empty_like(total).uniform_(generator=rng)
        passed = (u * total < ends).to(mean)
        return passed.diff(prepend=0 * total).flatten(-2)  # 1 at the first end passed

    def field(self, mean: Tensor, n: int) -> Tensor:
        return torch.log((n * mean + 1) / (n + self.classes))

    @property
    def n_states(self) -> int:
        return self.classes**self.groups

    def states(self, index: Tensor) -> Tensor:
        places = self.classes ** torch.arange(self.groups, device=index.device).flip(0)
        return one_hot(index[:, None] // places % self.classes, self.classes).flatten(1)

    def check(self, x: Tensor, name: str) -> bool:
        super().check(x, name)
        if (x < 0).any() or ((self.grouped(x).sum(-1) - 1).abs() > 1e-4).any():
            raise ValueError(
                f"The {self.classes} columns of a categorical unit must sum to 1 in "
                f"each row of {name}, with none negative. Turn class numbers into such "
                f"columns with np.eye({self.classes})[numbers]."
            )
        return Binary(self.size).check(x.clamp(max=1), name)

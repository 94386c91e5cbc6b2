"""A layer of several kinds of unit."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Generator, Tensor

from .base import Units


class Mixed(Units):
    """Flat layers side by side. They are independent given their fields, so states are
    joined and logarithms are added."""

    def __init__(self, *parts: Units) -> None:
        self.parts, self.sizes = parts, [part.size for part in parts]
        super().__init__(sum(self.sizes))

    def each(self, f: Callable[..., Any], *xs: Tensor) -> list[Any]:
        """f of each part and its columns of the xs."""
        return list(map(f, self.parts, *(x.split(self.sizes, -1) for x in xs)))

    def log_normalizer(self, field: Tensor) -> Tensor:
        terms = self.each(lambda part, x: part.log_normalizer(x), field)
        return torch.stack(terms).sum(0)

    def log_chance(self, x: Tensor, known: Tensor) -> Tensor:
        terms = self.each(lambda part, *own: part.log_chance(*own), x, known)
        return torch.stack(terms).sum(0)

    def log_base(self, x: Tensor) -> Tensor | float:
        return sum(self.each(lambda part, x: part.log_base(x), x))

    def mean(self, field: Tensor) -> Tensor:
        return torch.cat(self.each(lambda part, x: part.mean(x), field), -1)

    def mean_statistic(self, field: Tensor) -> Tensor:
        return torch.cat(self.each(lambda part, x: part.mean_statistic(x), field), -1)

    def centre(self, mean: Tensor) -> Tensor:
        return torch.cat(self.each(lambda part, x: part.centre(x), mean), -1)

    def sample(self, field: Tensor, rng: Generator) -> Tensor:
        return torch.cat(self.each(lambda part, x: part.sample(x, rng), field), -1)

    def mode(self, field: Tensor, rng: Generator) -> Tensor:
        return torch.cat(self.each(lambda part, x: part.mode(x, rng), field), -1)

    def check_mask(self, known: Tensor) -> None:
        self.each(lambda part, x: part.check_mask(x), known)

    def whole(self, mask: Tensor) -> Tensor:
        return torch.cat(self.each(lambda part, x: part.whole(x), mask), -1)

    def round(self, mean: Tensor, rng: Generator) -> Tensor:
        return torch.cat(self.each(lambda part, x: part.round(x, rng), mean), -1)

    def statistic(self, x: Tensor) -> Tensor:
        if all(type(part).statistic is Units.statistic for part in self.parts):
            return x
        return torch.cat(self.each(lambda part, x: part.statistic(x), x), -1)

    def field(self, mean: Tensor, n: int) -> Tensor:
        return torch.cat(self.each(lambda part, x: part.field(x, n), mean), -1)

    def check(self, x: Tensor, name: str) -> bool:
        start, are_states = 0, True
        for part, columns in zip(self.parts, x.split(self.sizes, -1), strict=True):
            where = f"{name}[:, {start}:{start + part.size}]"
            are_states &= part.check(columns, where)
            start += part.size
        return are_states

    @property
    def work(self) -> int:
        return sum(part.work for part in self.parts)

    @property
    def n_states(self) -> float:
        counts = [part.n_states for part in self.parts]
        return math.inf if math.inf in counts else math.prod(counts)

    def states(self, index: Tensor) -> Tensor:
        """The last part counts fastest."""
        columns = []
        for part in reversed(self.parts):
            columns.append(part.states(index % part.n_states))
            index = index // part.n_states
        return torch.cat(columns[::-1], -1)

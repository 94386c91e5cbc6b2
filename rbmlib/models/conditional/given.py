"""A conditional model together with its contexts, which is an ordinary model."""

import operator
from collections.abc import Iterator
from typing import Any

from torch import Tensor

from ...data.inputs import CHUNK
from ...machine import Machine
from ..base import Model


class Given(Model):
    """One machine for each context. Row r of any states meets machine r, and `given[r]`
    is that machine alone. It shares the model's parameters, and follows their changes.

    `b` and `c` have a row for each context, and so has `W` if the context changes it.
    """

    context: Tensor

    def __init__(
        self,
        model: Any,
        context: Tensor,
        lengths: list[int] | None = None,
        index: int | None = None,
    ) -> None:
        super().__init__()
        self.model, self.lengths, self.index = model, lengths, index
        self.register_buffer("context", context)
        self.paired = context.ndim > 1 and index is None

    @property
    def anchors(self) -> Tensor | None:  # type: ignore[override]
        return self.model.anchors

    def summary(self) -> Tensor:
        u = self.model.read(self.context, self.lengths)
        return u if self.index is None else u[self.index]

    def machine(self) -> Machine:
        return self.model.emit(self.summary())

    def machines(self, width: int = 1) -> Iterator[tuple[Any, Machine]]:
        if not self.paired:
            yield from super().machines()
            return
        u = self.summary()
        m, n = len(self.model.b), len(self.model.c)
        size = CHUNK // (width * max(m, n))
        if size == 0:  # alone, a machine needs no axis for its examples
            yield from ((slice(r, r + 1), self.model.emit(x)) for r, x in enumerate(u))
            return
        size = max(1, min(size, 16 * CHUNK // (m * n)))
        for start in range(0, len(u), size):
            part = slice(start, start + size)
            yield part, self.model.emit(u[part])

    def named_parameters(self, *arguments: Any, **options: Any) -> Any:
        return self.model.named_parameters(*arguments, **options)

    @property
    def W(self) -> Tensor:
        return self.machine().coupling.W  # type: ignore[attr-defined]

    @property
    def b(self) -> Tensor:
        return self.machine().b

    @property
    def c(self) -> Tensor:
        return self.machine().c

    def __len__(self) -> int:
        if not self.paired:
            raise TypeError("This is one machine, for one context. It has no rows.")
        lengths = self.lengths
        return len(self.context) if lengths is None else self.model.steps(lengths)

    def __bool__(self) -> bool:
        return True

    def __getitem__(self, r: int) -> "Given":
        if isinstance(r, slice):
            raise TypeError("For several machines, pass their contexts to given again.")
        if not -len(self) <= r < len(self):
            raise IndexError(f"There are {len(self)} machines, and no number {r}.")
        index = operator.index(r) % len(self)
        return Given(self.model, self.context, self.lengths, index)

    def spread(self, x: Tensor) -> Tensor:
        if not self.paired or (x.ndim > 1 and len(self) == 1):
            return x
        if x.ndim > 1 and x.shape[-2] not in (1, len(self)):
            raise ValueError(
                f"States of shape {tuple(x.shape)} do not suit {len(self)} contexts. "
                "Give a row for each, or pass v[:, None] to get every pair."
            )
        return x.expand(*x.shape[:-2], len(self), -1)

    def batches(self, *arguments: Any, **options: Any) -> Any:
        raise TypeError(
            "Train the model itself, and not what given returns: rl.fit(model, v, "
            "context=x), or rl.fit(model, sequences)."
        )

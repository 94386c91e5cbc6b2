"""A data set as `fit` sees it: numbered examples, and a machine for any batch."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import torch
from torch import Generator, Tensor

from ..arguments import count, generator
from ..machine import Machine
from .incomplete import Incomplete
from .inputs import Rows

if TYPE_CHECKING:
    from ..models.base import Model


class Batches:
    """Rows that all meet the same machine. Models with a context extend this."""

    size = 100  # examples in a batch, by default
    shared = True  # does every batch meet the same machine?

    def __init__(self, model: Any, rows: Rows) -> None:
        self.model, self.rows = model, rows

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def n_rows(self) -> int:
        return len(self.rows)

    def plan(self, batch_size: int | None) -> tuple[int, int]:
        """The most examples in a batch, and the number of batches in an epoch."""
        size = self.size if batch_size is None else count(batch_size, "batch_size")
        return size, math.ceil(len(self) / size)

    def prepare(self, model: "Model") -> None:
        """Called before the first update, with the model as the user passed it."""
        model.prepare(self.rows)

    def epoch(self, batches: int, rng: Generator) -> Iterator[tuple["Batches", Any]]:
        """Each batch of one pass: where its examples are, and their numbers there."""
        if batches == 1:
            yield self, slice(None)
            return
        order = torch.randperm(len(self), generator=rng, device=rng.device)
        yield from ((self, index) for index in order.tensor_split(batches))

    def batch(self, index: Tensor, rng: Generator) -> tuple[Machine, Tensor]:
        """The machine that these examples meet, and their visible states."""
        return self.model.machine(), self.states(index, rng)

    def unbatched(self, index: Tensor, rng: Generator) -> tuple[Machine, Tensor]:
        """`batch`, with the states as ordinary rows whatever form training needs."""
        return self.batch(index, rng)

    def novelty(self) -> float:
        """The share of the examples that occur only once, which is about the chance
        that a new one has not been seen."""
        seen = Counter(self.fingerprints())
        return list(seen.values()).count(1) / seen.total()

    def fingerprints(self) -> Iterable[Any]:
        return self.rows.hashes()

    def in_memory(self) -> "Batches":
        """These examples, or as many as can be had by number."""
        return self

    @property
    def most_rows(self) -> int:
        """How many rows may be made dense at once."""
        return max(100, 2**22 // self.rows.units.size) if self.rows.gaps else len(self)

    def starts(self, n: int, rng: Generator) -> Tensor:
        """n states for chains to start from."""
        v = self.states(self.rows.choose(n, rng), rng)
        return v.where(~v.isnan(), self.rows.mean) if self.rows.gaps else v

    def probe(self, most: int) -> tuple["Model", Tensor]:
        """The same random rows every time, and the model that scores them."""
        rng = generator(0, self.rows.device)
        v = self.rows[self.rows.choose(min(most, len(self), self.most_rows), rng)]
        return self.model, self.rounded(v, rng)

    def contents(self) -> Iterator[Tensor]:
        """All that a checkpoint must find unchanged."""
        if isinstance(self.rows.array, Incomplete):
            return iter(self.rows.entries(slice(None))[1:])
        return self.rows.chunks()

    def states(self, index: Tensor, rng: Generator) -> Tensor:
        return self.rounded(self.model.spread(self.rows[index]), rng)

    def rounded(self, v: Tensor, rng: Generator) -> Tensor:
        if self.rows.are_states:
            return v
        states = self.rows.units.round(v, rng)
        return states.where(~v.isnan(), v) if self.rows.gaps else states


def refuse_gaps(missing: bool, why: str) -> None:
    if missing:
        raise ValueError(
            f"{why} Fill the gaps first, with rl.impute and an RBM that was trained "
            "with missing=True."
        )


def pair(data: Any, beside: Any, name: str, word: str, letter: str) -> tuple[Any, Any]:
    """Rows, and what goes beside them. Validation data bring both as a pair."""
    training = name == "data"
    if not training and isinstance(data, tuple | list) and len(data) == 2:
        return data[0], data[1]
    if beside is None:
        remedy = f"{word}={letter}" if training else f"validation=(v, {letter})"
        raise TypeError(f"The rows of {name} need their {word}. Pass {remedy}.")
    return data, beside

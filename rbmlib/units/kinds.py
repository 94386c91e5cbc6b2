"""Layers described in words, as constructors take them and files keep them."""

from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any

from torch import Tensor

from ..arguments import count
from .base import Units
from .binary import Binary
from .categorical import Categorical
from .gaussian import Gaussian
from .histogram import Histogram
from .mixed import Mixed

Kind = str | Units | Sequence[tuple[str, int]]
KINDS: dict[str, Callable[[int], Units]] = {
    "binary": Binary,
    "categorical": Categorical,
}
REAL = "gaussian", "histogram"  # kinds with a σ, which only visible units may be


class UnknownKind(ValueError):
    """A name that is not in KINDS."""


class Layout:
    """A flat layer of `size` columns: one kind's name, a list of (name, columns), or
    the units themselves. Add a class to KINDS to give it a name."""

    def __init__(self, kind: Kind, size: int, name: str) -> None:
        self.units = kind if isinstance(kind, Units) else None
        self.blocks: list[tuple[str, int]] = []
        if isinstance(kind, Units):
            shape = kind.shape
        else:
            names = [*KINDS, *REAL] if name == "visible" else list(KINDS)
            for word, columns in _pairs(kind, size, name):
                if word not in names:
                    raise UnknownKind(
                        f"{name} must be one of {names}, not {word!r}. Add any units "
                        "of your own to rbmlib.units.KINDS first."
                    )
                self.blocks.append((word, count(columns, f"Each size in {name}")))
            shape = (sum(columns for _, columns in self.blocks),)
        if shape != (size,):
            raise ValueError(
                f"{name} describes a layer of shape {shape}, but n_{name} is {size}. A "
                "categorical unit counts one column for each class."
            )
        self.real = self.columns_of(*REAL)

    def columns_of(self, *kinds: str) -> list[bool]:
        return [word in kinds for word, k in self.blocks for _ in range(k)]

    def build(
        self,
        loc: Tensor | None = None,
        sigma: Tensor | None = None,
        binning: Any = None,
    ) -> Units:
        """The units. Real ones take their columns of `loc` and `sigma`, and histogram
        ones the next rows of `binning`."""
        if self.units is not None:
            return self.units
        parts: list[Units] = []
        for (word, k), run in groupby(self.blocks):
            times, start = len(list(run)), sum(part.size for part in parts)
            own = slice(start, start + k * times)
            if word == "gaussian":
                assert loc is not None and sigma is not None
                parts.append(Gaussian(k * times, loc=loc[own], sigma=sigma[own]))
            elif word == "histogram":
                assert sigma is not None
                first = sum(x.size for x in parts if isinstance(x, Histogram))
                mine = slice(first, first + k * times)
                parts.append(
                    Histogram(binning.bins.of(mine), sigma[own], binning.bias[mine])
                )
            elif word == "categorical":
                parts.append(Categorical(k, times))
            else:
                parts += [KINDS[word](k) for _ in range(times)]
        return parts[0] if len(parts) == 1 else Mixed(*parts)

    def config(self) -> Any:
        """What would make this layout again, or None for the default."""
        if len(self.blocks) != 1:
            return self.units or self.blocks
        return None if self.blocks[0][0] == "binary" else self.blocks[0][0]


def _pairs(kind: Any, size: int, name: str) -> list[Any]:
    pairs = [(kind, size)] if isinstance(kind, str) else kind
    if not isinstance(pairs, list | tuple) or any(
        not isinstance(pair, list | tuple) or len(pair) != 2 for pair in pairs
    ):
        raise TypeError(
            f'{name} must be a word such as "binary", a list such as [("binary", 3), '
            f'("categorical", 4)], or a layer of units, not {kind!r:.60}.'
        )
    return list(pairs)

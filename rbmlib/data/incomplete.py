"""Sparse matrices whose absent entries are unknown, as in a table of ratings."""

from numbers import Integral
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..units import Binary, Categorical, Gaussian, Histogram, Mixed, Units


class Incomplete:
    """A SciPy sparse matrix in which only the stored entries are known. A stored zero
    is a known zero. It serves wherever an array with NaNs would, and implies `missing`.

    >>> from scipy.sparse import coo_array
    >>> likes = coo_array(([1, 0], ([0, 1], [0, 2])), shape=(2, 3))
    >>> rl.Incomplete(likes).toarray().tolist()
    [[1.0, nan, nan], [nan, nan, 0.0]]
    """

    ndim = 2

    def __init__(self, matrix: Any) -> None:
        if not hasattr(matrix, "tocsr") or matrix.ndim != 2:
            raise TypeError(
                f"Incomplete takes a SciPy sparse matrix, not {type(matrix).__name__}. "
                "In an array, mark unknown entries with NaN and pass missing=True."
            )
        if matrix.dtype.kind not in "biuf":
            raise TypeError(f"The matrix must hold real numbers, not {matrix.dtype}.")
        matrix = matrix.tocoo()
        self.matrix = matrix.tocsr(copy=True)
        self.matrix.sum_duplicates()
        if self.matrix.nnz < matrix.nnz:
            raise ValueError(
                f"{matrix.nnz - self.matrix.nnz} entries of the matrix repeat a row "
                "and column, and SciPy would add them up. Keep one value for each."
            )
        if np.isnan(self.matrix.data).any():
            stored = self.matrix.tocoo()
            real = ~np.isnan(stored.data)
            places = stored.row[real], stored.col[real]
            self.matrix = type(stored)(
                (stored.data[real], places), stored.shape
            ).tocsr()
        self.shape: tuple[int, int] = matrix.shape

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Any) -> "Incomplete":
        if isinstance(rows, Integral):
            raise TypeError(
                f"An Incomplete matrix has no plain rows. Index it with [[{rows}]], or "
                "use its toarray(), which has NaN for what is unknown."
            )
        return Incomplete(self.matrix[rows])

    def toarray(self, dtype: Any = float) -> np.ndarray:
        """The dense form, with NaN for what is unknown."""
        dense, stored = np.full(self.shape, np.nan, dtype), self.matrix.tocoo()
        dense[stored.row, stored.col] = stored.data
        return dense


def entry_units(units: Units, columns: Tensor) -> tuple[Units, Tensor]:
    """A flat layer with a unit for each entry, of the kind that its column has. The
    entries come row by row; also return the order in which that layer has them."""
    order, n = torch.arange(len(columns), device=columns.device), len(columns)
    if type(units) is Binary:
        return Binary(n), order
    if type(units) is Gaussian:
        return Gaussian(n, loc=units.loc[columns], sigma=units.sigma[columns]), order
    if type(units) is Histogram:
        own = units.bins.of(columns), units.sigma[columns], units.bias[columns]
        return Histogram(*own), order
    if type(units) is Categorical:
        if n % units.classes or ((columns - order) % units.classes).any():
            raise ValueError(
                f"Store all {units.classes} columns of a categorical unit, zeros too, "
                "or none of them."
            )
        return Categorical(units.classes, n // units.classes), order
    assert isinstance(units, Mixed)
    parts, orders, start = [], [], 0
    for part in units.parts:
        if len(mine := order[(start <= columns) & (columns < start + part.size)]):
            parts.append(entry_units(part, columns[mine] - start)[0])
            orders.append(mine)
        start += part.size
    return (Mixed(*parts), torch.cat(orders)) if parts else (Binary(0), order)


def is_built_in(units: Units) -> bool:
    """Whether this is a flat layer of the kinds that `entry_units` knows."""
    if type(units) is Mixed:
        return all(type(x) is not Mixed and is_built_in(x) for x in units.parts)
    flat = len(units.shape) == 1
    return flat and type(units) in (Binary, Gaussian, Histogram, Categorical)

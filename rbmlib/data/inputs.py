"""Users' arrays, checked and turned into tensors of the model's dtype and device."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Generator, Tensor
from torch.utils.data import DataLoader, Dataset

from ..arguments import generator
from ..units import Units
from .incomplete import Incomplete, entry_units, is_built_in

Data = Any  # a tensor, a SciPy sparse matrix, or anything that np.asarray takes
CHUNK = 2**18  # entries converted at a time
SCARCE = 0.12  # with a smaller share of its entries known, a data set is like ratings
RESIDENT = 2**28  # a data set with no more entries than this moves to a GPU whole


def as_array(x: Data, name: str) -> Data:
    """A tensor, CSR matrix or NumPy array of real numbers, uncopied if possible.
    Masked entries, and those that pandas calls missing, become NaN."""
    if isinstance(x, Incomplete):
        return x
    if isinstance(x, DataLoader):
        x = torch.cat([parts_of(batch)[0] for batch in x])
    if isinstance(x, Tensor):
        if x.is_complex():
            raise TypeError(f"{name} must hold real numbers, not {x.dtype}.")
        return x if x.layout == torch.strided else x.to_dense()
    if isinstance(x, Dataset):
        raise TypeError(f"{name} is a torch Dataset. Pass DataLoader({name}, 100).")
    if isinstance(x, list | tuple) and any(map(np.ma.is_masked, x)):
        x = np.ma.stack(x)
    if np.ma.is_masked(x):
        x = np.where(x.mask, np.nan, x.data)
    if is_table(x) and hasattr(x, "sparse") and not any(d.fill_value for d in x.dtypes):
        x = x.sparse.to_coo()
    try:
        array = x.tocsr() if hasattr(x, "tocsr") else np.asarray(x)
    except ValueError as error:
        raise ValueError(f"The rows of {name} must all have one length.") from error
    if array.dtype == object and array.ndim:  # such as a table of bools and ints
        try:
            gaps = x.isna() if hasattr(x, "isna") else False
            array = np.where(gaps, np.nan, array).astype(float)
        except (TypeError, ValueError) as error:
            raise TypeError(
                f"{name} must hold only numbers: {error}. For words, use an "
                "rl.TableRBM, and give it a whole DataFrame."
            ) from error
    if array.dtype.kind not in "biuf":
        raise TypeError(
            f"{name} must be an array or tensor of real numbers, but it is a "
            f"{type(x).__name__} holding {array.dtype}. Load or convert it first."
        )
    return array


def is_table(x: Data) -> bool:
    """Whether x is a pandas DataFrame, without importing pandas."""
    return hasattr(x, "iloc") and x.ndim == 2


def parts_of(batch: Any) -> list[Tensor]:
    """What a DataLoader yields: rows, and perhaps their labels or contexts."""
    parts = list(batch) if isinstance(batch, tuple | list) else [batch]
    if not all(isinstance(x, Tensor) for x in parts[:2]):
        raise TypeError(
            "A DataLoader must yield a tensor of rows, or a tuple that starts with "
            f"one, and not {batch!r:.60}."
        )
    return parts[:2]


def as_tensor(array: Data, dtype: torch.dtype, device: torch.device) -> Tensor:
    """The result of `as_array` as a dense tensor."""
    if not isinstance(array, Tensor):
        kind = np.float64 if dtype == torch.float64 else np.float32
        with np.errstate(over="ignore"):  # the units' check refuses infinity
            array = array.toarray(kind) if isinstance(array, Incomplete) else array
            dense = array.astype(kind).toarray() if hasattr(array, "tocsr") else array
            dense = np.asarray(dense, dtype=kind, order="C")
        shareable = dense.flags.writeable and min(dense.strides, default=0) >= 0
        array = torch.from_numpy(dense if shareable else dense.copy())
    return array.to(device, dtype).contiguous()


def broadcasts(shape: Sequence[int], to: Sequence[int]) -> bool:
    pairs = zip(shape[::-1], to[::-1], strict=False)
    return len(shape) <= len(to) and all(i in (1, j) for i, j in pairs)


def check_shape(array: Data, units: Units, name: str) -> None:
    shape = tuple(array.shape)
    if shape[-len(units.shape) :] != units.shape:
        remedy = (
            "Put one example in each row, as with x.reshape(len(x), -1), "
            "or build a model of the matching size."
            if len(units.shape) == 1
            else "Crop or pad the images to one size."
        )
        raise ValueError(
            f"{name} has shape {shape}, but each example must have shape "
            f"{units.shape}. {remedy}"
        )


def layer_values(x: Data, units: Units, like: Tensor, name: str) -> Tensor:
    """Values for one layer, with any batch axes. Gradients pass through."""
    array = as_array(x, name)
    check_shape(array, units, name)
    values = as_tensor(array, like.dtype, like.device)
    units.check(values.detach(), name)
    return values


class Rows:
    """A data set that stays in its own form until some of its rows are needed. With
    `missing`, NaN marks a gap, `gaps` says whether there are any, and `known` is
    the share of the entries that are not."""

    def __init__(
        self, data: Data, units: Units, like: Tensor, name: str, missing: bool = False
    ) -> None:
        array = as_array(data, name)
        check_shape(array, units, name)
        if array.ndim != len(units.shape) + 1 or array.shape[0] == 0:
            raise ValueError(
                f"{name} has shape {tuple(array.shape)}, but it must be one or more "
                f"rows of shape {units.shape}. For a single example x, pass [x]."
            )
        self.array = self.near = array.detach() if isinstance(array, Tensor) else array
        self.units, self.dtype, self.device = units, like.dtype, like.device
        if not like.is_cpu and math.prod(array.shape) <= RESIDENT:
            self.near = as_tensor(self.array, self.dtype, self.device)
        self.chunk_rows = max(1, CHUNK // units.size)
        self.are_states, self.gaps = True, False
        total = torch.zeros(units.shape, dtype=torch.float64, device=self.device)
        seen = total + len(self)
        listed = missing and isinstance(array, Incomplete) and is_built_in(units)
        if listed:
            self.gaps, (total, seen) = True, self._sum_entries(array, name)
        for chunk in () if listed else self.chunks():
            if missing and (gaps := chunk.isnan()).any():
                self.gaps, seen = True, seen - gaps.sum(0)
                self.are_states &= self._check_known(chunk, ~gaps, name)
                total += chunk.nansum(0, dtype=torch.float64)
            else:
                self.are_states &= units.check(chunk, name)
                total += chunk.sum(0)
        self.mean = (total / seen).to(self.dtype)
        self.known = seen.mean().item() / len(self) if self.gaps else 1.0
        if self.gaps:  # a unit that is never seen has the mean of no field
            self.mean = self.mean.where(
                seen > 0, units.mean(0 * total).detach().to(like)
            )

    @torch.no_grad()
    def _sum_entries(self, array: Any, name: str) -> Tensor:
        """Check a sparse matrix, and return each column's sum and count."""
        sums = torch.zeros(2, self.units.size, dtype=torch.float64, device=self.device)
        rows = 1 + CHUNK * len(self) // (1 + array.matrix.nnz)
        for start in range(0, len(self), rows):
            _, _, column, x = self.entries(slice(start, start + rows))
            units, order = entry_units(self.units, column)
            self.are_states &= units.check(x[order][None], name)
            sums.index_add_(1, column, torch.stack([x, x**0]).double())
        return sums

    def entries(self, index: Tensor | slice) -> tuple[int, Tensor, Tensor, Tensor]:
        """How many rows these are, and the row, column and value of each entry that is
        known, row by row."""
        if not isinstance(self.array, Incomplete):
            row, column = (~(v := self[index]).isnan()).nonzero().T
            return len(v), row, column, v[row, column]
        rows = index if isinstance(index, slice) else index.numpy(force=True)
        stored = self.array.matrix[rows].tocoo()
        row, column = (torch.tensor(x).to(self.device).long() for x in stored.coords)
        return (
            stored.shape[0],
            row,
            column,
            as_tensor(stored.data, self.dtype, self.device),
        )

    def known_values(self, columns: list[int]) -> Iterator[Tensor]:
        """The known values of each of these columns."""
        if isinstance(self.array, Incomplete):
            stored = self.array.matrix.tocsc()
            for j in columns:
                x = stored.data[stored.indptr[j] : stored.indptr[j + 1]]
                yield as_tensor(x, self.dtype, self.device)
        else:
            yield from (x[~x.isnan()] for x in self.map(lambda v: v[:, columns]).T)

    def _check_known(self, chunk: Tensor, known: Tensor, name: str) -> bool:
        self.units.check_mask(known)
        stand_in = self.units.sample(
            torch.zeros_like(chunk[0]), generator(0, self.device)
        )
        return self.units.check(chunk.where(known, stand_in.detach()), name)

    def __len__(self) -> int:
        return self.array.shape[0]

    def __getitem__(self, index: Tensor | slice) -> Tensor:
        if isinstance(index, slice):
            rows = self.near[index]
        elif isinstance(self.near, Tensor):
            rows = self.near.index_select(0, index.to(self.near.device))
        else:
            rows = self.near[index.numpy(force=True)]
        return as_tensor(rows, self.dtype, self.device)

    def chunks(self, most: int | None = None) -> Iterator[Tensor]:
        """All the rows in order, a few at a time, and never more than `most`."""
        size = min(most or self.chunk_rows, self.chunk_rows)
        for start in range(0, len(self), size):
            yield self[start : start + size]

    def map(self, f: Callable[[Tensor], Tensor], most: int | None = None) -> Tensor:
        """f of every chunk, joined. The results go straight into one tensor: small ones
        left between large passing ones would keep the heap from shrinking."""
        out, start = None, 0
        for y in map(f, self.chunks(most)):
            out = y.new_empty(len(self), *y.shape[1:]) if out is None else out
            out[start : start + len(y)], start = y, start + len(y)
        assert out is not None
        return out

    def choose(self, n: int, rng: Generator) -> Tensor:
        """n random row numbers, with as few repeats as possible."""
        order = torch.randperm(len(self), generator=rng, device=rng.device)
        return order.repeat(math.ceil(n / len(self)))[:n]

    def distinct(self) -> list[int]:
        """One row number for each different row."""
        return list({x: i for i, x in enumerate(self.hashes())}.values())

    def hashes(self) -> Iterator[int]:
        # Adding 0 turns −0.0, which has other bytes, into 0.0.
        every = (x for chunk in self.chunks() for x in (chunk + 0).numpy(force=True))
        return (hash(x.tobytes()) for x in every)


def state_rows(
    data: Data, units: Units, like: Tensor, name: str, missing: bool = False
) -> Rows:
    """Rows that are all states of the layer, and so have probabilities."""
    rows = Rows(data, units, like, name, missing)
    if not rows.are_states:
        raise ValueError(
            f"{name} holds fractions, and only states of the visible units have a "
            "probability. Threshold it (x > 0.5) or sample bits from it first."
        )
    return rows

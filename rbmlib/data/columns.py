"""The columns of a pandas table as visible units, and back again."""

from dataclasses import dataclass
from typing import Any

import numpy as np

MAX_CLASSES = 1000
ORDER = (
    "gaussian",
    "histogram",
    "categorical",
    "binary",
)  # of the kinds, in the visible layer


@dataclass
class Column:
    """All that is remembered of a column. It is plain data, and goes into files."""

    name: str | int
    dtype: str
    values: list[Any] | None = None  # its classes; None for a measurement
    ordered: bool = False
    measured: str = "gaussian"  # a measurement's units; format version 1 had no others

    def config(self) -> dict[str, Any]:
        return {
            k: x for k, x in vars(self).items() if (k, x) != ("measured", "gaussian")
        }

    @property
    def kind(self) -> str:
        if self.values is None:
            return self.measured
        return "binary" if len(self.values) == 2 else "categorical"

    @property
    def width(self) -> int:
        return len(self.values or ()) if self.kind == "categorical" else 1

    def encode(self, cells: Any) -> np.ndarray:
        """A row of units for each cell, all NaN where it is empty."""
        import pandas as pd

        empty = cells.isna().to_numpy()
        if self.values is None:
            x = pd.to_numeric(cells, errors="coerce").to_numpy(float, na_value=np.nan)
            self.refuse(cells[~np.isfinite(x) & ~empty], "a finite number")
            return x[:, None]
        numbers = {value: k for k, value in enumerate(self.values)}
        k = np.array([numbers.get(x, -1) for x in cells.tolist()], int)
        self.refuse(cells[(k < 0) & ~empty], f"one of {self.values!r:.200}")
        x = np.eye(len(self.values))[k, -self.width :]
        return np.where(empty[:, None], np.nan, x)

    def refuse(self, strays: Any, wanted: str) -> None:
        if len(strays):
            raise ValueError(
                f"Column {self.name!r} holds {strays.tolist()[0]!r}, which is not "
                f"{wanted}. Correct that cell, or empty it. If it is a category that "
                "the model should know, build the model from a table that has it."
            )

    def decode(self, x: np.ndarray) -> Any:
        """The cells for these units' states or means."""
        import pandas as pd

        dtype = pd.api.types.pandas_dtype(self.dtype)
        if self.values is not None:
            k = x.argmax(1) if self.kind == "categorical" else 1 * (x[:, 0] > 0.5)
            if self.dtype == "category":
                return pd.Series(
                    pd.Categorical.from_codes(k, self.values, self.ordered)
                )
            return pd.Series([self.values[i] for i in k], dtype=dtype)
        if dtype.kind in "iu":
            limits = np.iinfo(getattr(dtype, "numpy_dtype", dtype))
            x = x.round().clip(limits.min, np.nextafter(limits.max + 1.0, 0) // 1)
        return pd.Series(x[:, 0]).astype(dtype)


def describe(table: Any, categorical: Any) -> list[Column]:
    """Choose a kind of unit for each column."""
    named = [categorical] if isinstance(categorical, str) else list(categorical)
    names = table.columns.tolist()
    if not names or len(set(names)) < len(names):
        raise ValueError(f"The table needs columns with distinct names, not {names}.")
    if unknown := [name for name in named if name not in names]:
        raise ValueError(f"categorical names {unknown}, but the columns are {names}.")
    return [_column(name, table[name].infer_objects(), name in named) for name in names]


def _column(name: Any, cells: Any, categorical: bool) -> Column:
    import pandas as pd

    cells = cells.sparse.to_dense() if hasattr(cells, "sparse") else cells
    seen, dtype = cells.dropna().drop_duplicates(), cells.dtype
    if not isinstance(name, str | int):
        raise TypeError(f"Column {name!r} needs a word or a whole number as its name.")
    if seen.empty:
        raise ValueError(f"Column {name!r} is empty. Drop it.")
    if str(dtype) == "category":
        values = dtype.categories.tolist()
    elif dtype.kind in "biuf" and set(seen.tolist()) <= {0, 1}:
        return Column(name, str(dtype), [False, True] if dtype.kind == "b" else [0, 1])
    elif dtype.kind in "iuf" and not categorical and len(seen) > 1:
        if dtype.kind != "f" and seen.abs().max() > 2**53:
            raise ValueError(
                f"Column {name!r} is too large to be exact. Subtract its least value."
            )
        return Column(name, str(dtype), measured="histogram")
    else:
        values = sorted(
            seen.tolist(), key=lambda x: (str(type(x)), x if _plain(x) else 0)
        )
    if strays := [x for x in values if not _plain(x)]:
        raise TypeError(
            f"Column {name!r} holds {strays[0]!r:.60}. Turn it into numbers or words "
            "with astype(float) or astype(str); for dates, use the days since some "
            "start."
        )
    if dtype.kind == "O" and str(dtype) != "category" and not categorical:
        words = seen[pd.to_numeric(seen, errors="coerce").isna()].tolist()
        if len(words) <= 2 and len(seen) > 8:
            raise ValueError(
                f"Column {name!r} holds numbers as text, and {words or 'no'} other "
                "words. Convert it with pd.to_numeric(column, errors='coerce'), or "
                "name it as categorical."
            )
    if len(values) > MAX_CLASSES or len(seen) > max(20, cells.count() / 2):
        raise ValueError(
            f"Column {name!r} has {len(values)} different values in {len(cells)} rows, "
            f"such as {values[0]!r:.40}: too many for categories. Drop it if it names "
            "the rows, or merge the rare values."
        )
    return Column(name, str(dtype), values, bool(getattr(dtype, "ordered", False)))


def _plain(x: Any) -> bool:
    return isinstance(x, str | int | float)


def grouped(columns: list[Column]) -> list[Column]:
    """The columns in the order of their units: like beside like."""
    return sorted(columns, key=lambda x: (ORDER.index(x.kind), x.width))


def encode(columns: list[Column], table: Any) -> np.ndarray:
    names, present = [column.name for column in columns], table.columns.tolist()
    if set(names) != set(present) or len(names) != len(present):
        raise ValueError(
            f"The model is of the columns {names}, but this table has {present}. Drop "
            "any others, and add any that it lacks as empty ones."
        )
    return np.hstack([x.encode(table[x.name]) for x in grouped(columns)])


def decode(columns: list[Column], v: np.ndarray, original: Any) -> Any:
    """A table of these states, or else `original` with them in its empty cells."""
    import pandas as pd

    units = grouped(columns)
    blocks = np.split(v, np.cumsum([x.width for x in units])[:-1], 1)
    cells = {x.name: x.decode(block) for x, block in zip(units, blocks, strict=True)}
    if original is None:
        return pd.DataFrame({column.name: cells[column.name] for column in columns})
    table = original.copy()
    for name, new in cells.items():
        if (empty := original[name].isna().to_numpy()).any():
            old = original[name]
            merged = np.where(empty, new.to_numpy(object), old.to_numpy(object))
            floats = old.dtype.kind == "f" and new.dtype.kind in "iuf"
            table[name] = pd.Series(merged, dtype=(old if floats else new).dtype).array
    return table

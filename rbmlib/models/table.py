"""An RBM for a pandas table that mixes flags, categories and measurements."""

from typing import Any

import torch
from torch import Tensor

from ..arguments import Seed
from ..data import columns
from ..data.inputs import Data, is_table
from .rbm import RBM


class TableRBM(RBM):
    """An RBM whose visible units suit the columns of `table`, which it only inspects.

    A column of flags, or of two categories, gets a binary unit. Words and pandas
    categories get a categorical unit, and so do the numeric columns that `categorical`
    names. Other numbers get a histogram unit, which keeps their range and shape. Every
    function then takes tables with these columns, in any order, and empty cells are
    gaps. `sample` and `impute` return tables. `kinds` says what each column became,
    and `encode` gives the visible states.

    >>> import pandas as pd
    >>> pets = pd.DataFrame({"kg": [4.0, 30, 0.1], "pet": ["cat", "dog", "rat"]})
    >>> model = rl.TableRBM(pets, n_hidden=2)
    >>> model.kinds
    {'kg': 'histogram', 'pet': 'categorical'}
    >>> list(rl.sample(model, 5, steps=10, seed=0))
    ['kg', 'pet']
    """

    missing = True

    def __init__(
        self,
        table: Data,
        n_hidden: int,
        *,
        categorical: Any = (),
        seed: Seed = 0,
        dtype: torch.dtype = torch.float64,
    ) -> None:
        if is_table(table):
            self.columns = columns.describe(table, categorical)
        elif isinstance(table, dict) and list(table) == ["columns"]:  # from a file
            self.columns = [columns.Column(**x) for x in table["columns"]]
        else:
            raise TypeError(f"table must be a pandas DataFrame, not {table!r:.60}.")
        layer = [(x.kind, x.width) for x in columns.grouped(self.columns)]
        m = sum(x.width for x in self.columns)
        super().__init__(m, n_hidden, visible=_merged(layer), seed=seed, dtype=dtype)

    @property
    def kinds(self) -> dict[Any, str]:
        return {column.name: column.kind for column in self.columns}

    def rate(self, scale: float) -> float:
        """Higher than a Gaussian RBM's: a short run on a table would underfit."""
        return min(0.03, scale / self.n_hidden**0.5)

    def encode(self, v: Data) -> Data:
        return columns.encode(self.columns, v) if is_table(v) else v

    def decode(self, v: Tensor, original: Data = None) -> Any:
        if original is not None and not is_table(original):
            return v
        return columns.decode(self.columns, v.numpy(force=True), original)

    def config(self) -> dict[str, Any]:
        table = {"columns": [column.config() for column in self.columns]}
        return {"table": table, "n_hidden": self.n_hidden}

    def extra_repr(self) -> str:
        return f"{self.kinds}, n_hidden={self.n_hidden}"


def _merged(layer: list[tuple[str, int]]) -> list[tuple[str, int]]:
    """All the flags as one block, which is quicker than one for each."""
    flags = [("binary", layer.count(("binary", 1)))]
    return [x for x in layer if x[0] != "binary"] + (flags if flags[0][1] else [])

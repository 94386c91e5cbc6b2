"""The parameters of histogram units, and how a column is cut into bins."""

from dataclasses import fields

import numpy as np
import torch
from torch import Tensor
from torch.nn import Parameter

from ..data.inputs import Rows
from ..units.histogram import Bins

BINS = 64  # the most for a column
QUANTILES, SPIKES = 20, 12  # the most cuts at quantiles, and values with their own bin
SPIKE = 0.02  # the share of a column, in 3 rows at least, that earns a value its bin
EMPTY = 0.5  # rows that are shared between all the bins, so that none is impossible


class Binning(torch.nn.Module):
    """The bins of each column, which the first fit measures, and a bias for each."""

    def __init__(self, m: int, dtype: torch.dtype) -> None:
        super().__init__()
        normal = cut(torch.special.ndtri(torch.linspace(0.01, 0.99, 99, device="cpu")))
        for field, x in zip(fields(Bins), normal, strict=True):
            table = torch.tensor(x.tolist(), dtype=dtype)
            self.register_buffer(field.name, table.expand(m, *table.shape).clone())
        self.bias = Parameter(torch.zeros(m, BINS, dtype=dtype))

    @property
    def bins(self) -> Bins:
        return Bins(*(self.get_buffer(field.name) for field in fields(Bins)))

    def measure(self, data: Rows, binned: list[bool]) -> None:
        """Cut the `binned` columns of the data."""
        columns = np.flatnonzero(binned).tolist()
        for i, values in enumerate(data.known_values(columns)):
            if len(values):
                for table, x in zip(self.buffers(), cut(values), strict=True):
                    table[i] = torch.as_tensor(x)


def cut(values: Tensor) -> tuple[np.ndarray, ...]:
    """The fields of `Bins` for one column. Cuts at quantiles follow the bulk, and evenly
    spaced ones the tails and any gaps. A value that recurs gets a bin to itself."""
    x = np.sort(values.numpy(force=True))
    distinct, counts = np.unique(x, return_counts=True)
    whole = bool(
        (distinct == distinct.round()).all()
        and abs(x).max() < 0.1 / np.finfo(x.dtype).eps
    )
    common = np.argsort(-counts, kind="stable")[:SPIKES]
    spikes = distinct[common[counts[common] >= max(3, SPIKE * len(x))]]
    rest, Q = x[~np.isin(x, spikes)], min(QUANTILES, int(len(x) ** 0.5))
    cuts = np.linspace(x[0], x[-1], Q * 3 // 4 + 2)
    if len(rest):
        cuts = np.append(cuts, np.quantile(rest, np.linspace(0, 1, Q + 1)))
    if whole:  # a whole number stands for all that rounds to it
        cuts = np.append(cuts.round(), [x[-1] + 1, *spikes, *spikes + 1])
        edges = np.unique(cuts - 0.5).astype(x.dtype)
    else:  # an edge that is there twice makes a bin of no width
        spikes = distinct if len(distinct) == 1 else spikes
        edges = np.sort(np.append(np.union1d(cuts.astype(x.dtype), spikes), spikes))
    low, width = edges[:-1], np.diff(edges)
    spare = BINS - len(low)
    low = np.pad(low, (0, spare), constant_values=np.inf)
    found = Bins(*[torch.tensor(low[None])] * 5).find(torch.tensor(x[:, None]))
    rows = np.bincount(found.flatten(), minlength=len(width)) + EMPTY / len(width)
    score = scores(rows / rows.sum(), edges[:-1].astype(float) + width / 2)
    return low, *(np.pad(y, (0, spare)) for y in (width, rows, score)), np.array(whole)


def scores(shares: np.ndarray, middles: np.ndarray) -> np.ndarray:
    """Half of a bin's score is its rank, which tames a long tail, and half its value,
    which keeps distant clusters apart."""

    def standardised(y: np.ndarray) -> np.ndarray:
        y = y - shares @ y
        return y / (np.sqrt(shares @ y**2) or 1)

    ranks = torch.special.ndtri(torch.tensor(shares.cumsum() - shares / 2)).numpy()
    return standardised(standardised(ranks) + np.arcsinh(standardised(middles)))

"""The bins of histogram units: how columns are cut up, and what lies within a bin."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Generator, Tensor

BINS, VALUES = 56, 128  # the most for a column
QUANTILES, SPIKES = 16, 8  # the most cuts at quantiles, and values with their own bin
SPIKE = 0.05  # the share of a column that earns a value its own bin
RECURS = 3  # times that a value must occur, to be remembered
EMPTY = 0.5  # rows that are shared between all the bins, so that none is impossible


class Bins(NamedTuple):
    """Tables with a row for each column, in rising order, and padded with infinity or
    zeros. Within a bin, a value is one that recurs, or else is spread evenly."""

    low: Tensor  # (columns, bins)
    width: Tensor  # 0 for a bin that holds one value alone
    rows: Tensor  # how many rows fell in the bin, and a little more
    score: Tensor  # its place in the column, with mean 0 and variance 1
    mean: Tensor
    even: Tensor  # the share of it that is spread evenly
    values: Tensor  # (columns, values): those that recur
    chance: Tensor  # of each, given its bin
    ends: Tensor  # the number of its bin, plus the chances there up to its own
    whole: Tensor  # (columns,): 1 if only whole numbers occur

    @property
    def middle(self) -> Tensor:
        return self.low + self.width / 2

    def of(self, columns: Tensor | slice) -> "Bins":
        return Bins(*(table[columns] for table in self))

    def sample(self, k: Tensor, rng: Generator) -> Tensor:
        """A value in each of the bins k."""
        u, place = self.low.new_empty(2, *k.shape).uniform_(
            1e-4, 1 - 1e-4, generator=rng
        )
        x = at(self.low, k) + at(self.width, k) * place
        x = x.round().where(self.whole > 0, x)
        return x.where(
            u >= 1 - at(self.even, k), at(self.values, rank(self.ends, k + u))
        )

    def log_density(self, x: Tensor, k: Tensor) -> Tensor:
        """log p(x | its bin k): a probability for a whole number or a recurring value,
        and otherwise a density. An end bin leaves about one row's share to a long
        tail, which `sample` does not enter, so that no new row is impossible."""
        whole, j = self.whole > 0, rank(self.values, x)
        spread = at(self.even / self.width.where(self.width > 0, 1), k)
        inside = spread.where(
            at(self.values, j) != x, at(self.chance, j) + whole * spread
        )

        last = (self.rows > 0).sum(1) - 1
        bottom, top = self.low[:, 0], at(self.low + self.width, last)
        beyond, tail = (bottom - x).maximum(x - top), 1 / (at(self.rows, k) + 3)
        reach = ((top - bottom) / 10).where(top > bottom, 1)
        d = reach + (beyond.floor() + 0.5).where(whole, beyond)
        # Like reach / d², but it also sums to 1 over the whole numbers.
        outside = tail * reach / (d - self.whole / 2) / (d + self.whole / 2)
        inside = inside * (1 - tail * (k == 0) - tail * (k == last))
        return outside.where(beyond > 0, inside).log()


def at(table: Tensor, k: Tensor) -> Tensor:
    """Entry k[..., j] of row j of the table."""
    return table.take(k + table.shape[1] * torch.arange(len(table), device=k.device))


def rank(table: Tensor, x: Tensor) -> Tensor:
    """Where row j of the table first reaches x[..., j], or else its last place."""
    columns = x.detach().reshape(-1, x.shape[-1]).T.contiguous()
    return (
        torch.searchsorted(table, columns)
        .clamp(max=table.shape[1] - 1)
        .T.reshape(x.shape)
    )


def find(low: Tensor, x: Tensor) -> Tensor:
    """The bin of each value. The end bins take all that lies beyond them."""
    k = rank(low, x)
    return (k - (at(low, k) > x).long()).clamp(min=0)


def measure(column: Tensor) -> Bins:
    """The bins of one column."""
    x = np.sort(column.numpy(force=True))
    values, counts = np.unique(x, return_counts=True)
    whole = (values == values.round()).all() and abs(x).max() < 0.1 / np.finfo(
        x.dtype
    ).eps
    common = np.argsort(-counts, kind="stable")
    common = common[counts[common] >= min(RECURS, len(x))]
    edges = _edges(x, values[common[counts[common] >= SPIKE * len(x)][:SPIKES]], whole)
    low, width = edges[:-1], np.diff(edges)

    values, counts = (y[np.sort(common[:VALUES])] for y in (values, counts))
    k, own = (
        find(torch.tensor(low[None]), torch.tensor(y[:, None])).numpy()[:, 0]
        for y in (x, values)
    )
    rows = np.bincount(k, minlength=len(low)) + EMPTY / len(low)
    chance = counts / (rows + (width > 0) - EMPTY / len(low))[own]
    lumps = np.bincount(own, chance, len(low))
    ends = own + chance.cumsum() - (lumps.cumsum() - lumps)[own]
    mean = (1 - lumps) * (low + width / 2.0) + np.bincount(
        own, chance * values, len(low)
    )

    def padded(y: np.ndarray, size: int = BINS, fill: float = 0) -> Tensor:
        return torch.tensor(y.tolist() + [fill] * (size - len(y)), dtype=column.dtype)

    return Bins(
        padded(low, BINS, math.inf),
        padded(width),
        padded(rows),
        padded(_scores(rows / rows.sum(), mean)),
        padded(mean),
        padded(1 - lumps),
        padded(values, VALUES, math.inf),
        padded(chance, VALUES),
        padded(ends, VALUES, math.inf),
        torch.tensor(float(whole), dtype=column.dtype),
    )


def _edges(x: np.ndarray, spikes: np.ndarray, whole: bool) -> np.ndarray:
    """Cuts at quantiles follow the bulk, and evenly spaced ones the tails and gaps."""
    rest, Q = x[~np.isin(x, spikes)], min(QUANTILES, math.isqrt(len(x)))
    cuts = np.linspace(x[0], x[-1], Q * 3 // 4 + 2)
    gaps = np.diff(x)
    for i in np.argsort(-gaps)[:4]:  # an empty stretch is one bin, and just fits
        if gaps[i] > 2 * (x[-1] - x[0]) / (Q * 3 // 4 + 1):
            margin = min(gaps[i] / 50, np.median(gaps[gaps > 0]))
            shores = (
                x[i] + 1 if whole else x[i] + margin,
                x[i + 1] - margin * (not whole),
            )
            cuts = np.append(cuts[(cuts <= x[i]) | (cuts >= x[i + 1])], shores)
    if len(rest):
        tails = np.array([0.005, 0.02, 0.98, 0.995])[: 4 * (len(rest) > 200)]
        levels = np.append(np.linspace(0, 1, Q + 1), tails)
        cuts = np.append(cuts, np.quantile(rest, levels, method="nearest"))
    if whole:  # a whole number stands for all that rounds to it
        cuts = np.append(cuts.round(), [x[-1] + 1, *spikes, *spikes + 1])
        return np.unique(cuts - 0.5).astype(x.dtype)
    # An edge that is there twice makes a bin of no width.
    return np.sort(np.append(np.union1d(cuts.astype(x.dtype), spikes), spikes))


def _scores(shares: np.ndarray, means: np.ndarray) -> np.ndarray:
    """Half of a bin's score is its rank, which tames a long tail, and half its value,
    which keeps distant clusters apart."""

    def standardised(y: np.ndarray) -> np.ndarray:
        y = y - shares @ y
        return y / (np.sqrt(shares @ y**2) or 1)

    ranks = torch.special.ndtri(torch.from_numpy(shares.cumsum() - shares / 2)).numpy()
    return standardised(standardised(ranks) + np.arcsinh(standardised(means)))

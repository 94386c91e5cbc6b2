"""Units for numbers of any shape: skewed, bounded, counted or mostly zero."""

from dataclasses import dataclass, fields

import torch
from torch import Generator, Tensor

from .base import Units


@dataclass(frozen=True)
class Bins:
    """The bins of some columns, in rising order. Each table is (columns, bins), and
    spare bins at the end start at infinity."""

    low: Tensor
    width: Tensor  # 0 for a bin that holds one value alone
    rows: Tensor  # how many rows fell in the bin, and a little more
    score: Tensor  # its place in the column, on the scale of a standard normal
    whole: Tensor  # (columns,): 1 if only whole numbers occur

    def __getitem__(self, columns: Tensor | slice) -> "Bins":
        return Bins(*(getattr(self, x.name)[columns] for x in fields(self)))

    def find(self, x: Tensor) -> Tensor:
        """The bin of each value. The end bins take all that lies beyond them."""
        values = x.detach().reshape(-1, x.shape[-1]).T.contiguous()
        above = torch.searchsorted(
            self.low, values
        )  # the first that starts at or above
        last = self.low.shape[1] - 1
        starts = self.low.gather(1, above.clamp(max=last)) == values
        return (above - 1 + starts.long()).clamp(0, last).T.reshape(x.shape)

    def log_density(self, x: Tensor, k: Tensor) -> Tensor:
        """log p(x | its bin k), or for a bin of one value, its probability. An end bin
        leaves one row's share to a long tail, so that no new row is impossible."""
        end = (self.rows > 0).sum(1) - 1
        bottom, top = self.low[:, 0], at(self.low + self.width, end)
        tail = 1 / (at(self.rows, k) + 3)
        tails = tail * (k == 0) + tail * (k == end)
        inside = (1 - tails) / at(self.width.where(self.width > 0, 1), k)
        beyond = (bottom - x).maximum(x - top)
        reach = ((top - bottom) / 10).where(top > bottom, 1)
        # This form sums to 1 over whole numbers, as well as integrating to 1.
        d = reach + (beyond.floor() + 0.5).where(self.whole > 0, beyond)
        outside = tail * reach / (d - self.whole / 2) / (d + self.whole / 2)
        return outside.where(beyond > 0, inside).log()


class Histogram(Units):
    """Each unit picks a bin, and then a value evenly within it. The field acts on the
    bin's score over σ, so it shifts a column much as it would a Gaussian unit. With no
    field, σ = 1 and no bias, the bins have the shares that they had in the data."""

    def __init__(self, bins: Bins, sigma: Tensor, bias: Tensor) -> None:
        super().__init__(len(sigma))
        self.bins, self.sigma, self.bias = bins, sigma, bias
        self.z = bins.score / sigma[:, None]
        log_shares = (bins.rows / bins.rows.sum(1, keepdim=True)).log().clamp(min=-1e30)
        self.log_mass = log_shares + bias + (bins.score**2 - self.z**2) / 2

    def choices(self, field: Tensor) -> Tensor:
        """The log-odds of each unit's bins, on a new last axis."""
        return self.log_mass.addcmul(field[..., None], self.z)

    def statistic(self, x: Tensor) -> Tensor:
        return at(self.z, self.bins.find(x))

    def log_base(self, x: Tensor) -> Tensor:
        return self._log_bases(x).sum(-1)

    def log_normalizer(self, field: Tensor) -> Tensor:
        return self.choices(field).logsumexp(-1).sum(-1)

    def mean(self, field: Tensor) -> Tensor:
        middles = (self.bins.low + self.bins.width / 2).nan_to_num(posinf=0)
        return (self.choices(field).softmax(-1) * middles).sum(-1)

    def mean_statistic(self, field: Tensor) -> Tensor:
        return (self.choices(field).softmax(-1) * self.z).sum(-1)

    def sample(self, field: Tensor, rng: Generator) -> Tensor:
        ends = self.choices(field).detach().softmax(-1).cumsum(-1)
        u, place = ends.new_empty(2, *field.shape).uniform_(generator=rng)
        k = torch.searchsorted(ends, u[..., None] * ends[..., -1:])[..., 0]
        k = k.clamp(max=ends.shape[-1] - 1)
        x = at(self.bins.low, k) + at(self.bins.width, k) * place.clamp(1e-3, 1 - 1e-3)
        return x.round().where(self.bins.whole > 0, x)

    def log_chance(self, x: Tensor, known: Tensor) -> Tensor:
        return self.dot(self._log_bases(x) - self.log_mass.logsumexp(-1), known)

    def field(self, mean: Tensor, n: int) -> Tensor:
        return torch.zeros_like(mean)  # the bins hold the column's shape already

    def _log_bases(self, x: Tensor) -> Tensor:
        k = self.bins.find(x)
        return at(self.log_mass, k) + self.bins.log_density(x.detach(), k)


def at(table: Tensor, k: Tensor) -> Tensor:
    """Entry k[..., j] of row j of the table."""
    return table.take(k + table.shape[1] * torch.arange(len(table), device=k.device))

"""Units for numbers of any shape: skewed, bounded, counted or mostly zero."""

import torch
from torch import Generator, Tensor

from .base import Units, log_sum_exp
from .bins import Bins, at, find


class Histogram(Units):
    """Each unit picks a bin, and then a value within it. The field acts on the
    bin's score over σ, so it shifts a column much as it would a Gaussian unit. With no
    field, σ = 1 and no bias, the bins have the shares that they had in the data."""

    def __init__(self, bins: Bins, sigma: Tensor, bias: Tensor) -> None:
        super().__init__(len(sigma))
        self.bins, self.sigma, self.bias = bins, sigma, bias
        self.z = bins.score / sigma[:, None]
        log_shares = (bins.rows / bins.rows.sum(1, keepdim=True)).log()
        self.log_mass = (
            log_shares + bias[:, : self.z.shape[1]] + (bins.score**2 - self.z**2) / 2
        )

    def choices(self, field: Tensor) -> Tensor:
        """The log-odds of each unit's bins, on a new last axis."""
        return self.log_mass.addcmul(field[..., None], self.z)

    def statistic(self, x: Tensor) -> Tensor:
        return at(self.z, find(self.bins.low, x))

    def centre(self, mean: Tensor) -> Tensor:
        return torch.zeros_like(mean)

    def log_base(self, x: Tensor) -> Tensor:
        return self._log_bases(x).sum(-1)

    def log_normalizer(self, field: Tensor) -> Tensor:
        return log_sum_exp(self.choices(field)).sum(-1)

    def mean(self, field: Tensor) -> Tensor:
        return (self.choices(field).softmax(-1) * self.bins.mean).sum(-1)

    def mean_statistic(self, field: Tensor) -> Tensor:
        return (self.choices(field).softmax(-1) * self.z).sum(-1)

    def sample(self, field: Tensor, rng: Generator) -> Tensor:
        ends = self.choices(field).detach().softmax(-1).cumsum(-1)
        total = ends[..., -1:]
        k = torch.searchsorted(
            ends, torch.empty_like(total).uniform_(generator=rng) * total
        )
        return self.bins.sample(k[..., 0].clamp(max=ends.shape[-1] - 1), rng)

    def log_chance(self, x: Tensor, known: Tensor) -> Tensor:
        return self.dot(self._log_bases(x) - self.log_mass.logsumexp(-1), known)

    def field(self, mean: Tensor, n: int) -> Tensor:
        return torch.zeros_like(mean)  # the bins hold the column's shape already

    @property
    def work(self) -> int:
        return self.z.numel()

    def _log_bases(self, x: Tensor) -> Tensor:
        k = find(self.bins.low, x)
        return at(self.log_mass, k) + self.bins.log_density(x.detach(), k)

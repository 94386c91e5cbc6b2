"""The parameters of histogram units."""

import numpy as np
import torch
from torch.nn import Parameter

from ..data.inputs import SCARCE, Rows
from ..units.bins import BINS, Bins, measure


class Binning(torch.nn.Module):
    """The bins of each column, which the first fit measures, and a bias for each."""

    def __init__(self, m: int, dtype: torch.dtype) -> None:
        super().__init__()
        with torch.device("cpu"):  # until then, a column is standard normal
            normal = measure(
                torch.special.ndtri(torch.linspace(0.01, 0.99, 99, dtype=dtype))
            )
        self.bias = Parameter(torch.zeros(m, BINS, dtype=dtype))
        for name, x in normal._asdict().items():
            self.register_buffer(name, x.to(self.bias).expand(m, *x.shape).clone())

    @property
    def bins(self) -> Bins:
        """Without the padding that no column needs."""
        bins = Bins(*self.buffers())
        used = int(bins.rows.any(0).sum())
        return Bins(
            *(
                x[:, :used].contiguous() if x.shape == bins.low.shape else x
                for x in bins
            )
        )

    def measure(self, data: Rows, binned: list[bool]) -> None:
        """Cut up the `binned` columns of the data."""
        columns = list(data.known_values(np.flatnonzero(binned).tolist()))
        # Among ratings, a column with hardly any entries is taken to be typical.
        typical = measure(torch.cat(columns)) if data.known < SCARCE else None
        for i, column in enumerate(columns):
            bins = typical if typical and len(column) < 5 else measure(column)
            for table, x in zip(self.buffers(), bins, strict=True):
                table[i] = x

    def smooth(self) -> None:
        """Add the gradient of a normal prior on the biases. Without it, a bin that
        happened to be empty would become impossible."""
        if self.bias.grad is not None:
            self.bias.grad += self.bias / self.get_buffer("rows").sum(1, keepdim=True)

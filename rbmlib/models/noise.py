"""The parameters of Gaussian visible units."""

import math

import torch
from torch import Tensor
from torch.nn import Parameter

from ..data.incomplete import Incomplete
from ..data.inputs import SCARCE, Rows
from ..units import Gaussian

START = 0.5  # σ as a share of the data's, which leaves the hidden units work to do
FLOOR = 0.02  # the least σ, as a share of the data's; at 0 a density has no bound


class Noise(torch.nn.Module):
    """A centre and a learned σ for each column or channel. Both start from the data's
    own, so the rest of the model never sees what the data were measured in."""

    loc: Tensor
    scale: Tensor

    def __init__(self, m: int, dtype: torch.dtype) -> None:
        super().__init__()
        self.register_buffer("loc", torch.zeros(m, dtype=dtype))
        self.register_buffer("scale", torch.ones(m, dtype=dtype))
        self.log_sigma = Parameter(torch.zeros(m, dtype=dtype))

    @property
    def sigma(self) -> Tensor:
        return self.scale * (FLOOR + (1 - FLOOR) * self.log_sigma.exp())

    @property
    def slope(self) -> Tensor:
        """The derivative of log σ with respect to `log_sigma`."""
        return 1 - FLOOR * self.scale / self.sigma

    def units(self, *shape: int) -> Gaussian:
        first = (-1, *[1] * (len(shape) - 1))  # one value for all of a channel's pixels
        return Gaussian(*shape, loc=self.loc.view(first), sigma=self.sigma.view(first))

    def measure(self, data: Rows, real: list[bool]) -> None:
        """Take the centre and the scale of the `real` columns from the data."""
        mean, spread = moments(data, len(self.loc), "Column")
        spread = spread.where(spread > 0, 1e-3 * mean.abs().where(mean != 0, 1))
        own = torch.tensor(real, device=mean.device)
        self.log_sigma.copy_(own.double() * math.log(START))
        self.loc.copy_(mean.where(own, 0))
        self.scale.copy_(spread.where(own, 1))


def moments(data: Rows, m: int, name: str) -> tuple[Tensor, Tensor]:
    """The mean and standard deviation of each of m columns or channels, in float64."""
    exact = Rows(data.array, data.units, data.mean.double(), "data", data.gaps)
    # Measured from one of its own values, a constant has a spread of exactly 0.
    first = torch.full((m, 1), math.nan, dtype=torch.float64, device=data.device)
    count = total = squares = torch.zeros_like(first[:, 0])
    if isinstance(data.array, Incomplete):
        _, _, at, x = exact.entries(slice(None))
        x = x - first[:, 0].scatter_reduce_(0, at, x, "amin", include_self=False)[at]
        count, total, squares = (at.bincount(y, m) for y in (x**0, x, x**2))
    for chunk in () if isinstance(data.array, Incomplete) else exact.chunks():
        x = chunk.reshape(len(chunk), m, -1).transpose(0, 1).flatten(1)
        known = ~x.isnan()
        first = first.where(~first.isnan(), x.gather(1, known.byte().argmax(1, True)))
        count, x = count + known.sum(1), x - first
        total, squares = total + x.nansum(1), squares + x.square().nansum(1)
    mean = first[:, 0] + total / count
    spread = (squares / count - (total / count) ** 2).clamp(min=0).sqrt()
    if (
        0 < data.known < SCARCE
    ):  # a column with hardly any entries is taken to be typical
        mean = mean.where(count > 0, mean.nanmedian())
        told = (count >= 5) & (spread > 0)
        spread = spread.where(
            told, spread.where(told, math.nan).nanmedian()
        ).nan_to_num()
    elif (count == 0).any():
        raise ValueError(f"{name} {int(count.argmin())} is all gaps. Drop it.")
    if not (spread.to(data.dtype) * 100).isfinite().all():
        raise ValueError(f"The values are too large for {data.dtype}. Rescale them.")
    grain = torch.finfo(data.dtype).eps * mean.abs()
    if (lost := (spread > 0) & (spread < 200 * grain)).any():
        j = int(lost.nonzero()[0])
        raise ValueError(
            f"{name} {j} varies by {spread[j]:.3g} around {mean[j]:.3g}, which "
            f"{data.dtype} cannot resolve. Subtract its mean first, or build the model "
            "with dtype=torch.float64."
        )
    return mean, spread

"""Units: one layer as an exponential family."""

from .base import Units
from .binary import Binary
from .categorical import Categorical
from .clamped import Clamped
from .gaussian import Gaussian
from .histogram import Histogram
from .kinds import KINDS, Kind, Layout
from .mixed import Mixed
from .pooled import Pooled

__all__ = [
    "KINDS",
    "Binary",
    "Categorical",
    "Clamped",
    "Gaussian",
    "Histogram",
    "Kind",
    "Layout",
    "Mixed",
    "Pooled",
    "Units",
]

"""Samplers: one transition of explicit chain state."""

from .gibbs import CD, PCD, Chains, Gibbs, Sampler
from .jumps import Jumps
from .tempering import ParallelTempering

__all__ = ["CD", "PCD", "Chains", "Gibbs", "Jumps", "ParallelTempering", "Sampler"]

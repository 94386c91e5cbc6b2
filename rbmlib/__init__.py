"""Boltzmann machines in PyTorch, built from four ideas.

Units (`units`) and a coupling (`couplings`) make a machine (`machine`), which a sampler
(`samplers`) draws from. A model (`models`) holds the parameters and hands out its
machine; `fit`, `sample`, `impute`, the exact sums and annealing work on any model.
"""

from . import datasets, fast
from .annealing import ais_log_z, raise_log_likelihood
from .data.incomplete import Incomplete
from .diagnostics import Mixing, mixing
from .estimate import Estimate
from .exact import exact_distribution, exact_gradient, exact_log_z
from .machine import Machine
from .missing import impute
from .models.base import Model
from .models.belief_net import DeepBeliefNet
from .models.classification import ClassificationRBM
from .models.conditional import (
    RNNRBM,
    AutoregressiveRBM,
    ConditionalRBM,
    Given,
    ThreeWayRBM,
)
from .models.conv_rbm import ConvRBM
from .models.rbm import RBM
from .models.table import TableRBM
from .models.trials import Trials
from .samplers import gibbs, tempering
from .samplers.gibbs import CD, PCD, Gibbs, Sampler
from .samplers.jumps import Jumps
from .samplers.tempering import ParallelTempering
from .sampling import sample, trajectory
from .scores import log_likelihood, pseudo_likelihood, reconstruction_error
from .storage import load, pretrained, save
from .training import History, Run, fit

from . import pickles  # noqa: F401  # isort: skip

__all__ = [
    "CD",
    "PCD",
    "RBM",
    "RNNRBM",
    "AutoregressiveRBM",
    "ClassificationRBM",
    "ConditionalRBM",
    "ConvRBM",
    "DeepBeliefNet",
    "Estimate",
    "Gibbs",
    "Given",
    "History",
    "Incomplete",
    "Jumps",
    "Machine",
    "Mixing",
    "Model",
    "ParallelTempering",
    "Run",
    "Sampler",
    "TableRBM",
    "ThreeWayRBM",
    "Trials",
    "ais_log_z",
    "datasets",
    "exact_distribution",
    "exact_gradient",
    "exact_log_z",
    "fast",
    "fit",
    "gibbs",
    "impute",
    "load",
    "log_likelihood",
    "mixing",
    "pretrained",
    "pseudo_likelihood",
    "raise_log_likelihood",
    "reconstruction_error",
    "sample",
    "save",
    "tempering",
    "trajectory",
]

"""What `fit` measures at each record."""

import math
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import torch
from torch import Tensor

from ..annealing import ais_log_z
from ..data.batches import Batches
from ..diagnostics import likelihood_bound
from ..estimate import MissedMode
from ..exact import exact_log_z, gap_terms, is_exact, terms
from ..guessing import imputation_r2
from ..models.base import Model
from ..samplers import Jumps
from ..samplers.jumps import can_jump
from ..scores import Collapsed, log_likelihood, pseudo_likelihood, reconstruction_error
from ..units import Binary, Mixed, Units
from .ratings import KnownEntries
from .stopping import fenced

Monitor = Callable[[Model], float | Tensor]  # a number, or one for each trial
PROBE_ROWS, VALIDATION_ROWS = 256, 2000  # the most rows that are scored
CHEAP = 2**20  # an exact log Z with this many terms takes milliseconds
AFFORDABLE = 2**30  # and with this many, a fifth of a second
CHEAP_GAPS = 2**22  # terms in a sum over gaps, which cost more


def make_monitors(
    data: Batches, validation: Batches | None, monitors: Any, fence: bool
) -> dict[str, Monitor]:
    """The monitors that the arguments of `fit` ask for. Those given by name score a
    fixed choice of training rows, and of validation rows if there are any. With
    `fence`, each validation likelihood comes with a twin that no stray row can sway."""
    own = dict(monitors) if isinstance(monitors, Mapping) else {}
    if not all(map(callable, own.values())):
        raise TypeError("monitors must be a dict of functions that take the model.")
    probes = {}
    if not isinstance(monitors, Mapping):
        probes[""] = data.probe(PROBE_ROWS)
    if validation is not None:
        probes["validation_"] = validation.probe(VALIDATION_ROWS)
    if not probes:
        return own
    scores: dict[str, Any] = {
        "reconstruction_error": reconstruction_error,
        "pseudo_likelihood": pseudo_likelihood,
        "log_likelihood": Likelihood([v for _, v in probes.values()]),
        "log_likelihood_bound": likelihood_bound,
    } | data.model.scores()
    model, v = [*probes.values()][-1]
    gaps = torch.cat([v.isnan() for _, v in probes.values()])
    if gaps.any():
        scores = {"imputation_r2": partial(imputation_r2, data.rows.mean)}
        limit = CHEAP_GAPS if monitors is None else AFFORDABLE
        summable = _has_log_chance(data.rows.units) and not isinstance(
            data, KnownEntries
        )
        if summable and gap_terms(model, len(gaps)) <= limit:
            scores["log_likelihood"] = partial(log_likelihood, missing=True)
    if monitors is not None and not isinstance(monitors, Mapping):
        names = _checked(monitors, tuple(scores))
    elif gaps.any():
        names = list(scores)
    else:
        names = _default_names(model, validation is not None)
    chosen: dict[str, Monitor] = {}
    for name in names:
        for prefix, probe in probes.items():
            chosen[prefix + name] = mean = Mean(scores[name], *probe)
            if fence and prefix and name.endswith("_likelihood"):
                chosen[f"{prefix}{name}_fenced"] = mean.fenced
    return chosen | own


class Mean:
    """The mean score of some rows."""

    def __init__(self, score: Any, model: Model, v: Tensor) -> None:
        self.score = partial(score, model, v)

    def __call__(self, _trained: Model) -> Tensor:
        self.latest = self.score()
        return self.latest.mean(0)

    def fenced(self, _trained: Model) -> Tensor:
        return fenced(self.latest).mean(0)


class Likelihood:
    """`log_likelihood` for several probes, which share one log Z while the parameters
    stand still. An estimate that cannot be trusted is recorded as NaN."""

    def __init__(self, probes: list[Tensor]) -> None:
        self.probes, self.seen = probes, torch.empty(0)
        self.log_z: Any = None

    def __call__(self, model: Model, v: Tensor) -> Tensor:
        machine = model.machine()
        exact = terms(machine) <= AFFORDABLE
        with suppress(Collapsed, MissedMode):
            if model.paired:  # each row has its own Z
                z = None if is_exact(model) else ais_log_z(model, v, seed=0)
                return log_likelihood(model, v, z)
            if exact and len(self.probes) == 1:
                return log_likelihood(model, v)
            now = torch.cat([p.detach().cpu().flatten() for p in model.parameters()])
            if not now.equal(self.seen.to(now)):
                self.seen, self.log_z, rows = now, None, torch.cat(self.probes)
                self.log_z = (
                    exact_log_z(model) if exact else ais_log_z(model, rows, seed=0)
                )
            if self.log_z is not None:
                return log_likelihood(model, v, self.log_z)
        return v.new_full((1,) if model.paired else (1, *machine.examples), math.nan)


@torch.no_grad()
def _default_names(model: Model, validating: bool) -> list[str]:
    machine = model.machine()
    if model.scores():
        generative = isinstance(model.method(), Jumps)
        return [*model.scores(), *["log_likelihood_bound"] * generative]
    names = ["reconstruction_error"]
    if terms(machine) <= (AFFORDABLE if validating else CHEAP):
        return [*names, "log_likelihood"]
    if can_jump(machine):
        names.append("log_likelihood_bound")
    if validating and type(machine.visible) is Binary and machine.c.ndim < 3:
        names.append("pseudo_likelihood")  # too slow over feature maps
    return names


def _has_log_chance(units: Units) -> bool:
    if isinstance(units, Mixed):
        return all(map(_has_log_chance, units.parts))
    return type(units).log_chance is not Units.log_chance


def _checked(monitors: Any, known: tuple[str, ...]) -> list[str]:
    several = isinstance(monitors, Iterable) and not isinstance(monitors, str)
    names = list(monitors) if several else [monitors]
    if not all(isinstance(name, str) for name in names):
        raise TypeError("monitors must be a list of names, or a dict of functions.")
    if unknown := set(names) - set(known):
        raise ValueError(
            f"No monitor is called {min(unknown)!r}; for these data there are {known}."
        )
    return names

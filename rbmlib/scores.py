"""How well a model fits each row: its likelihood, and two cheap substitutes."""

import warnings
from contextlib import suppress
from functools import partial
from typing import Any

import torch
from torch import Generator, Tensor
from torch.nn.functional import logsigmoid, one_hot

from . import fast
from .annealing import ais_log_z
from .arguments import Seed, generator
from .data.incomplete import Incomplete
from .data.inputs import Data, Rows, state_rows
from .estimate import Estimate, MissedMode, ReverseEstimate, at_least, partial_log_z
from .exact import (
    Score,
    at_once,
    double,
    each_row,
    exact_log_z,
    free_energies,
    is_exact,
)
from .machine import Machine
from .models.base import Model, machine_of, scored
from .samplers.gibbs import Gibbs
from .sampling import draw
from .units import Binary, Units

MIN_ESS = 10  # with fewer effective chains, a standard error means little
MAX_PAIRS = 2**27


class Collapsed(ValueError):
    """A few chains hold nearly all the weight of an estimate."""


class Estimated(UserWarning):
    """A likelihood rests on an estimate of Z, whose error this reports."""


@fast.within_quota()
@torch.no_grad()
def log_likelihood(
    model: Model,
    v: Data,
    log_z: Any = None,
    *,
    missing: bool | None = None,
    seed: Seed = 0,
) -> Tensor:
    """log p(v) = −F(v) − log Z for each row, in nats.

    Unless it is given, log Z is exact if the model is small enough. Otherwise AIS
    estimates it, and a warning reports the error. The result's attribute `log_z`
    holds the number or `Estimate` that was used. An estimate whose weights have
    collapsed, or a log Z that the rows prove too low, raises ValueError.

    With `missing`, NaN marks a gap, and the score is that of the known entries. That
    takes a sum over the hidden states for each row, so the hidden layer must be small.

    >>> coin = rl.RBM.from_parameters([[0.0]], [0.0], [0.0])
    >>> rl.log_likelihood(coin, [[0], [1]]).exp().tolist()
    [0.5, 0.5]
    """
    model, v = scored(model, v)
    machine = machine_of(model)
    missing = model.missing or isinstance(v, Incomplete) if missing is None else missing
    rows = state_rows(v, machine.visible, machine.b, "v", missing)
    exact = log_z is None and is_exact(model)
    unasked = log_z is None and not exact
    F = free_energies(model, rows)
    if log_z is None:
        log_z = exact_log_z(model) if exact else _estimate(model, rows, seed)
    value, stderr = map(
        F.new_tensor, _trusted(log_z, machine.visible.shape, model.paired)
    )
    if value.shape != machine.examples or not value.isfinite().all():
        raise ValueError(
            f"log_z must be one finite number for each machine, not {log_z}."
        )
    if not exact:
        value = at_least(partial_log_z(model, rows, F), value, stderr, model.paired)
    scores: Any = (-F - value).to(machine.b.dtype)
    scores.log_z = log_z
    if unasked:
        message = (
            f"AIS estimates log Z as {log_z}, and every score shares that error. To "
            "reuse an estimate without this notice, pass it as log_z."
        )
        warnings.warn(message, Estimated, stacklevel=4)  # past the two decorators
    return scores


def _estimate(model: Model, rows: Rows, seed: Seed) -> Estimate:
    """AIS, which is run again for longer if its weights collapse."""
    rng = generator(seed, rows.device)
    v = rows.array if model.paired else _scouted(model, rows, rng)
    with suppress(Collapsed, MissedMode):
        estimate = ais_log_z(model, v, seed=rng)
        _trusted(estimate, estimate.shape, model.paired)
        return estimate
    return ais_log_z(
        model, v, *((48, 4000) if model.paired else (200, 40_000)), seed=rng
    )


def _scouted(model: Model, rows: Rows, rng: Generator) -> Tensor:
    """States for the base rates. The rows may be few or strange, so these come from
    short chains: some begun at the rows, and some at random, which land in every kind
    of valley."""
    some = rows[rows.choose(min(len(rows), 700), rng)]
    near = draw(model, len(some), 20, Gibbs(), init=some, seed=rng)
    v = torch.cat([near, draw(model, 300, 20, Gibbs(), seed=rng)])
    return v.reshape(-1, *some.shape[1:])


def _trusted(log_z: Any, shape: tuple[int, ...], many: bool) -> tuple[Any, Any]:
    """The value and standard error of a log Z, unless it has collapsed; or, of `many`,
    unless most have."""
    if isinstance(log_z, ReverseEstimate | str):
        raise TypeError(
            f"log_z must be a number or come from rl.ais_log_z, not {log_z!r}."
        )
    if not isinstance(log_z, Estimate):
        return torch.as_tensor(log_z, dtype=torch.float64).tolist(), 0.0
    if log_z.shape != shape:
        raise ValueError(
            f"log_z was estimated for rows of shape {log_z.shape}, and these have "
            f"{shape}. Each size has its own Z, so estimate it again."
        )
    ess = torch.tensor(log_z.ess)
    if (2 * ess.median() if many else ess.min()) < MIN_ESS:  # errors average out
        raise Collapsed(
            f"AIS had too few chains, or its weights have collapsed: log Z = {log_z}, "
            f"and {MIN_ESS} effective chains are needed. As log_z, pass "
            "rl.ais_log_z(model, training_rows), if need be with chains=200, "
            "temperatures=100_000."
        )
    return log_z.value, log_z.stderr


@fast.within_quota()
@torch.no_grad()
def pseudo_likelihood(model: Model, v: Data) -> Tensor:
    """Σ_j log p(v_j | all the other visible units) for each row, in nats.

    >>> coins = rl.RBM.from_parameters([[0.0, 0.0]], [0.0, 0.0], [0.0])
    >>> round(rl.pseudo_likelihood(coins, [[1, 0]]).exp().item(), 6)
    0.25
    """
    model, v = scored(model, v)
    machine = machine_of(model)
    visible = machine.visible
    if type(visible) is not Binary:
        raise ValueError("Pseudo-likelihood needs binary visible units.")
    if visible.size * machine.hidden.size > MAX_PAIRS:
        raise ValueError(
            "Pseudo-likelihood allows 2^27 pairs of a visible and a hidden unit at "
            "most. Score smaller crops of the images, or use reconstruction_error."
        )
    rows = state_rows(v, visible, machine.b, "v")
    return each_row(_pseudo, double(model), rows, visible.size).to(machine.b.dtype)


def _pseudo(machine: Machine) -> Score:
    visible, spare = machine.visible, [1] * len(machine.examples)
    # What turning on each unit adds to the hidden field, and to bᵀv.
    columns, biases = [], []
    for j in torch.arange(visible.size, device=machine.b.device).split(
        at_once(machine)
    ):
        one = one_hot(j, visible.size).view(-1, *spare, *visible.shape).double()
        columns.append(machine.coupling.up(one))
        biases.append(visible.dot(machine.b, one))
    W, b = torch.cat(columns), torch.cat(biases)

    def score(x: Tensor) -> Tensor:
        phi = machine.hidden_field(x.double())
        is_on = x.flatten(visible.axes[0]).movedim(-1, 1) == 1
        raised, lowered = (_shifted(machine.hidden, phi, s * W) for s in (1, -1))
        flipped = torch.where(is_on, lowered - b, raised + b)
        kept = machine.hidden.log_normalizer(phi)[:, None]
        return logsigmoid(kept - flipped).sum(1)

    return score


def _shifted(units: Units, fields: Tensor, shifts: Tensor) -> Tensor:
    """log_normalizer(fields[s] + shifts[t]) for every s and t."""
    flat = type(units) is Binary and fields.ndim == 2
    if flat and fast.takes(fields, dtype=torch.float64):
        return fast.softplus_sums(fields, shifts)
    if len(fields) == 1:
        return units.log_normalizer(fields + shifts)[None]
    return torch.stack([units.log_normalizer(fields + x) for x in shifts], 1)


@fast.within_quota()
@torch.no_grad()
def reconstruction_error(model: Model, v: Data) -> Tensor:
    """For each row, the mean squared error after passing means up and down again.

    >>> coins = rl.RBM.from_parameters([[0.0, 0.0]], [0.0, 0.0], [0.0])
    >>> rl.reconstruction_error(coins, [[1, 0]]).tolist()
    [0.25]
    """
    model, v = scored(model, v)
    machine = machine_of(model)
    rows = Rows(v, machine.visible, machine.b, "v")

    def error(machine: Machine, x: Tensor) -> Tensor:
        difference = machine.visible_mean(machine.hidden_mean(x)) - x
        return difference.square().mean(machine.visible.axes)

    return each_row(lambda machine: partial(error, machine), model, rows)

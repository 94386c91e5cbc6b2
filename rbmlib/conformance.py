"""Checks that any model must pass, for one small enough to enumerate.

    from rbmlib.conformance import check_model
    check_model(my_tiny_model)

Each raises AssertionError and says what disagrees. Give the model random parameters
of order 1: with zeros, most mistakes cancel. The reference is always the table of
`energy` over all states, in float64. Gaussian visible units, three at most, are
integrated on a grid.
"""

import copy
import math
from collections.abc import Iterable

import torch
from torch import Tensor

from .annealing import ais_log_z
from .arguments import generator
from .exact import exact_gradient, exact_log_z
from .models.base import Model
from .models.conditional import Given
from .samplers.gibbs import Gibbs, Sampler
from .samplers.tempering import ParallelTempering
from .sampling import draw
from .toys import MAX_CELLS, all_states
from .units import Gaussian, Histogram, Mixed, Units
from .units.bins import at, find

FALSE_ALARM = 1e-5  # how often a statistical check fails on correct code
SAMPLERS = Gibbs(), ParallelTempering([1.0, 0.6, 0.2])


def check_model(
    model: Model, samplers: Iterable[Sampler] | None = None, seed: int = 0
) -> None:
    """Run every check, with Gibbs sampling and tempering unless you name others. For a
    conditional model, pass `model.given(context)` with a few contexts."""
    if isinstance(model, Given) and model.paired:
        samplers = list(samplers or SAMPLERS)
        for r in range(len(model)):
            check_model(model[r], samplers, seed)
        return check_together(model, samplers, seed)
    for check in check_adjoint, check_means, check_free_energy, check_exact_sums:
        check(model)
    for sampler in samplers or SAMPLERS:
        check_sampler(model, sampler, seed=seed)
    check_sampler(model, None, seed=seed)
    check_annealing(model, seed=seed)
    check_gradient(model, seed=seed)


def check_adjoint(model: Model) -> None:
    """h · up(v) = down(h) · v for every pair of states."""
    model, v, h = _enumerated(model)
    machine = model.machine()
    up = machine.hidden.dot(h, machine.coupling.up(v[:, None]))
    down = machine.visible.dot(machine.coupling.down(h), v[:, None])
    _agree(up, down, "The coupling's up and down are not adjoint")


def check_means(model: Model) -> None:
    """Each layer's mean is the gradient of its log_normalizer."""
    model, v, h = _enumerated(model)
    for machine, x in (model.machine(), v), (model.machine().flipped(), h):
        units, field = machine.hidden, machine.hidden_field(x).detach().requires_grad_()
        (slope,) = torch.autograd.grad(units.log_normalizer(field).sum(), field)
        name = type(units).__name__
        _agree(
            units.mean_statistic(field),
            slope,
            f"{name}.mean is not ∇ log_normalizer",
        )


def check_free_energy(model: Model) -> None:
    """Summing out either layer in closed form equals summing it out state by state."""
    model, v, h = _enumerated(model)
    E, machine = _table(model), model.machine()
    _agree(machine.free_energy(v), -(-E).logsumexp(1), "F(v) is not the sum over h")
    other = machine.flipped().free_energy(h)
    _agree(other, -_log_masses(model).logsumexp(0), "F(h) is not the sum over v")


def check_exact_sums(model: Model) -> None:
    """exact_log_z and exact_gradient equal the sums over the whole table."""
    model, v, _ = _enumerated(model)
    log_z = _log_z(model)
    _agree(log_z.new_tensor(exact_log_z(model)), log_z, "exact_log_z is wrong")
    got = _flat(exact_gradient(model, _data(v)).values())
    _agree(got, _table_gradient(model), "exact_gradient is wrong")


def check_sampler(
    model: Model,
    sampler: Sampler | None,
    n: int = 10_000,
    steps: int = 60,
    seed: int = 0,
) -> None:
    """n independent chains pass a chi-square test against the exact p(v). With no
    sampler, the draws are those that `sample` makes by default."""
    _check_draws(model, draw(model, n, steps, sampler=sampler, seed=seed), sampler)


def _check_draws(model: Model, draws: Tensor, sampler: Sampler | None) -> None:
    twin, v, _ = _enumerated(model)
    draws, name = draws.to(v), sampler or "The default sampler"
    draws = _snapped(twin.machine().visible, draws)
    seen, ids = torch.cat([v, draws]).unique(dim=0, return_inverse=True)
    if len(seen) > len(v):
        raise AssertionError(f"{name} drew something that is not a state.")
    counts = ids[len(v) :].bincount(minlength=len(v))[ids[: len(v)]]
    p = chi_square(counts, _log_masses(twin).logsumexp(1).softmax(0).detach())
    if p < FALSE_ALARM:
        raise AssertionError(f"{name} does not follow p(v) (p-value {p:.1e}).")


def check_annealing(model: Model, seed: int = 0) -> None:
    """The error bar of AIS covers the log Z of the table."""
    twin, v, _ = _enumerated(model)
    z = ais_log_z(model, _data(v)[:1], chains=2000, temperatures=100, seed=seed)
    error = z.value - _log_z(twin).item()
    if abs(error) > 4.5 * z.stderr + 1e-4:
        raise AssertionError(f"AIS gives {z}, which is off by {error:.3g}.")


def check_gradient(model: Model, steps: int = 60, seed: int = 0) -> None:
    """The training gradient, with long chains, reaches the enumerated one."""
    twin, v, _ = _enumerated(model)
    model, groups = copy.deepcopy(model).requires_grad_(), 100
    rng = generator(seed, model.machine().b.device)
    estimates = []
    for samples in draw(model, 100 * groups, steps, seed=rng).chunk(groups):
        model.contrast(model.machine(), _data(v).to(samples), samples)
        estimates.append(-_flat(p.grad for p in model.parameters()).to(v))
    stderr = torch.stack(estimates).std(0) / groups**0.5
    error = torch.stack(estimates).mean(0) - _table_gradient(twin, training=True)
    unseen = 10 / (100 * groups)  # the weight of states too rare to have been drawn
    if not (error.abs() <= 5.5 * stderr + unseen).all():
        raise AssertionError(
            f"The training gradient is off by {error.abs().max():.3g}."
        )


def check_together(given: Given, samplers: Iterable[Sampler], seed: int = 0) -> None:
    """Run side by side, the machines of several contexts behave as each does alone."""
    alone = [_enumerated(given[r])[0] for r in range(len(given))]
    twin, (_, v, h) = copy.deepcopy(given).cpu().double(), _enumerated(given[0])
    v = _data(v)
    E = torch.stack([one.energy(v[:, None], h) for one in alone], -1)
    _agree(
        twin.energy(v[:, None, None], h[:, None]), E, "The energies differ in a batch"
    )
    log_z = torch.stack(list(map(_log_z, alone))).detach()
    _agree(log_z.new_tensor(exact_log_z(twin)), log_z, "exact_log_z differs in a batch")
    for sampler in samplers:
        draws = draw(given, 10_000, 60, sampler=sampler, seed=seed)
        for r, one in enumerate(alone):
            _check_draws(one, draws[:, r], sampler)
    z = ais_log_z(given, v, chains=2000, temperatures=100, seed=seed)
    error, stderr = log_z.new_tensor(z.value) - log_z, log_z.new_tensor(z.stderr)
    if (error.abs() > 4.5 * stderr + 1e-4).any():
        raise AssertionError(f"AIS in a batch is off by {error.abs().max():.3g}.")


def chi_square(counts: Tensor, p: Tensor) -> float:
    """The p-value of Pearson's test that `counts` were drawn from `p`. Cells that
    expect fewer than ten draws are pooled."""
    expected, counts = p.double() * counts.sum(), counts.double()
    rare = expected < 10
    squares = ((counts - expected) ** 2 / expected)[~rare].sum()
    cells = (~rare).sum()
    if rare.any():
        pooled = expected[rare].sum()
        squares += (counts[rare].sum() - pooled) ** 2 / pooled.clamp(min=1)
        cells += 1
    return torch.special.gammaincc((cells - 1).clamp(min=1) / 2, squares / 2).item()


def _enumerated(model: Model) -> tuple[Model, Tensor, Tensor]:
    twin = copy.deepcopy(model).cpu().double().requires_grad_()
    machine = twin.machine()
    return twin, _listed(machine.visible, len(h := all_states(machine.hidden)))[0], h


def _listed(units: Units, times: int = 1) -> tuple[Tensor, Tensor]:
    """Every state or point of a grid, and the log of the volume of each."""
    if isinstance(units, Mixed):
        tables, cells = zip(*map(_listed, units.parts), strict=True)
    elif isinstance(units, Gaussian):
        levels = units.levels().detach().flatten(1)
        tables, cells = (
            levels.split(1, 1),
            levels.diff(dim=0)[:1].log().expand_as(levels).unbind(1),
        )
    elif isinstance(units, Histogram):  # a point in each bin stands for all of the bin
        bins = [units.bins.of(slice(j, j + 1)) for j in range(units.size)]
        tables = tuple(x.middle[x.rows > 0][:, None] for x in bins)
        cells = tuple(
            -x.log_density(v, find(x.low, v))[:, 0]
            for x, v in zip(bins, tables, strict=True)
        )
    else:
        tables = (all_states(units).flatten(1),)
        cells = (torch.zeros_like(tables[0][:, 0]),)
    if times * math.prod(map(len, tables)) > MAX_CELLS:
        raise ValueError("That model has over 2^22 states to list. Use fewer units.")
    index = torch.meshgrid([torch.arange(len(x)) for x in tables], indexing="ij")
    columns, logs = (
        [x[i.flatten()] for x, i in zip(each, index, strict=True)]
        for each in (tables, cells)
    )
    return torch.cat(columns, 1).view(-1, *units.shape), torch.stack(logs).sum(0)


def _snapped(units: Units, x: Tensor) -> Tensor:
    """x, with real values moved to the nearest point of their grid."""
    if isinstance(units, Mixed):
        return torch.cat(units.each(_snapped, x), -1)
    if isinstance(units, Histogram):
        return at(units.bins.middle, find(units.bins.low, x))
    if not isinstance(units, Gaussian):
        return x
    levels = units.levels().detach()
    return levels.take_along_dim((x[:, None] - levels).abs().argmin(1), 0)


def _table(model: Model) -> Tensor:
    """E(v, h), with a row for every v and a column for every h."""
    _, v, h = _enumerated(model)
    return model.energy(v[:, None], h)


def _log_masses(model: Model) -> Tensor:
    """The table as log-weights, with each point of a grid standing for its cell."""
    return _listed(model.machine().visible)[1][:, None] - _table(model)


def _log_z(model: Model) -> Tensor:
    return _log_masses(model).logsumexp((0, 1))


def _data(v: Tensor) -> Tensor:
    """Some states to serve as data: the middle ones, since a grid's ends are wild."""
    distance = ((v - v.mean(0)) / (v.std(0) + 1e-30)).flatten(1).norm(dim=1)
    return v[distance.argsort(stable=True)[:20:3]]


def _table_gradient(model: Model, training: bool = False) -> Tensor:
    """By autograd, the gradient of the mean log-likelihood of `_data`, or of whatever
    else the model's `training` climbs."""
    _, v, h = _enumerated(model)

    def log_p(x: Tensor) -> Tensor:
        return (-model.energy(x[:, None], h)).logsumexp(1) - _log_z(model)

    score = model.criterion(log_p, _data(v)) if training else log_p(_data(v))
    parameters = list(model.parameters())
    return _flat(torch.autograd.grad(score.mean(), parameters, materialize_grads=True))


def _flat(tensors: Iterable[Tensor | None]) -> Tensor:
    return torch.cat([x.flatten() for x in tensors if x is not None])


def _agree(got: Tensor, want: Tensor, problem: str) -> None:
    if got.shape != want.shape:
        raise AssertionError(f"{problem}: shapes {got.shape} and {want.shape}.")
    if not torch.allclose(got, want, rtol=1e-9, atol=1e-9):
        raise AssertionError(f"{problem}: off by {(got - want).abs().max():.3g}.")

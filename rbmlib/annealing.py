"""Annealed importance sampling, forwards and in reverse, for any machine."""

import math
from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise, starmap

import torch
from torch import Generator, Tensor

from . import fast
from .arguments import Seed, count, generator
from .couplings import Dense, Remembering
from .data.inputs import Data, Rows, state_rows
from .equilibrium import FEW, MANY, few
from .estimate import Estimate, ReverseEstimate, at_least, partial_log_z
from .estimate import MissedMode as MissedMode  # which the functions here raise
from .exact import free_energies, joined
from .machine import Machine
from .models.base import Model, machine_of, scored
from .regions import by_regions
from .samplers.gibbs import sweeps
from .samplers.jumps import can_jump

SCOUTS = 32  # chains that find the base rates for one context


def anneal(
    machine: Machine, b0: Tensor, betas: Iterable[float], v: Tensor, rng: Generator
) -> tuple[Tensor, Tensor]:
    """Carry chains along `betas`. Return their log weights, and where they end."""
    visible, hidden = machine.visible, machine.hidden
    log_rho = v.new_zeros(v.shape[: visible.axes[0]], dtype=torch.float64)
    for old, new in pairwise(betas):
        # The weight gains p*_new(v) / p*_old(v).
        phi = machine.hidden_field(v)
        log_rho += hidden.log_normalizer(new * phi) - hidden.log_normalizer(old * phi)
        log_rho += (new - old) * visible.dot(machine.b - b0, visible.statistic(v))
        # Then one step of Gibbs sampling, at the new β.
        h = hidden.sample(new * phi, rng)
        v = visible.sample(b0.lerp(machine.visible_field(h), new), rng)
    return log_rho, v


def schedule(temperatures: int) -> list[float]:
    """βs from 0 to 1, crowded towards 1, where chains move least."""
    L = count(temperatures, "temperatures", least=2) - 1
    return [1 - (1 - t / L) ** 2 for t in range(L + 1)]


def base_model(
    machine: Machine, rows: Rows, rng: Generator | None = None
) -> tuple[Tensor, Tensor]:
    """The visible bias b0 and the log Z of the machine at β = 0, whose units are
    independent and have the rates of these rows. With a generator, the rates are those
    of short chains from the rows, and so suit each example's own machine."""
    mean, n = rows.mean, len(rows)
    if rng is not None:
        index = torch.randint(n, (SCOUTS,), generator=rng, device=rng.device)
        v = rows[index].view(SCOUTS, *[1] * len(machine.examples), *mean.shape)
        v = machine.visible.round(v.expand(-1, *machine.examples, *mean.shape), rng)
        _, h = sweeps(machine, v, 20, rng)
        mean, n = machine.visible_mean(h).mean(0), 10 * SCOUTS
    b0 = machine.visible.field(mean, n)
    b0 = b0.expand(*machine.examples, *machine.visible.shape)
    no_field = b0.new_zeros(machine.hidden.shape, dtype=torch.float64)
    log_z0 = machine.visible.log_normalizer(b0.double())
    return b0, log_z0 + machine.hidden.log_normalizer(no_field)


def from_base(
    machine: Machine,
    rows: Rows | Tensor,
    chains: int,
    betas: list[float],
    rng: Generator,
    scouted: bool = False,
) -> tuple[Tensor, Tensor]:
    """Anneal from the base rates of some rows. Return log weights whose mean is Z, and
    where the chains end."""
    if isinstance(rows, Tensor):
        rows = Rows(rows, machine.visible, machine.b, "rows")
    b0, log_z0 = base_model(machine, rows, rng if scouted else None)
    v = machine.visible.sample(b0.expand(chains, *b0.shape), rng)
    log_rho, v = _anneal(machine, b0, betas, v, rng)
    return log_z0 + log_rho, v


def average(log_rho: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The log of the mean weight, its standard error, and the effective sample size."""
    S = len(log_rho)
    ess = 1 / log_rho.softmax(0).square().sum(0)
    stderr = ((S / ess - 1).clamp(min=0) / (S - 1)).sqrt()
    return log_rho.logsumexp(0) - math.log(S), stderr, ess


@fast.within_quota()
@torch.no_grad()
def ais_log_z(
    model: Model,
    data: Data,
    chains: int | None = None,
    temperatures: int | None = None,
    *,
    anchored: bool = True,
    seed: Seed = None,
) -> Estimate:
    """Estimate log Z by annealing from the base rates of `data` to the model.

    By default 100 chains pass through 10,000 temperatures, or where each row has its
    own machine, 24 through 1,000. Annealing can miss a narrow mode, so the modes around
    the rows, and any others that a search finds, are weighed directly; `anchored=False`
    gives plain AIS. The estimate errs low more often than high. One that is provably
    too low, given the rows of `data`, raises `MissedMode`.

    >>> z = rl.ais_log_z(model := rl.RBM(9, 4), bars, temperatures=100, seed=0)
    >>> abs(z.value - rl.exact_log_z(model)) < 0.01
    True
    """
    model, data = scored(model, data)
    machine = machine_of(model)
    rows = Rows(data, machine.visible, machine.b, "data")
    chains = (24 if model.paired else 100) if chains is None else chains
    chains, betas = count(chains, "chains", least=2), _schedule(model, temperatures)
    rng = generator(seed, machine.b.device)

    anchored = anchored and can_jump(machine)

    def log_weights(part: slice, machine: Machine) -> Tensor:
        def run(base: Tensor | None) -> tuple[Tensor, Tensor]:
            rates = rows if base is None else base
            return from_base(machine, rates, chains, betas, rng, scouted=model.paired)

        if not anchored:
            return run(None)[0]
        hints, tries = _hints(model, machine, rows, part, rng), 1 + len(betas) // 40
        return by_regions(machine, run, hints, tries, rng)

    log_w = joined(model, starmap(log_weights, model.machines(chains)), lead=1)
    log_z, stderr, ess = average(log_w)
    if anchored and not model.paired:
        # One time in twenty, all the chains miss a share 3 / chains of Z.
        stderr = stderr.hypot(stderr.new_tensor(1.5 / chains))
    log_z = at_least(partial_log_z(model, rows), log_z, stderr, model.paired)
    numbers = log_z.tolist(), stderr.tolist(), ess.tolist()
    return Estimate(*numbers, log_w, machine.visible.shape)


@fast.within_quota()
@torch.no_grad()
def raise_log_likelihood(
    model: Model,
    data: Data,
    chains: int = 10,
    temperatures: int | None = None,
    *,
    rows: int | None = None,
    base: Data = None,
    seed: Seed = None,
) -> ReverseEstimate:
    """Estimate the mean log-likelihood of `data` by reverse annealing (RAISE).

    `chains` chains start at each of `rows` random rows (100 by default), and melt to
    the base rates of `base`, by default `data`. The other rows count through their free
    energies. Where each row has its own machine, all are annealed. The estimate errs
    low more often than high, so it opposes that of AIS.

    >>> cautious = rl.raise_log_likelihood(rl.RBM(9, 4), bars, 10, 100, seed=0)
    >>> round(cautious.value, 1)  # nine nearly fair coins
    -6.2
    """
    base = base if base is None else scored(model, base)[1]
    model, data = scored(model, data)
    machine = machine_of(model)
    test = state_rows(data, machine.visible, machine.b, "data")
    rates = test if base is None else Rows(base, machine.visible, machine.b, "base")
    chains, betas = count(chains, "chains"), _schedule(model, temperatures)
    rng = generator(seed, machine.b.device)
    F = free_energies(model, test)
    if model.paired:
        if rows is not None:
            raise ValueError("No two of these rows share a Z. Leave out rows.")
        return _raise_each(model, test, F, rates, chains, betas, rng)

    rows = count(100 if rows is None else rows, "rows", least=2)
    chosen = test.choose(rows, rng)
    b0, log_z0 = base_model(machine, rates)
    v = model.spread(test[chosen])
    log_rho, _ = _anneal(machine, b0, betas[::-1], v.expand(chains, *v.shape), rng)
    log_mean, _, ess = average(log_rho)
    implied = log_z0 - log_mean  # the log Z that each row implies
    stderr = implied.std(0) / math.sqrt(rows)
    log_z = at_least(partial_log_z(model, test, F), implied.mean(0), stderr)
    value = -F.mean(0) - log_z
    numbers = value.tolist(), stderr.tolist(), ess.mean(0).tolist()
    shape, log_p = machine.visible.shape, -F[chosen] - implied
    return ReverseEstimate(*numbers, log_rho - log_z0, shape, chosen, log_p)


def _raise_each(
    model: Model,
    test: Rows,
    F: Tensor,
    rates: Rows,
    chains: int,
    betas: list[float],
    rng: Generator,
) -> ReverseEstimate:
    """RAISE, where each row melts in a machine of its own."""

    def log_weights(part: slice, machine: Machine) -> Tensor:
        b0, log_z0 = base_model(machine, rates, rng)
        v = test[part].view_as(b0).expand(chains, *b0.shape)
        return _anneal(machine, b0, betas[::-1], v, rng)[0] - log_z0

    log_w = joined(model, starmap(log_weights, model.machines(chains)), lead=1)
    log_mean, stderr, ess = average(log_w)
    log_p = log_mean - F
    numbers = log_p.mean().item(), stderr.norm().item() / len(F), ess.mean().item()
    rows = torch.arange(len(F), device=F.device)
    return ReverseEstimate(*numbers, log_w, test.units.shape, rows, log_p)


def _hints(
    model: Model, machine: Machine, rows: Rows, part: slice, rng: Generator
) -> Tensor:
    """Hidden means in the modes that the rows and the model's own anchors lie in."""
    spare, n = [1] * len(machine.examples), FEW // 2 if model.paired else MANY // 2
    v = rows[rows.choose(min(n, len(rows)), rng)]
    v = v.view(len(v), *spare, -1).expand(-1, *machine.examples, -1)
    if model.paired and len(rows) == len(model):  # type: ignore[arg-type]
        v = torch.cat([v, rows[part].view_as(v[:1])])
    h = machine.hidden_mean(v)
    if (kept := few(model.anchors, h, n // 4)) is None:
        return h
    return torch.cat([h, kept.view(len(kept), *spare, -1).expand(-1, *h.shape[1:])])


def _schedule(model: Model, temperatures: int | None) -> list[float]:
    default = 1000 if model.paired else 10_000
    return schedule(default if temperatures is None else temperatures)


def _anneal(
    machine: Machine, b0: Tensor, betas: list[float], v: Tensor, rng: Generator
) -> tuple[Tensor, Tensor]:
    """`anneal`, arranged so that the fast kernels can skip unchanged units."""
    dense = machine.coupling
    if type(dense) is Dense and dense.W.numel() > 2**16 and fast.takes(dense.W):
        machine = replace(machine, coupling=Remembering(dense))
    return anneal(machine, b0, betas, v, rng)

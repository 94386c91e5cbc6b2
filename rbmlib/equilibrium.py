"""How a machine is sampled when the user names no sampler: exactly if that is cheap,
and otherwise by chains that jump between all the modes that can be found."""

import math
from collections.abc import Iterator

import torch
from torch import Generator, Tensor

from .exact import exact_draws, terms
from .machine import Machine
from .models.base import Model
from .samplers.gibbs import Chains, Gibbs
from .samplers.jumps import Jumping, Jumps, can_jump
from .samplers.modes import Proposal, diverse, log_masses, mean_field, search, weighed

MANY, FEW = 1024, 32  # scouts for one machine, and the least for each of many
JUMPS, TRIES = 8, 16  # for each draw, and the states that each jump offers
STAY = 100  # steps between the jumps of chains that the user has started
EXACT = 2**26  # terms of an exact sum that take no longer than a search


def draws(
    machine: Machine,
    v: Tensor,
    steps: int,
    hints: Tensor | None,
    rng: Generator,
    brief: bool = False,
) -> Tensor:
    """A draw in the place of each of the random states v. `brief` is for a machine
    that is one of many, and so has only its share of the time."""
    if not steps or not can_jump(machine):
        return Gibbs().run(machine, v, steps, rng)
    work = steps * v[..., 0].numel() * machine.visible.work * machine.hidden.size
    if terms(machine) <= (EXACT >> 8 if brief else max(EXACT, work // 16)):
        return exact_draws(machine, len(v), rng)
    n = min(steps, JUMPS // 4 if brief else JUMPS)
    chains = _started(machine, len(v), hints, rng, brief)
    return _run(machine, chains, n, steps // n, steps % n, rng)


def onwards(
    machine: Machine, v: Tensor, steps: int, hints: Tensor | None, rng: Generator
) -> Tensor:
    """Where chains from v end."""
    if steps < STAY or not can_jump(machine):
        return Gibbs().run(machine, v, steps, rng)
    chains = Jumping(v, q=proposal(machine, hints, rng))
    return _run(machine, chains, steps // STAY, STAY, steps % STAY, rng)


def walk(
    machine: Machine, v: Tensor, steps: int, hints: Tensor | None, rng: Generator
) -> Iterator[Chains]:
    """Chains in the place of the random states v, at the start and after each step.
    They jump at every step, so that an average over them weighs the modes well."""
    if not can_jump(machine):
        yield from Gibbs().walk(machine, v, steps, rng)
        return
    sampler, chains = Jumps(Gibbs(), tries=2), _started(machine, len(v), hints, rng)
    yield chains
    for _ in range(steps):
        yield (chains := sampler.step(machine, chains, rng))


def proposal(machine: Machine, hints: Tensor | None, rng: Generator) -> Proposal:
    return weighed(machine, found(machine, hints, rng), rng)


def landmarks(model: Model, rng: Generator) -> Tensor | None:
    """A few hidden states that mark a model's main modes, as hints for the many
    machines that clamping or a context makes of it."""
    if model.paired or (machine := model.machine()).examples or not can_jump(machine):
        return few(model.anchors, next(model.parameters()))
    fields = mean_field(machine, found(machine, model.anchors, rng))
    log_mass = log_masses(machine, Proposal.even(machine.hidden, fields), rng)
    # What is known may favour a light mode, so mass counts for less than distance.
    h = machine.hidden.mean(fields)
    return h[diverse(h, FEW, (log_mass / 8).softmax(0))]


def few(hints: Tensor | None, like: Tensor, n: int = FEW) -> Tensor | None:
    """n hints that differ most, in the dtype and on the device of `like`."""
    return None if hints is None else hints[diverse(hints, n)].to(like)


def found(
    machine: Machine, hints: Tensor | None, rng: Generator, brief: bool = False
) -> Tensor:
    n = FEW if brief else max(FEW, MANY // math.prod(machine.examples))
    if hints is not None and len(hints) > n:
        hints = few(hints, machine.c, n)
    return search(machine, n, hints, rng)


def _started(
    machine: Machine, n: int, hints: Tensor | None, rng: Generator, brief: bool = False
) -> Jumping:
    """n chains at anchors, from which they can always jump away. Should jumps fail,
    they stay near there, so the anchors are taken evenly, and hints before scouts."""
    h = found(machine, hints, rng, brief)
    starts = len(h)
    if hints is not None and len(hints) > FEW and not machine.examples:
        starts = min(len(hints), starts)
    k = torch.randperm(starts, generator=rng, device=rng.device)
    v = machine.sample_visible(h[k.repeat(math.ceil(n / len(k)))[:n]], rng)
    return Jumping(v, q=weighed(machine, h, rng))


def _run(
    machine: Machine, chains: Jumping, jumps: int, k: int, rest: int, rng: Generator
) -> Tensor:
    sampler = Jumps(Gibbs(k), TRIES)
    for _ in range(jumps):
        chains = sampler.step(machine, chains, rng)
    return Gibbs().run(machine, chains.v, rest, rng)

"""Gaps in the data. Hold what is known, and a machine can draw the rest."""

import math
from itertools import islice
from typing import Any

import torch
from torch import Generator, Tensor

from . import equilibrium, fast
from .arguments import Seed, count, generator
from .data.inputs import Data, Rows, as_array, as_tensor, is_table
from .exact import at_once
from .guessing import from_known_alone
from .machine import Machine
from .models.base import Model, machine_of, scored
from .samplers import Gibbs, Sampler
from .samplers.jumps import jump
from .samplers.modes import Proposal
from .sampling import checked_mask, emptied, first_states, named_sampler

FILL = Gibbs(10)  # how `fit` draws the gaps of each batch, by default
TRIES = 4  # in the jump that follows


def filled(
    machine: Machine,
    v: Tensor,
    start: Tensor,
    sampler: Sampler,
    rng: Generator,
    modes: Tensor | None = None,
) -> Tensor:
    """v with its NaNs drawn given the rest, by one step of a chain that begins with
    `start` in their place. Averaged over such draws, the gradient for a whole row is
    the gradient of the likelihood of its known entries. `modes` are visible states: the
    chain then ends with a jump between them, in case what is known suits several."""
    known = ~v.isnan()
    v = v.where(known, start)
    with torch.no_grad():
        given = machine.clamped(v, known)
        v = sampler.run(given, v, 1, rng)
        if modes is None:
            return v
        q = Proposal.even(machine.hidden, machine.hidden_field(modes))
        h, _ = jump(given, q, given.sample_hidden(v, rng), TRIES, rng)
        return given.sample_visible(h, rng)


@fast.within_quota()
@torch.no_grad()
def impute(
    model: Model,
    data: Data,
    known: Data = None,
    *,
    draw: bool = False,
    chains: int = 4,
    steps: int = 200,
    sampler: Sampler | None = None,
    seed: Seed = None,
) -> Any:
    """A copy of the data with its gaps filled: wherever it holds NaN or is masked, or
    the mask `known` is false.

    Each gap gets its mean given the row's known entries, which for a bit is a
    probability. That is averaged over the second half of `steps` steps of `chains`
    chains, which jump between modes unless you name a `sampler`.

    With `draw`, each row gets one random completion instead. A `TableRBM` takes
    and returns a table, in which the mean of a category is its most probable value.

    >>> twins = rl.RBM.from_parameters([[20.0, 20.0]], [-10, -10], [-20])
    >>> rl.impute(twins, [[1, float("nan")]], seed=0).round().tolist()
    [[1.0, 1.0]]
    """
    if known is not None and is_table(data):
        data, known = emptied(data, known, "data"), None
    given, v = scored(model, data)
    if given.paired and not model.paired:
        raise TypeError("To fill the gaps of a sequence, call model.fill(frames).")
    machine = machine_of(given)
    if machine.examples and not given.paired:
        raise ValueError("impute takes one model at a time. Pass model[i].")
    if known is not None:
        v = as_tensor(as_array(v, "data"), machine.b.dtype, machine.b.device)
        v = v.where(checked_mask(known, v, "data"), torch.nan)
    rows = Rows(v, machine.visible, machine.b, "data", missing=True)
    sampler, rng = named_sampler(model, sampler), generator(seed, rows.device)
    chains, steps = 1 if draw else count(chains, "chains"), count(steps, "steps")
    resting = None if sampler else model.resting
    hints = (
        None if sampler or resting is not None else equilibrium.landmarks(given, rng)
    )
    options = sampler, hints, chains, steps, draw, rng
    out = given.spread(rows[:]).clone()
    if given.paired:
        for part, machine in given.machines(chains):
            v = out[part].view(*machine.examples, *machine.visible.shape)
            v.copy_(imputed(machine, v, *options))
    elif resting is not None:
        for v in out.split(at_once(machine)):
            v.copy_(from_known_alone(machine, v, resting.to(v), draw, rng))
    else:
        gapped = out.isnan().flatten(1).any(1).nonzero()[:, 0]
        for index in gapped.split(1 + at_once(machine) // chains) if rows.gaps else ():
            out[index] = imputed(machine, out[index], *options)
    return model.decode(out, data)


def imputed(
    machine: Machine,
    v: Tensor,
    sampler: Sampler | None,
    hints: Tensor | None,
    chains: int,
    steps: int,
    draw: bool,
    rng: Generator,
) -> Tensor:
    """`impute`, for one batch that has been checked."""
    known, many = ~v.isnan(), v.expand(chains, *v.shape)
    n = many.numel() // (math.prod(machine.examples) * machine.visible.size)
    start = many.where(known, first_states(machine, n, rng).view_as(many))
    machine = machine.clamped_each(start[0], known)
    if draw and sampler is None:
        return equilibrium.draws(machine, start, steps, hints, rng)[0]
    if sampler is None:
        walk = equilibrium.walk(machine, start, steps, hints, rng)
    elif draw:
        return sampler.run(machine, start, steps, rng)[0]
    else:
        walk = sampler.walk(machine, start, steps, rng)
    total, later = torch.zeros_like(v), range((steps + 1) // 2, steps + 1)
    for state in islice(walk, later.start, None):
        total += machine.visible_mean(machine.sample_hidden(state.v, rng)).mean(0)
    return v.where(known, total / len(later))

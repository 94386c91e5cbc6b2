"""Drawing from a model with any sampler."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Generator, Tensor

from . import equilibrium, fast
from .arguments import Seed, count, generator
from .data.inputs import (
    Data,
    as_array,
    as_tensor,
    broadcasts,
    check_shape,
    is_table,
    layer_values,
)
from .machine import Machine
from .models.base import Model, machine_of, sized
from .samplers.gibbs import Chains, Gibbs, Sampler


def sample(
    model: Model,
    n: int,
    steps: int = 1000,
    *,
    sampler: Sampler | None = None,
    init: Data = None,
    known: Data = None,
    seed: Seed = None,
) -> Any:
    """n independent draws from the model.

    By default they are exact if one layer is small. Otherwise they are the ends of n
    chains, which take `steps` Gibbs steps and now and then jump between modes. Name a
    `sampler` to get that many of its steps, and nothing else.

    `init` is one starting state for all chains, or one for each; they then jump only
    after every 100 steps. Where the mask `known` is true, the chains are held at
    `init`, and so sample the rest given those values; elsewhere `init` is then ignored.
    A seed is a whole number or a `torch.Generator`. The result is a tensor, or for a
    `TableRBM` a table.

    >>> rl.sample(rl.RBM(9, 4), 5, steps=10, seed=0).shape
    torch.Size([5, 9])
    """
    v = draw(model, n, steps, sampler, init, known, seed)
    return model.decode(v)


@fast.within_quota()
@torch.no_grad()
def draw(
    model: Model,
    n: int,
    steps: int,
    sampler: Sampler | None = None,
    init: Data = None,
    known: Data = None,
    seed: Seed = None,
) -> Tensor:
    """`sample`, always as a tensor."""
    sampler, machine, v, steps, rng = _prepare(
        model, n, steps, sampler, init, known, seed
    )
    if sampler is not None:
        return sampler.run(machine, v, steps, rng).clone()
    if known is not None:
        hints = equilibrium.landmarks(model, rng)
        many = v.view(-1, *machine.examples, *machine.visible.shape)
        return equilibrium.draws(machine, many, steps, hints, rng).view_as(v)
    if init is not None:
        return equilibrium.onwards(machine, v, steps, model.anchors, rng).clone()
    return equilibrium.draws(machine, v, steps, model.anchors, rng)


def trajectory(
    model: Model,
    n: int,
    steps: int = 1000,
    *,
    sampler: Sampler | None = None,
    init: Data = None,
    known: Data = None,
    seed: Seed = None,
) -> Iterator[Chains]:
    """Yield n chains at the start and after every step of a sampler, by default
    `Gibbs()`. The other arguments are as for `sample`.

    A sampler that tunes itself does so for the first half of the steps only, so the
    second half is a Markov chain with fixed rules.

    >>> [tuple(chains.v.shape) for chains in rl.trajectory(rl.RBM(9, 4), 5, 2)]
    [(5, 9), (5, 9), (5, 9)]
    """
    sampler, *run = _prepare(model, n, steps, sampler, init, known, seed)
    return torch.no_grad()((sampler or Gibbs()).walk)(*run)


@torch.no_grad()
def _prepare(
    model: Model,
    n: int,
    steps: int,
    sampler: Sampler | None,
    init: Data,
    known: Data,
    seed: Seed,
) -> tuple[Any, ...]:
    """Any sampler that the user or the model names, and the arguments of its walk."""
    model = sized(model, init)
    if (
        is_table(init)
        and known is not None
        and (is_table(known) or np.shape(known)[-1:] == init.shape[1:])
    ):
        init = model.encode(emptied(init, known, "init"))
        known = ~np.isnan(as_array(init, "init"))
    machine, init = machine_of(model), None if init is None else model.encode(init)
    n, steps = count(n, "n"), count(steps, "steps", least=0)
    sampler = named_sampler(model, sampler)
    rng = generator(seed, machine.b.device)
    if known is not None:
        init, known = clamping(machine, init, known, rng)
        v = _start(model, machine, n, init, rng)
        values, known = v, model.spread(known).expand_as(v)
        if (known == known[:1]).all() and (v == v[:1])[known].all():
            values, known = v[0], known[0]  # so that the chains can share their work
        return sampler, machine.clamped_each(values, known), v, steps, rng
    return sampler, machine, _start(model, machine, n, init, rng), steps, rng


def first_states(machine: Machine, n: int, rng: Generator) -> Tensor:
    """Where n chains start by default: at pictures of random hidden states."""
    no_field = machine.c.new_zeros(n, *machine.examples, *machine.hidden.shape)
    return machine.sample_visible(machine.hidden.sample(no_field, rng), rng)


def _start(
    model: Model, machine: Machine, n: int, init: Data, rng: Generator
) -> Tensor:
    if init is None:
        return first_states(machine, n, rng)
    shape = (n, *machine.examples, *machine.visible.shape)
    v = model.spread(layer_values(init, machine.visible, machine.b, "init").detach())
    if v.shape not in (shape, shape[1:], (1, *shape[1:])):
        raise ValueError(
            f"init has shape {tuple(v.shape)}. Give one row, or one for each of the "
            f"n = {n} chains."
        )
    return machine.visible.round(v.expand(shape).contiguous(), rng)


def clamping(
    machine: Machine, v: Data, known: Data, rng: Generator, name: str = "init"
) -> tuple[Tensor, Tensor]:
    """v with its unknown entries drawn from the visible biases, and the mask."""
    if v is None:
        raise ValueError("known needs the values to hold. Pass them as init.")
    array, like = as_array(v, name), machine.b
    check_shape(array, machine.visible, name)
    v = as_tensor(array, like.dtype, like.device).detach()
    mask = checked_mask(known, v, name)
    machine.visible.check_mask(mask)
    bias = like.mean(0) if machine.examples else like
    return v.where(mask, machine.visible.sample(bias.expand_as(v), rng)), mask


def emptied(table: Any, known: Data, name: str) -> Any:
    """A table without the cells that are not known. A mask's labels are matched."""
    if hasattr(known, "iloc"):
        if set(known.keys()) != set(table.columns):
            raise ValueError(f"known must name the columns {list(table.columns)}.")
        known = known[table.columns]
    return table.where(checked_mask(known, torch.empty(table.shape), name).numpy())


def checked_mask(known: Data, v: Tensor, name: str) -> Tensor:
    mask = as_tensor(as_array(known, "known"), v.dtype, v.device)
    if not broadcasts(mask.shape, v.shape):
        raise ValueError(
            f"known must be true or false for each entry of {name}, whose shape is "
            f"{tuple(v.shape)}. Its own is {tuple(mask.shape)}."
        )
    if ((mask != 0) & (mask != 1)).any():
        raise ValueError("known must be true or false, with nothing between.")
    return mask.bool().expand_as(v)


def named_sampler(model: Model, sampler: object) -> Sampler | None:
    return model.sampler() if sampler is None else check_sampler(sampler, "sampler")


def check_sampler(sampler: object, name: str) -> Sampler:
    if not isinstance(sampler, Sampler):
        raise TypeError(
            f"{name} must be an object such as rl.PCD(k=1), rl.Gibbs() or "
            f"rl.ParallelTempering(10), not {sampler!r}."
        )
    return sampler

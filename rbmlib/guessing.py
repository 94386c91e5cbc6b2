"""Quick guesses at some entries of a row from the others, with no chains."""

import torch
from torch import Generator, Tensor

from .arguments import generator
from .machine import Machine
from .models.base import Model
from .units import Clamped

FOLDS = 6  # parts of a row that are hidden in turn, to be guessed from the rest


def from_known_alone(
    machine: Machine, v: Tensor, resting: Tensor, draw: bool, rng: Generator
) -> Tensor:
    """`impute`, for a model that was trained to leave unknown units out."""
    field = machine.field_of(_centred(machine, v, resting))
    if draw:
        guess = machine.sample_visible(machine.hidden.sample(field, rng), rng)
    else:
        guess = machine.visible_mean(machine.hidden.mean(field))
    return v.where(~v.isnan(), guess)


def guessed_fields(model: Model, machine: Machine, v: Tensor, mean: Tensor) -> Tensor:
    """The visible fields that the known entries of v lead to, by passing means up and
    down. The gaps start at `mean`, and stay there if the model leaves them out."""
    known = ~v.isnan()
    z = start = _centred(machine, v, mean)
    for _ in range(3 if model.resting is None else 1):
        fields = machine.visible_field(machine.hidden.mean(machine.field_of(z)))
        z = start.where(known, machine.visible.mean_statistic(fields))
    return fields


def _centred(machine: Machine, v: Tensor, mean: Tensor) -> Tensor:
    """The statistic of v, with that of the data's `mean` in its gaps."""
    units, known = machine.visible, ~v.isnan()
    return units.statistic(v.where(known, mean)).where(known, units.centre(mean))


def completed(model: Model, machine: Machine, v: Tensor, mean: Tensor) -> Tensor:
    """v with a quick guess in each gap."""
    guess = machine.visible.mean(guessed_fields(model, machine, v, mean))
    return v.where(~v.isnan(), guess)


def left_out_fields(model: Model, machine: Machine, v: Tensor, mean: Tensor) -> Tensor:
    """The field that each entry of v gets while it is hidden, with a few others."""
    rng, fields = generator(0, v.device), torch.zeros_like(v)
    fold = torch.randint(FOLDS, v.shape, generator=rng, device=v.device)
    for hidden in (machine.visible.whole(fold == k) for k in range(FOLDS)):
        rest = v.where(~hidden, torch.nan)
        fields = guessed_fields(model, machine, rest, mean).where(hidden, fields)
    return fields


def held_out_log_p(model: Model, machine: Machine, v: Tensor, mean: Tensor) -> Tensor:
    """For each row, the log-probability of each known entry given the rest, summed: a
    rough pseudo-likelihood, for any kind of unit."""
    units, known = machine.visible, ~v.isnan()
    fields, v = left_out_fields(model, machine, v, mean), v.where(known, mean)
    held = Clamped(units, v, known).log_normalizer(fields) + units.log_chance(v, known)
    return held - units.log_normalizer(fields)


def imputation_r2(mean: Tensor, model: Model, v: Tensor) -> Tensor:
    """Guess each known entry of v from the others. Return the share of their squared
    distance from `mean` that the model explains."""
    machine, v = model.machine(), model.spread(v)
    units, known, axes = machine.visible, ~v.isnan(), (0, *machine.visible.axes)
    guess = units.mean_statistic(left_out_fields(model, machine, v, mean))
    z = units.statistic(v.where(known, mean))
    ours, base = ((x - z).square() * known for x in (guess, units.centre(mean)))
    farthest = base.flatten().topk(1 + int(known.sum()) // 100).values
    far = farthest[-1].clamp(min=1)
    weights = (far / base).clamp(max=1)  # so that a stray entry cannot swamp the rest
    errors = [(weights * x).sum(axes) for x in (ours, base)]
    if model.paired:
        errors = [x.sum() for x in errors]
    return (1 - errors[0] / errors[1])[None]

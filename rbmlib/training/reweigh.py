"""Giving the modes their shares after training, where the chains could not.

The modes themselves may be sound, while their shares are far off: at a constant rate
each update moves the odds by several nats, and between broad basins few jumps succeed.
A shift δ of the hidden biases multiplies p*(h) by exp(δᵀh), which sets the shares right
and leaves the shapes alone.
"""

from typing import Any

import torch
from torch import Generator, Tensor
from torch.nn.functional import one_hot

from ..annealing import average, from_base, schedule
from ..equilibrium import FEW
from ..machine import Machine
from ..regions import each_basin
from ..samplers.basins import find_basins
from ..samplers.gibbs import sweeps
from ..samplers.modes import SETTLE, Proposal, log_weight, mean_field, scout
from ..units import Binary

ANCHORS, DRAWS = 256, 8  # at rows of the data, and the draws from each
ASTRAY = 4  # nats by which a chain's weight may rise, while q still does it justice
SLIGHT = 0.02  # a gain, in nats, that could be the noise of the sample
ROUNDS = 3  # since each shift moves the modes a little


@torch.no_grad()
def reweigh(machine: Machine, v: Tensor, rng: Generator) -> None:
    """Shift c to make the rows v most likely, if their modes can be weighed."""
    for _ in range(ROUNDS):
        h = torch.cat([machine.hidden_mean(v[:ANCHORS]), scout(machine, 2 * FEW, rng)])
        q = Proposal.even(machine.hidden, mean_field(machine, h))
        if not _covers(machine, q, rng):
            return
        h = machine.hidden.sample(q.fields.repeat(DRAWS, 1), rng)
        shift, gain = _best_shift(
            machine.hidden_mean(v),
            machine.hidden_field(machine.sample_visible(h, rng)),
            log_weight(machine, q, h),
        )
        if gain < SLIGHT:
            return
        machine.c.add_(shift)


@torch.no_grad()
def reweigh_basins(machine: Machine, v: Tensor, rng: Generator) -> None:
    """Shift c to give each basin, as annealing weighs it, its share of the rows v."""
    basins, ends = find_basins(machine, v[:ANCHORS], rng)
    members = one_hot(basins(v), len(basins)).to(v)
    if len(basins) == 1 or not members.any(0).all():
        return

    def anneal(rows: Any) -> tuple[Tensor, Tensor]:
        return from_base(machine, v if rows is None else rows, 64, schedule(3000), rng)

    log_mass, stderr, _ = average(
        torch.stack([w for w, _ in each_basin(basins, ends, anneal)], 1)
    )
    if not (stderr < 0.7).all():
        return
    wanted = members.mean(0).log() - log_mass.log_softmax(0).to(v)
    # The shift that does so, with least change to the units that vary within a basin.
    h = machine.hidden_mean(v)
    rates = members.T @ h / members.sum(0)[:, None]
    differences, softness = rates[1:] - rates[0], (rates * (1 - rates)).mean(0) + 1e-3
    moves = differences / softness
    ridge = torch.eye(len(moves)).to(v)
    machine.c.add_(
        torch.linalg.solve(moves @ differences.T + ridge, wanted[1:] - wanted[0])
        @ moves
    )


def _covers(machine: Machine, q: Proposal, rng: Generator) -> bool:
    """Whether chains that start at draws from q stay where q has its mass."""
    h = machine.hidden.sample(q.fields[:64], rng)
    later = sweeps(machine, machine.sample_visible(h, rng), SETTLE, rng)[1]
    rise = log_weight(machine, q, later) - log_weight(machine, q, h)
    return bool(rise.median() < ASTRAY)


@torch.enable_grad()
def _best_shift(rates: Tensor, fields: Tensor, log_w: Tensor) -> tuple[Tensor, float]:
    """The shift, and what it gains, given the data's hidden means and the hidden fields
    of a weighted sample. Units that vary within a mode are held back: they would move
    the mode away from the sample."""
    hidden, target = Binary(rates.shape[1]), rates.mean(0)
    scale = (1 + 100 * (rates * (1 - rates)).mean(0)).rsqrt()
    log_w = log_w.log_softmax(0) - hidden.log_normalizer(fields)
    x = torch.zeros_like(target, requires_grad=True)

    def loss() -> Tensor:
        x.grad, shift = None, scale * x
        log_z = (log_w + hidden.log_normalizer(fields + shift)).logsumexp(0)
        (total := log_z - target @ shift + 1e-4 * x @ x).backward()
        return total

    torch.optim.LBFGS([x], max_iter=30, line_search_fn="strong_wolfe").step(loss)
    return (scale * x).detach(), -loss().item()

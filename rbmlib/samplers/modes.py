"""Where a machine's modes lie, as a distribution that is easy to draw from."""

import math
from dataclasses import dataclass

import torch
from torch import Generator, Tensor

from ..machine import Machine
from ..units import Units
from ..units.base import log_sum_exp
from .gibbs import sweeps

SETTLE = 10  # Gibbs sweeps that take a random state down into a mode
PASSES = 2  # mean-field passes that take a state in a mode towards its centre
DRAWS = 4  # from each anchor, to find the mass around it
WIDEST = 2**18  # pairs of a state and an anchor that are compared at once


@dataclass(frozen=True)
class Proposal:
    """q(h) = Σ_k π_k q_k(h). In each q_k the hidden units are independent, with the
    fields of one anchor: a point near the centre of a mode."""

    units: Units
    fields: Tensor  # (anchors, *examples, units)
    log_pi: Tensor  # (anchors, *examples)

    @classmethod
    def even(cls, units: Units, fields: Tensor) -> "Proposal":
        log_pi = fields.new_full(fields.shape[:-1], -math.log(len(fields)))
        return cls(units, fields, log_pi)

    def sample(self, n: int, rng: Generator) -> Tensor:
        """n hidden states for each example."""
        k = choose(self.log_pi, n, rng)[..., None]
        return self.units.sample(self.fields.take_along_dim(k, 0), rng)

    def log_density(self, h: Tensor) -> Tensor:
        """log q(h), for h of shape (..., *examples, units)."""
        K, n = len(self.fields), self.units.size
        fields = self.fields.reshape(K, -1, n).permute(1, 2, 0)
        offsets = (self.log_pi - self.units.log_normalizer(self.fields)).view(K, -1).T
        states = self.units.statistic(h).reshape(-1, len(fields), n).transpose(0, 1)
        log_q = [
            log_sum_exp(offsets[:, None].baddbmm(some, fields))
            for some in states.split(1 + WIDEST // offsets.numel(), 1)
        ]
        return torch.cat(log_q, 1).T.reshape(h.shape[:-1]) + self.units.log_base(h)


def choose(log_p: Tensor, n: int, rng: Generator) -> Tensor:
    """n positions along the first axis, in proportion to exp(log_p)."""
    ends = log_p.softmax(0).cumsum(0).movedim(0, -1).contiguous()
    u = ends.new_empty(*ends.shape[:-1], n).uniform_(generator=rng)
    return (
        torch.searchsorted(ends, u * ends[..., -1:])
        .clamp(max=len(log_p) - 1)
        .movedim(-1, 0)
    )


def log_weight(machine: Machine, q: Proposal, h: Tensor) -> Tensor:
    """log p*(h) / q(h), where p*(h) is the sum of exp(−E(v, h)) over v."""
    return -machine.flipped().free_energy(h) - q.log_density(h)


def mean_field(machine: Machine, h: Tensor, passes: int = PASSES) -> Tensor:
    """The hidden fields after passing means down and up again, from states or means
    h. Each pass moves towards the centre of the mode that h is in."""
    for _ in range(passes):
        z = machine.visible.mean_statistic(machine.visible_field(h))
        fields = machine.field_of(z)
        h = machine.hidden.mean(fields)
    return fields


def mean_field_bound(machine: Machine, fields: Tensor) -> Tensor:
    """A floor under log Z for each of these hidden fields: minus the mean energy of the
    independent units that they lead to, plus their entropy."""
    hidden, h = machine.hidden, machine.hidden.mean(fields)
    own = hidden.log_normalizer(fields) + hidden.dot(
        machine.c - fields, hidden.statistic(h)
    )
    return own + machine.visible.log_normalizer(machine.visible_field(h))


def scattered(machine: Machine, n: int, rng: Generator) -> Tensor:
    """n random hidden states for each example, from nearly all off to nearly all on."""
    noise = machine.c.new_empty(n, *machine.examples, machine.hidden.size)
    level = torch.empty_like(noise[..., :1]).uniform_(-4, 4, generator=rng)
    return machine.hidden.sample(level + noise.normal_(generator=rng), rng)


def scout(machine: Machine, n: int, rng: Generator) -> Tensor:
    """The hidden states of n short chains. They begin at pictures of random hidden
    states, drawn at every temperature from 1 up to pure noise."""
    fields = machine.visible_field(scattered(machine, n, rng))
    beta = torch.empty_like(fields[..., :1]).uniform_(generator=rng) ** 2
    return sweeps(machine, machine.visible.sample(beta * fields, rng), SETTLE, rng)[1]


def climb(machine: Machine, h: Tensor, steps: int, rng: Generator) -> Tensor:
    """Raise p*(h), by turning round one firmly held unit at a time. Where a few hidden
    units each draw a lot of v, that v holds them as they are, and Gibbs cannot."""
    F, fields = machine.flipped().free_energy(h), mean_field(machine, h, 1)
    firmness = fields.abs().clamp(1e-3, 5).square()
    for _ in range(steps):
        waits = torch.empty_like(fields).exponential_(generator=rng)
        j = (firmness / waits).argmax(-1, keepdim=True)
        turned = fields.scatter(-1, j, -fields.take_along_dim(j, -1))
        h = machine.hidden.mode(turned, rng)
        new = machine.flipped().free_energy(h)
        fields, F = turned.where((new < F)[..., None], fields), F.minimum(new)
    return machine.hidden.mode(fields, rng)


def search(machine: Machine, n: int, hints: Tensor | None, rng: Generator) -> Tensor:
    """Hidden states in the machine's modes: the `hints`, which are (hints, units), and
    then those of n scouts."""
    found = scout(machine, n, rng)
    if hints is None:
        return found
    hints = hints.to(found).view(len(hints), *[1] * len(machine.examples), -1)
    return torch.cat([hints.expand(-1, *found.shape[1:]), found])


def log_masses(machine: Machine, q: Proposal, rng: Generator) -> Tensor:
    """How much of Z lies around each anchor of q, by importance sampling. Anchors in
    one mode share its mass between them."""
    draws = machine.hidden.sample(q.fields.expand(DRAWS, *q.fields.shape), rng)
    return log_weight(machine, q, draws).logsumexp(0) - math.log(DRAWS) + q.log_pi


def weighed(machine: Machine, h: Tensor, rng: Generator) -> Proposal:
    """A proposal with an anchor near each of the states h. Half of its weight follows
    the machine's mass. The other half is spread evenly, since a chain can only jump
    out of a mode that q could jump into."""
    fields, firm = mean_field(machine, h), math.log(2 * machine.hidden.size)
    fields[::3].clamp_(-firm, firm)  # so that their draws reach the modes next door
    q = Proposal.even(machine.hidden, fields)
    log_pi = log_masses(machine, q, rng).log_softmax(0).logaddexp(q.log_pi)
    return Proposal(q.units, q.fields, log_pi - math.log(2))


def diverse(x: Tensor, n: int, worth: Tensor | float = 1.0) -> Tensor:
    """The numbers of n rows of x. Each is far from those before it, and if `worth`
    differs between them, has much of that."""
    chosen = [(worth * torch.ones_like(x[:, 0])).argmax()[None]]
    distance = torch.full_like(x[:, 0], math.inf)
    for _ in range(min(n, len(x)) - 1):
        distance = distance.minimum((x - x[chosen[-1]]).square().sum(1))
        chosen.append((worth * distance).argmax()[None])
    return torch.cat(chosen)

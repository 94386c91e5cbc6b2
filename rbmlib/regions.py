"""Z in two parts, so that a mode which annealing misses is still counted.

For any r(h) between 0 and 1, Z = Σ p*(h) r(h) + Σ p*(h) (1 − r(h)). Annealing estimates
the first sum, and importance sampling from a proposal q the second. r is near 0
wherever q does justice to p, so the second sum's weights are bounded, and the first has
no narrow mode left to miss if q has an anchor in each.
"""

import math
from collections.abc import Callable

import torch
from torch import Generator, Tensor
from torch.nn.functional import logsigmoid

from .equilibrium import found
from .exact import at_once
from .machine import Machine
from .samplers.basins import Basins, find_basins
from .samplers.gibbs import sweeps
from .samplers.modes import Proposal, climb, log_weight, weighed

# From the base rates of some rows, or by default the data's: log weights, and ends.
Anneal = Callable[[Tensor | None], tuple[Tensor, Tensor]]
REACH = math.log(1000)  # q answers for a state unless it is 1,000 times too rare
USELESS = 10  # nats below annealing's log Z, at which q is not worth drawing from
ROUNDS = 3  # in which q gains anchors
CLIMB = 100  # steps by which each scout looks for a heavier mode


def by_regions(
    machine: Machine, anneal: Anneal, hints: Tensor, tries: int, rng: Generator
) -> Tensor:
    """Log weights whose mean is Z. Each is from an annealed chain in every basin, and
    `tries` draws of its own from q, so they are independent."""
    log_w, v = anneal(None)
    annealed, chains = log_mean(log_w), len(log_w)
    q = _proposal(machine, hints, annealed, rng)
    cut = annealed.new_tensor(-math.inf)
    if q is not None:
        pilot = log_mean(_direct(machine, q, 4 * len(q.fields), rng))
        cut = annealed.maximum(pilot) + REACH

    def log_r(v: Tensor) -> Tensor:
        if q is None:
            return torch.zeros_like(v[..., 0])
        return logsigmoid(log_weight(machine, q, machine.sample_hidden(v, rng)) - cut)

    parts = [log_w + log_r(v)]
    if not machine.examples:
        basins, v = find_basins(machine, machine.sample_visible(hints[:256], rng), rng)
        # Basins matter only if there is much that q leaves to annealing.
        if len(basins) > 1 and log_r(v).exp().mean() > 0.05:
            parts = [w + log_r(end) for w, end in each_basin(basins, v, anneal)]
    if q is not None:
        direct = _direct(machine, q, tries * chains, rng).unflatten(0, (tries, chains))
        parts.append(log_mean(direct + logsigmoid(cut - direct)))
    return torch.stack(parts).logsumexp(0)


def each_basin(
    basins: Basins, v: Tensor, anneal: Anneal
) -> list[tuple[Tensor, Tensor]]:
    """For each basin, anneal from the rates of those states v that lie in it. A chain
    that ends elsewhere counts for nothing, so the mean weight is that basin's mass."""
    runs = []
    for k in range(len(basins)):
        mine = v[basins(v) == k]
        log_w, end = anneal(mine if len(mine) else None)
        runs.append((log_w.where(basins(end) == k, -math.inf), end))
    return runs


def _proposal(
    machine: Machine, hints: Tensor, annealed: Tensor, rng: Generator
) -> Proposal | None:
    """A proposal with anchors in the heaviest modes, unless it sees too little of Z."""
    h = torch.cat([hints, climb(machine, found(machine, None, rng), CLIMB, rng)])
    q, n = weighed(machine, h, rng), len(h) // 4
    for _ in range(ROUNDS):  # put more anchors where the draws say that q is too thin
        draws = q.sample(16 * n, rng)
        log_w = log_weight(machine, q, draws)
        if (log_mean(log_w) < annealed - USELESS).all():
            return None
        heaviest = draws.take_along_dim(log_w.topk(n, 0).indices[..., None], 0)
        v = machine.sample_visible(heaviest, rng)
        h = torch.cat([h, sweeps(machine, v, 1, rng)[1]])
        q = weighed(machine, h, rng)
    return q


def _direct(machine: Machine, q: Proposal, n: int, rng: Generator) -> Tensor:
    """The log weights of n draws from q."""
    most = 4 * at_once(machine)
    sizes = (min(most, n - done) for done in range(0, n, most))
    return torch.cat([log_weight(machine, q, q.sample(k, rng)) for k in sizes]).double()


def log_mean(log_w: Tensor) -> Tensor:
    return log_w.logsumexp(0) - math.log(len(log_w))

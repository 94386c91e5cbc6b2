"""Z in two parts, so that a mode which annealing misses is still counted.

For any r(h) between 0 and 1, Z = Σ p*(h) r(h) + Σ p*(h) (1 − r(h)). Annealing estimates
the first sum, and importance sampling from a proposal q the second. r is near 0
wherever q does justice to p, so the second sum's weights are bounded, and the first has
no narrow mode left to miss if q has an anchor in each.
"""

import math

import torch
from torch import Generator, Tensor
from torch.nn.functional import logsigmoid

from .equilibrium import found
from .exact import at_once
from .machine import Machine
from .samplers.gibbs import sweeps
from .samplers.modes import Proposal, climb, log_weight, weighed

REACH = math.log(100)  # q answers for a state unless it draws it 100 times too seldom
USELESS = 10  # nats below annealing's log Z, at which q is not worth drawing from
ROUNDS = 2  # in which q gains anchors


def by_regions(
    machine: Machine,
    log_w: Tensor,
    v: Tensor,
    hints: Tensor,
    tries: int,
    rng: Generator,
) -> Tensor:
    """New log weights for chains that annealing left at v with `log_w`. Each adds
    `tries` draws of its own from q, so they stay independent, and their mean is Z."""
    annealed, chains = log_mean(log_w), len(log_w)
    h = torch.cat([hints, climb(machine, found(machine, None, rng), 100, rng)])
    q, n = weighed(machine, h, rng), len(h) // 4
    for _ in range(ROUNDS):  # put more anchors where the draws say that q is too thin
        draws = q.sample(16 * n, rng)
        pilot = log_weight(machine, q, draws).double()
        if (log_mean(pilot) < annealed - USELESS).all():
            return log_w
        heaviest = draws.take_along_dim(pilot.topk(n, 0).indices[..., None], 0)
        h = torch.cat(
            [h, sweeps(machine, machine.sample_visible(heaviest, rng), 1, rng)[1]]
        )
        q = weighed(machine, h, rng)

    cut = annealed.maximum(log_mean(_direct(machine, q, 16 * n, rng))) + REACH
    far = log_w + logsigmoid(
        log_weight(machine, q, machine.sample_hidden(v, rng)) - cut
    )
    direct = _direct(machine, q, tries * chains, rng).unflatten(0, (tries, chains))
    return far.logaddexp(log_mean(direct + logsigmoid(cut - direct)))


def _direct(machine: Machine, q: Proposal, n: int, rng: Generator) -> Tensor:
    """The log weights of n draws from q."""
    most = 4 * at_once(machine)
    sizes = (min(most, n - done) for done in range(0, n, most))
    return torch.cat([log_weight(machine, q, q.sample(k, rng)) for k in sizes]).double()


def log_mean(log_w: Tensor) -> Tensor:
    return log_w.logsumexp(0) - math.log(len(log_w))

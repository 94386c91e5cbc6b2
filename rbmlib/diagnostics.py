"""Signs that Markov chains have not mixed. No test can show that they have."""

from dataclasses import dataclass, field
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from . import fast
from .arguments import Seed, count, generator
from .data.inputs import Data
from .models.base import Model, machine_of, sized
from .samplers.gibbs import Sampler
from .samplers.jumps import anchored
from .samplers.modes import mean_field, mean_field_bound
from .sampling import trajectory


def _variances(x: Tensor) -> tuple[Tensor, Tensor]:
    """The variance of x (steps, chains, ...) within a chain, and over all of them.
    The second is NaN if x is constant but for rounding, and so tells us nothing."""
    within = x.var(0, correction=0).mean(0)
    overall = within + x.mean(0).var(0)
    varies = overall.sqrt() > 1e-6 * x.abs().amax((0, 1))
    return within, overall.where(varies, torch.nan)


def r_hat(x: Tensor) -> Tensor:
    """The spread of x (steps, chains, ...) over all chains, divided by its spread
    within one. Each chain counts as two halves, so that a drift shows too."""
    half = len(x) // 2
    within, overall = _variances(torch.cat([x[:half], x[-half:]], 1))
    return (overall / within).sqrt()


def autocorrelation_time(x: Tensor) -> Tensor:
    """1 + 2 Σ_t C(t) for x (steps, chains, ...): the steps that one independent sample
    is worth. Differences between chains count as correlation that never fades."""
    N = len(x)
    power = torch.fft.rfft(x - x.mean(0), 2 * N, 0).abs().square().mean(1)
    covariance = torch.fft.irfft(power, dim=0)[: N - N % 2] / N
    within, overall = _variances(x)
    C = 1 - (within - covariance) / overall
    # Far out, C is all noise. Sum it in pairs, up to the first that is not positive.
    pairs = C[::2] + C[1::2]
    tau = 2 * (pairs * (pairs > 0).cumprod(0)).sum(0) - 1
    return tau.clamp(min=1)


@torch.no_grad()
def likelihood_bound(model: Model, v: Tensor) -> Tensor:
    """A value that log p of each row cannot exceed, since Z is at least the mass of the
    heaviest mode in sight. If one mode has swallowed the rest, their rows plunge."""
    machine, v = model.machine(), model.spread(v)
    own = mean_field(machine, machine.hidden_mean(v)).view(
        -1, *machine.examples, machine.hidden.size
    )
    fields = torch.cat([own, anchored(machine, v, generator(0, v.device)).fields])
    return -machine.free_energy(v) - mean_field_bound(machine, fields).amax(0)


@dataclass(frozen=True)
class Mixing:
    """The worse of two watched quantities: the free energy, and the position along
    the direction in which the chains differ most. Chains that never move in N steps
    get an R-hat of √N, and are worth one sample each at most."""

    r_hat: float  # near 1 if the chains agree; above 1.05 they do not
    autocorrelation_time: float  # in steps
    ess: float  # how many independent samples the watched steps are worth in all
    traces: Tensor = field(repr=False, compare=False)  # (steps, chains, 2)


@fast.within_quota()
@torch.no_grad()
def mixing(
    model: Model,
    n: int = 20,
    steps: int = 2000,
    *,
    sampler: Sampler | None = None,
    init: Data = None,
    seed: Seed = None,
) -> Mixing:
    """Run n chains as `trajectory` does, and judge the second half of their steps.

    Start them far apart, as at n rows of data: chains that all begin in one mode
    and stay there agree perfectly.

    >>> rl.mixing(rl.RBM(9, 4), seed=0).r_hat < 1.05
    True
    """
    model = sized(model, init)
    machine = machine_of(model)
    if machine.examples:
        raise ValueError("mixing judges one machine at a time. Pass model[i].")
    n, steps = count(n, "n", least=2), count(steps, "steps", least=8)
    walk = trajectory(model, n, steps, sampler=sampler, init=init, seed=seed)
    later = (chains.v for chains in islice(walk, steps // 2, None))
    middle = next(later).flatten(1)
    direction = torch.linalg.svd(middle - middle.mean(0), full_matrices=False).Vh[0]
    traces = torch.stack(
        [
            torch.stack([machine.free_energy(v), v.flatten(1) @ direction], 1)
            for v in later
        ]
    ).double()
    r, tau = (np.fmax(*f(traces).tolist()) for f in (r_hat, autocorrelation_time))
    r = float(r) if np.isfinite(r) else len(traces) ** 0.5
    tau = float(tau) if np.isfinite(tau) else float(len(traces))
    return Mixing(r, tau, n * len(traces) / tau, traces)

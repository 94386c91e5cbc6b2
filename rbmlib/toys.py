"""Models small enough to write out in full, and the tables that do so.

The tables use nothing but the energy, so they can judge every cleverer formula.
"""

import math
from typing import Any

import torch
from torch import Tensor

from .arguments import Seed, count, generator
from .models.base import Model, machine_of
from .models.rbm import RBM
from .units import Binary, Units

MAX_CELLS = 2**22


def three_by_two() -> RBM:
    """The book's running example, with numbers that suit a pencil."""
    W = [[3.0, 2.0, -2.0], [-2.0, 1.0, 3.0]]
    model = RBM.from_parameters(W, b=[-1.0, -1.0, -1.0], c=[-2.0, -1.0])
    return model.requires_grad_(False)


def random_rbm(m: int, n: int, scale: float = 1.5, seed: Seed = 0) -> RBM:
    """A frozen float64 RBM whose parameters are uniform between ±scale."""
    rng = generator(seed)
    W, b, c = (
        scale * (2 * torch.rand(shape, generator=rng, dtype=torch.float64) - 1)
        for shape in [(n, m), (m,), (n,)]
    )
    return RBM.from_parameters(W, b, c).requires_grad_(False)


def all_states(units: Units | int) -> Tensor:
    """Every state of a layer, or of so many bits, one per row in counting order."""
    layer = units if isinstance(units, Units) else Binary(count(units, "units"))
    _refuse_above(layer.n_states)
    return layer.states(torch.arange(layer.n_states)).double()


def state_numbers(v: Tensor) -> Tensor:
    """The row of `all_states` that each row of bits equals."""
    places = torch.arange(v.shape[-1] - 1, -1, -1, device=v.device)
    return (v.long() << places).sum(-1)


def energy_table(model: Model) -> Tensor:
    """E(v, h), with a row for every v and a column for every h."""
    machine = machine_of(model)
    _refuse_above(machine.visible.n_states * machine.hidden.n_states)
    return model.energy(
        all_states(machine.visible)[:, None], all_states(machine.hidden)
    )


def joint_table(model: Model) -> Tensor:
    """p(v, h), with a row for every v and a column for every h."""
    E = energy_table(model)
    return torch.softmax(-E.flatten(), 0).view_as(E)  # exp(−E) / Z, without overflow


def transition_matrix(model: Model) -> Tensor:
    """K[v, v′]: the chance that one step of block Gibbs sampling takes v to v′."""
    _refuse_above(machine_of(model).visible.n_states ** 2)
    E = energy_table(model)
    h_given_v, v_given_h = torch.softmax(-E, 1), torch.softmax(-E, 0)
    return h_given_v @ v_given_h.T


def _refuse_above(cells: float) -> None:
    if cells > MAX_CELLS:
        raise ValueError("That table would have over 2^22 cells. Use fewer units.")


def clusters(
    rows: int, m: int, shares: list[float], flip: float, seed: int = 0
) -> tuple[Tensor, Tensor, Tensor]:
    """Synthetic clustered data: copies of random patterns of m bits, with these shares,
    in which each bit is flipped with probability `flip`. Return the rows, the patterns,
    and the true log-probability of each row."""
    rng, pi = torch.Generator().manual_seed(seed), torch.tensor(shares)
    centres = (torch.rand(len(pi), m, generator=rng) < 0.5).float()
    flips = torch.rand(rows, m, generator=rng) < flip
    v = (centres[pi.multinomial(rows, True, generator=rng)] != flips).float()
    wrong = torch.cdist(v, centres, p=1)
    log_p = pi.log() + wrong * math.log(flip) + (m - wrong) * math.log(1 - flip)
    return v, centres, log_p.logsumexp(1)


def cluster_shares(v: Any, centres: Any) -> Tensor:
    """The share of the rows v that lie nearest to each centre."""
    v, centres = (torch.as_tensor(x).float() for x in (v, centres))
    return torch.cdist(v, centres).argmin(1).bincount(minlength=len(centres)) / len(v)

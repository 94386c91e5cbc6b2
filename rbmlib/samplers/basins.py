"""Basins: broad groups of states that Gibbs chains move about in, but do not leave.

A basin can hold too much variety for a proposal to cover, as the 0s among some 0s and
1s do. Annealing can still weigh it, if it starts from that basin's own base rates.
"""

from dataclasses import dataclass

import torch
from torch import Generator, Tensor
from torch.nn.functional import one_hot

from ..machine import Machine
from .gibbs import sweeps
from .modes import diverse

CELLS = 6  # of k-means, which are then joined up
SETTLE, WATCH = 50, 200  # sweeps before the chains are grouped, and after
LEAK = 0.12  # the share of a cell that must move to another, to join the two
LEAST = 4  # chains in a cell that may be a basin by itself


@dataclass(frozen=True)
class Basins:
    """A partition of all visible states, by the nearest of some centres."""

    machine: Machine
    centres: Tensor
    numbers: Tensor  # the basin of each centre

    def __len__(self) -> int:
        return int(self.numbers.max()) + 1

    def __call__(self, v: Tensor) -> Tensor:
        """The basin of each row."""
        z = self.machine.visible.statistic(v)
        return self.numbers[torch.cdist(z, self.centres).argmin(1)]


def find_basins(machine: Machine, v: Tensor, rng: Generator) -> tuple[Basins, Tensor]:
    """Group chains from v by k-means, and join any two groups that many move
    between. Also return where the chains end."""
    v = sweeps(machine, v, SETTLE, rng)[0]
    z = machine.visible.statistic(v)
    centres = z[diverse(z, CELLS)]
    for _ in range(10):
        members = one_hot(torch.cdist(z, centres).argmin(1), len(centres)).to(z)
        members = members[:, members.sum(0) >= members.sum(0).max().clamp(max=LEAST)]
        centres = members.T @ z / members.sum(0)[:, None]
    cells = Basins(machine, centres, torch.arange(len(centres), device=v.device))
    later, numbers = sweeps(machine, v, WATCH, rng)[0], cells.numbers
    before, after = (one_hot(cells(x), len(centres)).to(z) for x in (v, later))
    for i, j in (before.T @ after > LEAK * before.sum(0)[:, None]).nonzero():
        numbers = numbers.where(numbers != numbers[i], numbers[j])
    return Basins(machine, centres, numbers.unique(return_inverse=True)[1]), later

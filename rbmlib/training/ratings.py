"""Training on rows that are nearly all unknown, as Salakhutdinov, Mnih and Hinton did
on film ratings. Each row meets a small machine, of its known units alone."""

from dataclasses import dataclass
from typing import Any

from torch import Generator, Tensor

from ..data.batches import Batches
from ..data.incomplete import entry_units, is_built_in
from ..data.inputs import SCARCE
from ..machine import Machine
from ..models.rbm import RBM
from ..units import Binary
from .run import Run


@dataclass(frozen=True)
class Ragged:
    """Joins each entry to the hidden units of its own row, which lie end to end."""

    weights: Tensor  # (entries, hidden): the column of W for each entry
    row: Tensor
    n_rows: int

    def up(self, v: Tensor) -> Tensor:
        sums = v.new_zeros(*v.shape[:-1], self.n_rows, self.weights.shape[1])
        return sums.index_add(-2, self.row, v[..., None] * self.weights).flatten(-2)

    def down(self, h: Tensor) -> Tensor:
        own = h.unflatten(-1, (self.n_rows, -1)).index_select(-2, self.row)
        return (own * self.weights).sum(-1)


class KnownEntries(Batches):
    """A batch is one state of one machine: all its rows' machines, side by side. A unit
    that is left out stays at its column's mean, which the model keeps as `resting`."""

    shared = False

    def prepare(self, model: Any) -> None:
        super().prepare(model)
        model.resting = self.rows.mean

    def batch(self, index: Tensor, rng: Generator) -> tuple[Machine, Tensor]:
        model, (n_rows, row, column, v) = self.model, self.rows.entries(index)
        every = model.visible
        visible, order = entry_units(every, column)
        row, column, v = row[order], column[order], v[None, order]
        coupling = Ragged(model.W.T.index_select(0, column), row, n_rows)
        mu = every.centre(self.rows.mean).detach()
        c = (model.c + model.W @ mu).repeat(n_rows) - coupling.up(mu[column])
        machine = Machine(visible, Binary(len(c)), coupling, model.b[column], c)
        return machine, v if self.rows.are_states else visible.round(v, rng)

    def unbatched(self, index: Tensor, rng: Generator) -> tuple[Machine, Tensor]:
        return super().batch(index, rng)


class KnownEntriesRun(Run):
    """A run on `KnownEntries`, whose machine sums the gradient over the rows."""

    def descend(self, machine: Machine, v: Tensor, h: Tensor) -> None:
        whole = self.model.machine()
        h = h.view(-1, whole.hidden.size)
        for p in self.model.parameters():
            if p.grad is not None:
                p.grad /= len(h)
        super().descend(whole, h, h)


def leaves_out(data: Batches) -> bool:
    """Whether these data have so few known entries that the rest should be left out."""
    if type(data) is not Batches or not 0 < data.rows.known < SCARCE:
        return False
    model, machine = data.model, data.model.machine()
    plain = isinstance(model, RBM) and model.is_plain(machine) and not machine.examples
    return plain and type(machine.hidden) is Binary and is_built_in(machine.visible)

"""A training run: everything that changes while a model learns."""

from dataclasses import dataclass, field

import torch
from torch import Generator, Tensor
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler

from ..data.batches import Batches
from ..machine import Machine
from ..models.base import Model
from ..models.rbm import RBM
from ..samplers.gibbs import Chains, Sampler
from .centring import RATE, centred_step
from .history import History
from .stopping import EarlyStopping
from .team import Team


@dataclass
class Run:
    """The state of `fit`. Callbacks receive it after every epoch."""

    model: Model
    method: Sampler
    optimizer: Optimizer
    scheduler: LRScheduler | None
    weight_decay: float
    l1: float
    team: Team
    order: Generator  # shuffles the rows, alike in every process
    rng: Generator  # for all else; a process alone has just one generator
    chains: Chains
    mu: Tensor | None  # the offsets for centring, if it is on
    lam: Tensor | None = None
    stopping: EarlyStopping | None = None
    warm_up: int = 1  # epochs through which l1 grows to its full strength
    epoch: int = 0
    history: History = field(default_factory=History)
    stopped: bool = False

    def stop(self) -> None:
        """End training with this epoch."""
        self.stopped = True

    def finish(self, data: Batches) -> None:
        """Called after the last update of a run that goes its whole length."""

    def update(self, machine: Machine, v: Tensor) -> None:
        """Learn from one batch."""
        with torch.no_grad():
            self.chains = self.method.advance(machine, self.chains, v, self.rng)
            h = self.model.contrast(machine, v, self.chains.v)
            self.descend(machine, v, h)

    def descend(self, machine: Machine, v: Tensor, h: Tensor) -> None:
        """Step along the gradient. h holds the hidden means of the batch v."""
        h = self.team.average(self.model, h, len(v))
        self.model.steer(h)
        if self.weight_decay or self.l1:
            for W in self.model.weights():
                if W.grad is not None and self.weight_decay:
                    W.grad.add_(W, alpha=self.weight_decay)
                if W.grad is not None and self.l1:
                    W.grad.add_(
                        W.sign(),
                        alpha=self.l1 * min(1, (self.epoch + 1) / self.warm_up),
                    )
        self.step(machine, h)
        if self.scheduler is not None:
            self.scheduler.step()

    def step(self, machine: Machine, h: Tensor) -> None:
        if (
            self.mu is not None
            and isinstance(self.model, RBM)
            and self.model.is_plain(machine)
        ):
            self.lam = h.mean(0) if self.lam is None else self.lam.lerp(h.mean(0), RATE)
            mu = machine.visible.centre(self.mu)
            centred_step(machine, self.optimizer, mu, self.lam)
        else:
            self.optimizer.step()

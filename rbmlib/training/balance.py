"""Steps that keep the modes' shares right, where a plain step cannot.

Between distant modes the hidden bias c must be in the tens or hundreds, to balance a
sum over every visible unit. Adam moves c no faster than one weight, so W would have to
set the shares itself, and could not also draw the modes sharply.
"""

import torch
from torch import Tensor
from torch.optim import Optimizer

from ..arguments import generator
from ..data.batches import Batches
from ..guessing import completed
from ..machine import Machine
from ..models.rbm import RBM
from ..samplers.jumps import Jumping
from .reweigh import reweigh_basins
from .run import Run

RIDGE = 1e-3  # a direction of h that varies less than this is left to the optimiser
FASTEST = 0.03  # a higher rate does not lengthen the extra steps of c
TRUST = 5  # the longest Newton step: chains in a mode without data ask for far more
SETTLED = 1000  # updates, before which a model is not worth reweighing
NEWTON = 3  # the share of a Newton step that c takes, as a multiple of the rate


class JumpRun(Run):
    """While jumps work, and so the chains know the shares, c takes a longer step."""

    def step(self, machine: Machine, h: Tensor) -> None:
        super().step(machine, h)
        assert isinstance(self.chains, Jumping)
        if machine.c.is_leaf and machine.c.grad is not None:
            lr = min(self.optimizer.param_groups[0]["lr"], FASTEST)
            pace = min(machine.visible.size / 2, 100) * (
                self.team.mean(self.chains.rate) > 0.2
            )
            machine.c.sub_(lr * pace * machine.c.grad)

    def finish(self, data: Batches) -> None:
        """If few jumps work, the chains have not known the shares."""
        assert isinstance(self.chains, Jumping)
        machine, rare = self.model.machine(), self.team.mean(self.chains.rate) < 0.1
        if (
            rare
            and self.chains.age > SETTLED
            and not (machine.examples or data.rows.gaps)
        ):
            reweigh_basins(machine, data.probe(4096)[1], generator(0, data.rows.device))


class BalancedRun(Run):
    """A run of a dense model with Gaussian units."""

    rows: Tensor  # some from every cluster of the data

    def step(self, machine: Machine, h: Tensor) -> None:
        assert isinstance(self.model, RBM)
        if self.model.is_plain(machine):
            v, mean = self.rows, self.mu
            assert mean is not None
            v = completed(self.model, machine, v, mean) if v.isnan().any() else v
            balanced_step(self.model, machine, self.optimizer, v)
        else:
            super().step(machine, h)


def balanced_step(
    model: RBM, machine: Machine, optimizer: Optimizer, v: Tensor
) -> None:
    """The log-weight of a hidden state is cᵀh + ½‖b + Wᵀh‖², so a plain step in W or σ
    upsets the shares, and only a wide σ survives. Here c follows the step, so as to
    undo what it does to the weights of the hidden states of the rows v."""
    W, b, c, noise = model.W, model.b, model.c, model.noise
    assert noise is not None and W.grad is not None and b.grad is not None
    assert c.grad is not None
    h = machine.hidden_mean(v)
    lam, field = h.mean(0), machine.visible_field(h)
    centred = (h - lam) / len(h)
    C = centred.T @ (h - lam) + torch.diag((h * (1 - h)).mean(0) + RIDGE)  # Cov(h)
    factor = torch.linalg.cholesky_ex(C).L

    def solve(x: Tensor) -> Tensor:
        return torch.cholesky_solve(x[:, None], factor)[:, 0]

    # Take out of the gradients the part that only asks for other shares.
    newton = solve(c.grad)
    newton = newton * (TRUST / newton.abs().max()).clamp(max=1)
    z = (centred @ newton)[:, None] * machine.visible.mean_statistic(field)
    W.grad -= h.T @ z
    b.grad -= z.sum(0)
    if noise.log_sigma.grad is not None:  # σ will move with the means σW and σb held
        real = W.new_tensor(model.layout.real)
        noise.log_sigma.grad -= real * noise.slope * ((W.grad * W).sum(0) + b.grad * b)
    W.grad.addr_(lam, b.grad, alpha=-1)

    sigma, before = noise.sigma, machine.visible.log_normalizer(field)
    b.add_(lam @ W)
    optimizer.step()
    b.sub_(lam @ W)
    W.mul_(sigma / noise.sigma)
    b.mul_(sigma / noise.sigma)
    machine = model.machine()
    rise = machine.visible.log_normalizer(machine.visible_field(h)) - before
    c.sub_(solve(centred.T @ (rise - rise.mean())))
    c.sub_(newton, alpha=NEWTON * min(optimizer.param_groups[0]["lr"], FASTEST))

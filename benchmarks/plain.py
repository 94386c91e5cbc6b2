"""Jobs with a context, which no peer offers, against PyTorch written the usual way:
torch.bernoulli for the chains, and autograd of a difference of free energies."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from contenders import Job
from torch import Tensor, nn
from torch.nn.functional import dropout, softplus
from torch.nn.utils.rnn import pad_sequence

import rbmlib as rl

HIDDEN, RECURRENT, RANK, BATCH, K = 150, 128, 16, 8, 15
Map = Callable[[Tensor], Tensor]


def gibbs(up: Map, down: Map, v: Tensor, k: int) -> Tensor:
    with torch.no_grad():
        for _ in range(k):
            v = torch.bernoulli(
                torch.sigmoid(down(torch.bernoulli(torch.sigmoid(up(v)))))
            )
    return v


def cd_loss(up: Map, down: Map, b: Tensor, v: Tensor, k: int) -> Tensor:
    def free_energy(x: Tensor) -> Tensor:
        return -(x * b).sum(-1) - softplus(up(x)).sum(-1)

    return free_energy(v) - free_energy(gibbs(up, down, v, k))


class PlainRNNRBM(nn.Module):
    def __init__(self, weights: str) -> None:
        super().__init__()
        self.gated = weights == "low-rank"
        self.rnn = nn.LSTM(88, RECURRENT, batch_first=True)
        self.cell = nn.LSTMCell(88, RECURRENT)
        self.b, self.c, self.g = (nn.Linear(RECURRENT, k) for k in (88, HIDDEN, RANK))
        self.W, self.P, self.Q = (
            nn.Parameter(0.01 * torch.randn(shape))
            for shape in [(HIDDEN, 88), (HIDDEN, RANK), (RANK, 88)]
        )

    def machine(self, u: Tensor) -> tuple[Map, Map, Tensor]:
        b, c, W, P, Q = self.b(u), self.c(u), self.W, self.P, self.Q
        if not self.gated:
            return lambda v: v @ W.T + c, lambda h: h @ W + b, b
        g = self.g(u)
        return (
            lambda v: v @ W.T + (g * (v @ Q.T)) @ P.T + c,
            lambda h: h @ W + (g * (h @ P)) @ Q + b,
            b,
        )

    def looped(self, v: Tensor) -> Tensor:
        state, losses = (v.new_zeros(len(v), RECURRENT),) * 2, []
        for frame in v.unbind(1):
            losses.append(cd_loss(*self.machine(dropout(state[0])), frame, K))
            state = self.cell(frame, state)
        return torch.stack(losses, 1)

    def batched(self, v: Tensor) -> Tensor:
        u = torch.cat([v.new_zeros(len(v), 1, RECURRENT), self.rnn(v[:, :-1])[0]], 1)
        return cd_loss(*self.machine(dropout(u)), v, K)


def rnn_training(rolls: list[np.ndarray], weights: str, rival: str) -> Job:
    """One epoch of CD-15 with Adam, from a new model."""
    pieces = [torch.tensor(x).float() for x in rolls]

    def ours() -> None:
        model = rl.RNNRBM(88, HIDDEN, RECURRENT, weights=weights, rank=RANK)
        rl.fit(model, rolls, method=rl.CD(K), epochs=1, progress=False, seed=0)

    def plain() -> None:
        model = PlainRNNRBM(weights)
        optimizer = torch.optim.Adam(model.parameters())
        for index in torch.randperm(len(pieces)).split(BATCH):
            chosen = [pieces[s] for s in index]
            real = pad_sequence([torch.ones(len(x)) for x in chosen], batch_first=True)
            losses = getattr(model, rival)(pad_sequence(chosen, batch_first=True))
            optimizer.zero_grad()
            ((losses * real).sum() / real.sum()).backward()
            optimizer.step()

    return {"rbmlib": ours, "plain": plain}


def rnn_generation(rolls: list[np.ndarray], weights: str, length: int) -> Job:
    model, other = (
        rl.RNNRBM(88, HIDDEN, RECURRENT, weights=weights),
        PlainRNNRBM(weights),
    )
    rl.fit(model, rolls, epochs=5, progress=False, seed=0)

    @torch.no_grad()
    def plain() -> None:
        state, v = (torch.zeros(1, RECURRENT),) * 2, torch.zeros(1, 88)
        for _ in range(length):
            v = gibbs(*other.machine(state[0])[:2], v, 25)
            state = other.cell(v, state)

    return {
        "rbmlib": lambda: model.generate(length, steps=25, sampler=rl.Gibbs(), seed=0),
        "plain": plain,
    }


def three_way(side: int, factors: int, n: int, rows: int) -> Job:
    """One epoch of CD-1 with Adam, on synthetic dots and their shifts."""
    dots = np.random.default_rng(0).random((rows, side, side)) < 0.1
    x, v = (torch.tensor(a).float().flatten(1) for a in (dots, np.roll(dots, 1, 2)))
    m = side**2

    def ours() -> None:
        model = rl.ThreeWayRBM(m, n, m, factors)
        rl.fit(model, v, x, method=rl.CD(1), epochs=1, progress=False, seed=0)

    def plain() -> None:
        shapes: Any = [(n, factors), (factors, m), (factors, m), m, n]
        P, Q, G, b, c = parameters = [
            (0.1 * torch.randn(s)).requires_grad_() for s in shapes
        ]
        optimizer = torch.optim.Adam(parameters)

        def loss(index: Tensor) -> Tensor:
            g = x[index] @ G.T
            maps = lambda v: (g * (v @ Q.T)) @ P.T + c, lambda h: (g * (h @ P)) @ Q + b
            return cd_loss(*maps, b, v[index], 1).mean()

        for index in torch.randperm(rows).split(100):
            optimizer.zero_grad()
            loss(index).backward()
            optimizer.step()

    return {"rbmlib": ours, "plain": plain}

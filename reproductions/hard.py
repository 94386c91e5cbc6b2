"""Ordinary data on which the usual ways of training go wrong, against known answers.

All the data are synthetic, except Mushrooms.
"""

import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from sklearn.neural_network import BernoulliRBM

import rbmlib as rl
from rbmlib import toys

from .lab import SEED, Lab, Row

FIVE = [0.5, 0.25, 0.15, 0.07, 0.03]
UPDATES = 3000  # for rbms, as many as `fit` makes on these data


class Case(NamedTuple):
    train: Any
    test: Any
    hidden: int
    truth: float | None  # the mean log-likelihood under the true distribution
    centres: Any = None
    visible: str = "binary"


def table(lab: Lab) -> Iterator[Row]:
    for label, case in _cases(lab):
        row: Row = {
            "label": label,
            "published": None,
            "truth": case.truth,
            "seed": SEED,
        }
        row["methods"] = {
            name: _judge(lab, case, train)
            for name, train in METHODS.items()
            if case.visible == "binary" or name not in PEERS
            if not (lab.quick and name == "rbms")
        }
        yield row | {"ours": row["methods"]["Default"]["score"]}


def _cases(lab: Lab) -> Iterator[tuple[str, Case]]:
    def clustered(m: int, n: int, shares: list[float], flip: float) -> Case:
        v, centres, log_p = toys.clusters(lab.size(6000, 400), m, shares, flip, SEED)
        half = len(v) // 2
        return Case(
            v[:half], v[half:], lab.size(n, 4), log_p[half:].mean().item(), centres
        )

    yield "Two clusters, 64 × 16", clustered(64, 16, [0.5, 0.5], 0.02)
    yield "Five clusters, 200 × 100", clustered(200, 100, FIVE, 0.1)

    rng = np.random.default_rng(SEED)
    centres = np.array([[0, 0], [30, 0]])
    train, test = np.split(
        centres[1 * (rng.random(2000) < 0.2)] + rng.normal(size=(2000, 2)), 2
    )
    truth = -np.log(2 * np.pi * np.e) + 0.8 * np.log(0.8) + 0.2 * np.log(0.2)
    yield "Gaussians 30 apart, 2 × 8", Case(train, test, 8, truth, centres, "gaussian")

    rates = rng.uniform(0.1, 0.9, 400)
    train, test = np.split(rng.random((1300, 400)) < rates, [300])
    truth = np.log(np.where(test, rates, 1 - rates)).sum(1).mean()
    yield "300 rows of noise, 400 × 100", Case(train, test, lab.size(100, 4), truth)

    xor = np.array([[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 0]])
    yield "XOR, 3 × 4", Case(xor, xor, 4, np.log(1 / 4))
    train, _, test = lab.splits(rl.datasets.mushrooms)
    yield "Mushrooms, 112 × 16", Case(train, test, lab.size(16, 4), None)


def _judge(lab: Lab, case: Case, train: Callable[[Lab, Case], rl.RBM]) -> Row:
    """The test log-likelihood, and the worst error in a cluster's share of samples."""
    began = time.perf_counter()
    model = train(lab, case)
    seconds = round(time.perf_counter() - began, 1)
    log_z = (
        None if case.hidden < 20 else rl.ais_log_z(model, case.train, seed=SEED).value
    )
    score = rl.log_likelihood(model, case.test, log_z).mean().item()
    error = None
    if case.centres is not None:
        drawn = rl.sample(model, lab.size(10_000, 100), 50, seed=SEED)
        shares = [toys.cluster_shares(v, case.centres) for v in (drawn, case.train)]
        error = (shares[0] - shares[1]).abs().max().item()
    return {"score": score, "share_error": error, "seconds": seconds}


def _fitted(method: rl.Sampler | None) -> Callable[[Lab, Case], rl.RBM]:
    def train(lab: Lab, case: Case) -> rl.RBM:
        model = rl.RBM(case.train.shape[1], case.hidden, visible=case.visible)
        lab.train(model, case.train, method=method, epochs=None)
        return model

    return train


def _scikit_learn(lab: Lab, case: Case) -> rl.RBM:
    theirs = BernoulliRBM(case.hidden, n_iter=lab.size(10, 1), random_state=SEED)
    theirs.fit(np.asarray(case.train, float))
    W, b, c = theirs.components_, theirs.intercept_visible_, theirs.intercept_hidden_
    return rl.RBM.from_parameters(*(x.astype(np.float32) for x in (W, b, c)))


@torch.no_grad()
def _rbms(lab: Lab, case: Case) -> rl.RBM:
    """Centred PCD-10 at a rate of 0.01, on 100 rows and 100 chains at a time."""
    try:
        from rbms.bernoulli_bernoulli.classes import BBRBM
    except ImportError:
        raise SystemExit(
            "This needs: pip install -r benchmarks/requirements.txt"
        ) from None

    torch.manual_seed(SEED)
    x = torch.as_tensor(case.train).float()
    W = 1e-4 * torch.randn(x.shape[1], case.hidden)
    model = BBRBM(W, x.mean(0).logit(1e-4), torch.zeros(case.hidden))
    for p in model.parameters():
        p.grad = torch.zeros_like(p)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, maximize=True)
    chains = model.init_chains(100)
    for _ in range(UPDATES):
        batch = x[torch.randperm(len(x))[:100]]
        seen = model.sample_hiddens(
            {"visible": batch, "weights": torch.ones(len(batch))}
        )
        chains = model.sample_state(chains=chains, n_steps=10)
        model.compute_gradient(seen, chains, centered=True)
        optimizer.step()
    W, b, c = model.parameters()
    return rl.RBM.from_parameters(W.T, b, c)


PEERS = {"scikit-learn": _scikit_learn, "rbms": _rbms}
METHODS = {
    "Default": _fitted(None),
    "PCD-5": _fitted(rl.PCD(5)),
    "Tempering": _fitted(rl.ParallelTempering(10)),
} | PEERS

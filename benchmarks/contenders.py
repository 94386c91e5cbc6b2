"""The same jobs, written for each library at its best settings.

Each function prepares a job and returns {contender: a call that does it}. Preparation
is not timed. "matmul" does only the job's dense matrix products, as a yardstick.
"""

import logging
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from learnergy.models.bernoulli import RBM as LearnergyRBM
from learnergy.models.bernoulli import ConvRBM as LearnergyConvRBM
from learnergy.models.bernoulli import DiscriminativeRBM
from rbms.bernoulli_bernoulli.classes import BBRBM
from rbms.partition_function.ais import compute_partition_function_ais
from rbms.partition_function.exact import compute_partition_function
from rbms.sampling.pt import swap_configurations
from sklearn.neural_network import BernoulliRBM

import rbmlib as rl
from rbmlib.sklearn import BernoulliRBM as OurRBM

Job = dict[str, Callable[[], Any]]
LR = 0.01
PLAIN_SGD: dict[str, Any] = {
    "method": rl.PCD(k=1),
    "optimizer": torch.optim.SGD,
    "lr": LR,
    "schedule": None,
    "centre": False,
    "progress": False,
    "seed": 0,
}
logging.disable()  # learnergy reports every model that it builds


def as_rbms(model: rl.RBM) -> BBRBM:
    W, b, c = (p.detach().clone() for p in model.parameters())
    return BBRBM(W.T.contiguous(), b, c)


def products(model: rl.RBM, rows: int, times: int) -> Callable[[], None]:
    W = model.W.detach()
    v, h = W.new_ones(rows, W.shape[1]), W.new_ones(rows, W.shape[0])

    def run() -> None:
        for _ in range(times // 2):
            torch.nn.functional.linear(v, W), h @ W

    return run


def training(
    data: Any, n: int, batch: int, epochs: int = 1, trials: int = 1, **extra: Any
) -> Job:
    """PCD-1 from a new model. learnergy has no PCD, and does the same work as CD-1."""
    x, m = torch.as_tensor(data), data.shape[1]
    options: dict[str, Any] = dict(PLAIN_SGD, epochs=epochs, batch_size=batch, **extra)

    def ours() -> None:
        if trials == 1:
            rl.fit(rl.RBM(m, n).to(x), data, **options)
        else:
            rl.fit(rl.Trials(m, n, trials, dtype=x.dtype), data, **options)

    def sklearn() -> None:
        BernoulliRBM(n, learning_rate=LR, batch_size=batch, n_iter=epochs).fit(data)

    @torch.no_grad()
    def rbms() -> None:
        # Its own loop also writes a file at each update. This one does only the sums.
        model, ones = as_rbms(rl.RBM(m, n).to(x)), x.new_ones(batch)
        for p in model.parameters():
            p.grad = torch.zeros_like(p)
        optimizer = torch.optim.SGD(model.parameters(), lr=LR, maximize=True)
        chains = model.init_chains(batch)
        for _ in range(epochs):
            for index in torch.randperm(len(x), device=x.device).split(batch):
                seen = model.sample_hiddens({"visible": x[index], "weights": ones})
                chains = model.sample_hiddens(model.sample_visibles(chains))
                model.compute_gradient(seen, chains, centered=False)
                optimizer.step()

    def learnergy() -> None:
        model = LearnergyRBM(m, n, learning_rate=LR).to(x.dtype)
        model.fit(torch.utils.data.TensorDataset(x, x[:, 0]), batch, epochs)

    dense = products(rl.RBM(m, n).to(x), batch, 6 * epochs * len(x) // batch)
    peers = {"scikit-learn": sklearn, "rbms": rbms, "learnergy": learnergy}
    return {"rbmlib": ours, **peers, "matmul": dense}


def estimator(X: Any, method: str, **options: Any) -> Job:
    """One method of BernoulliRBM, after changing nothing but the import."""

    def call(kind: Any) -> Callable[[], Any]:
        rbm = kind(**options, random_state=0)
        if method == "fit":
            return lambda: rbm.fit(X)
        rbm.fit(X[:500])
        if method in ("partial_fit", "gibbs"):
            batches = [X[i : i + 100] for i in range(0, X.shape[0], 100)]
            return lambda: list(map(getattr(rbm, method), batches))
        return lambda: getattr(rbm, method)(X)

    return {"rbmlib": call(OurRBM), "scikit-learn": call(BernoulliRBM)}


def convolution(
    images: np.ndarray, filters: int, kernel: int, batch: int, pool: int
) -> Job:
    """An epoch of CD-1. learnergy cannot pool while it trains, and does not."""
    x, (_, channels, *size) = torch.from_numpy(images), images.shape
    lr = LR / images[0].size  # both gradients are sums over positions
    options: dict[str, Any] = dict(
        PLAIN_SGD, method=rl.CD(1), lr=lr, epochs=1, batch_size=batch
    )

    def learnergy() -> None:
        model = LearnergyConvRBM(
            tuple(size), (kernel, kernel), filters, channels, learning_rate=lr
        )
        model.fit(torch.utils.data.TensorDataset(x, x[:, 0, 0, 0]), batch, 1)

    def ours(pool: int) -> None:
        rl.fit(rl.ConvRBM(channels, filters, kernel, pool), images, **options)

    job = {"rbmlib": lambda: ours(pool), "learnergy": learnergy}
    return job if pool == 1 else job | {"unpooled": lambda: ours(1)}


def discriminative(data: np.ndarray, labels: np.ndarray, n: int, batch: int) -> Job:
    """An epoch of exact discriminative training, with plain SGD."""
    x, y, K = torch.from_numpy(data), torch.tensor(labels).long(), int(labels.max()) + 1
    options: dict[str, Any] = dict(PLAIN_SGD, method=None, epochs=1, batch_size=batch)

    def ours() -> None:
        rl.fit(
            rl.ClassificationRBM(x.shape[1], n, K, generative=0), x, labels=y, **options
        )

    def learnergy() -> None:
        model = DiscriminativeRBM(x.shape[1], n, K, learning_rate=LR)
        model.fit(torch.utils.data.TensorDataset(x, y), batch, 1)

    return {"rbmlib": ours, "learnergy": learnergy}


def sampling(model: rl.RBM, start: Any, steps: int) -> Job:
    x = torch.as_tensor(start)
    W, b, c = (p.detach() for p in model.parameters())
    theirs, other = as_rbms(model), LearnergyRBM(len(b), len(c)).to(W.dtype)
    other.W.data, other.a.data, other.b.data = W.T.contiguous(), b, c
    estimator = BernoulliRBM(len(c), random_state=0)
    estimator.components_ = np.asfortranarray(W.cpu().numpy())
    estimator.intercept_visible_, estimator.intercept_hidden_ = (
        b.cpu().numpy(),
        c.cpu().numpy(),
    )

    def sklearn() -> None:
        v = start
        for _ in range(steps):
            v = estimator.gibbs(v).astype(start.dtype)  # or NumPy would use float64

    def rbms() -> None:
        theirs.sample_state({"visible": x, "weights": x[:, 0]}, steps)

    @torch.no_grad()
    def learnergy() -> None:
        v = x
        for _ in range(steps):
            v = other.visible_sampling(other.hidden_sampling(v)[1])[1]

    return {
        "rbmlib": lambda: rl.sample(
            model, len(x), steps, sampler=rl.Gibbs(), init=start, seed=0
        ),
        "scikit-learn": sklearn,
        "rbms": rbms,
        "learnergy": learnergy,
        "matmul": products(model, len(x), 2 * steps),
    }


def tempering(model: rl.RBM, start: Any, steps: int) -> Job:
    x, theirs = torch.as_tensor(start), as_rbms(model)
    betas = torch.linspace(1, 0.55, 10)
    sampler = rl.ParallelTempering(betas)

    def rbms() -> None:
        rising = betas.flip(0).to(x)
        rungs = [theirs.init_chains(len(x), start_v=x) for _ in rising]
        for _ in range(steps):
            rungs = [
                theirs.sample_visibles(theirs.sample_hiddens(chains, beta), beta)
                for chains, beta in zip(rungs, rising.tolist(), strict=True)
            ]
            rungs, _, _ = swap_configurations(rungs, theirs, rising)

    def ours() -> None:
        rl.sample(model, len(x), steps, sampler=sampler, init=start, seed=0)

    dense = products(model, 10 * len(x), 2 * steps)
    return {"rbmlib": ours, "rbms": rbms, "matmul": dense}


def log_z(model: rl.RBM) -> Job:
    theirs, n, chunk = as_rbms(model), model.n_hidden, 2**9
    states = model.hidden.states(torch.arange(2**n)).float()

    def rbms() -> float:  # in chunks that stay in the cache, which is faster for it
        parts = [compute_partition_function(theirs, h) for h in states.split(chunk)]
        return torch.tensor(parts, dtype=torch.float64).logsumexp(0).item()

    if abs(rbms() - rl.exact_log_z(model)) > 0.01:
        raise AssertionError("The two libraries disagree about log Z.")
    dense = products(model, chunk, 2**n // chunk)
    return {"rbmlib": lambda: rl.exact_log_z(model), "rbms": rbms, "matmul": dense}


def annealing(model: rl.RBM, data: Any, chains: int, temperatures: int) -> Job:
    theirs = as_rbms(model)
    return {
        "rbmlib": lambda: rl.ais_log_z(
            model, data, chains, temperatures, anchored=False, seed=0
        ),
        "rbms": lambda: compute_partition_function_ais(chains, temperatures, theirs),
        "matmul": products(model, chains, 2 * temperatures),
    }

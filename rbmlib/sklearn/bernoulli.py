"""A replacement for scikit-learn's BernoulliRBM."""

import copy
import time
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
)
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted
from torch import Generator, Tensor
from torch.nn.functional import logsigmoid

from .. import fast
from ..arguments import amount, count, generator
from ..couplings import Dense
from ..data.batches import Batches
from ..data.inputs import CHUNK, Data, Rows, as_array, as_tensor, layer_values
from ..machine import Machine
from ..models.base import is_finite
from ..models.rbm import RBM
from ..samplers.gibbs import PCD, Chains, Sampler, sweeps
from ..sampling import check_sampler
from ..scores import log_likelihood
from ..training.reweigh import reweigh
from ..training.run import Run
from ..training.team import Team
from ..units import Binary
from .features import all_or_nothing, features, float_type

NAMES = "components_", "intercept_visible_", "intercept_hidden_"  # W, b and c
FLIPS = 2**23  # hidden fields that `score_samples` may spend on extra flips


class BernoulliRBM(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """A binary RBM, trained by plain SGD, with scikit-learn's parameters and methods.

    Unlike theirs, it shuffles the rows, weighs a short batch correctly, starts the
    visible biases from the data, and refuses values outside [0, 1].

    Args:
        n_components: The number of hidden units.
        learning_rate: The constant rate of SGD.
        batch_size: The most rows in a batch, and the number of chains.
        n_iter: Epochs.
        verbose: Whether to print the pseudo-likelihood after each epoch.
        method: `rl.CD(k)`, `rl.PCD(k)` or `rl.ParallelTempering(betas)`. The default is
            `rl.PCD(1)`, as in scikit-learn, after which `fit` shifts the hidden biases
            to give any clusters their shares.

    Attributes:
        components_: W, of shape (n_components, n_features).
        intercept_visible_: b.
        intercept_hidden_: c.
        h_samples_: The hidden states of the chains.

    >>> from rbmlib.sklearn import BernoulliRBM
    >>> BernoulliRBM(4, random_state=0).fit_transform(bars).shape
    (16, 4)
    """

    components_: np.ndarray
    intercept_visible_: np.ndarray
    intercept_hidden_: np.ndarray
    h_samples_: np.ndarray

    def __init__(
        self,
        n_components: int = 256,
        *,
        learning_rate: float = 0.1,
        batch_size: int = 10,
        n_iter: int = 10,
        verbose: int = 0,
        random_state: Any = None,
        method: Sampler | None = None,
    ) -> None:
        self.n_components, self.learning_rate = n_components, learning_rate
        self.batch_size, self.n_iter, self.verbose = batch_size, n_iter, verbose
        self.random_state, self.method = random_state, method

    @classmethod
    def from_sklearn(cls, fitted: Any) -> Self:
        """A copy of one of scikit-learn's own, with all that it has learnt."""
        check_is_fitted(fitted, NAMES)
        ours = cls(**fitted.get_params())
        learnt = {k: x for k, x in vars(fitted).items() if k.endswith(("_", "_config"))}
        ours.__dict__.update(copy.deepcopy(learnt))
        return ours

    def to_model(self) -> RBM:
        """A copy as an `rl.RBM`, for `rl.sample`, `rl.save` and the rest."""
        check_is_fitted(self, NAMES)
        return RBM.from_parameters(*(getattr(self, name) for name in NAMES))

    @all_or_nothing
    @fast.within_quota()
    def fit(self, X: Data, y: Data = None) -> Self:
        """Train a new model. The arithmetic is in float32, whatever the dtype of X."""
        X, epochs = features(self, X, reset=True), count(self.n_iter, "n_iter", least=0)
        rng = _generator(check_random_state(self.random_state))
        run, examples = self._begin(X, rng, fresh=True)
        machine, (_, batches) = run.model.machine(), examples.plan(self.batch_size)
        for epoch in range(1, epochs + 1):
            began = time.perf_counter()
            for _, index in examples.epoch(batches, rng):
                run.update(machine, examples.states(index, rng))
            if self.verbose:
                score = _pseudo(machine, examples.rows, generator(0)).mean()
                print(
                    f"[BernoulliRBM] Iteration {epoch}, pseudo-likelihood = "
                    f"{score:.2f}, time = {time.perf_counter() - began:.2f}s"
                )
        if (
            self.method is None
            and epochs
            and all(map(is_finite, run.model.parameters()))
        ):
            reweigh(machine, examples.starts(min(len(examples), 2000), rng), rng)
        self.__dict__.pop("random_state_", None)
        return self._keep(run, float_type(X))

    @all_or_nothing
    @fast.within_quota()
    def partial_fit(self, X: Data, y: Data = None) -> Self:
        """One update, with all of X as its batch."""
        fresh = not hasattr(self, "components_")
        X, rng = features(self, X, reset=fresh), self._noise()
        run, examples = self._begin(X, rng, fresh)
        run.update(*examples.batch(slice(None), rng))  # type: ignore[arg-type]
        return self._keep(run, float_type(X if fresh else self.components_))

    @fast.within_quota()
    def transform(self, X: Data) -> np.ndarray:
        """p(H = 1 | v) for each row."""
        check_is_fitted(self, NAMES)
        X = features(self, X)
        W, _, c = (np.asarray(getattr(self, name), float_type(X)) for name in NAMES)
        field = X.astype(W.dtype, copy=False) @ W.T  # sparse, if X is
        field += c
        return torch.from_numpy(field).sigmoid_().numpy()

    @fast.within_quota()
    def gibbs(self, v: Data) -> np.ndarray:
        """One Gibbs step from each row, with fresh noise at every call."""
        machine = self._machine(torch.float32)
        v = layer_values(v, machine.visible, machine.b, "v")
        return sweeps(machine, v, 1, self._noise())[0].bool().numpy()

    @fast.within_quota()
    def score_samples(self, X: Data) -> np.ndarray:
        """The pseudo-likelihood of each row. It is exact for a small X; for a large one
        it is estimated from a few random features of each row, or from one."""
        machine = self._machine(torch.float64)
        rows = Rows(X := features(self, X), machine.visible, machine.b, "X")
        rng = _generator(check_random_state(self.random_state))
        return _pseudo(machine, rows, rng).numpy().astype(float_type(X))

    def score(self, X: Data, y: Data = None) -> float:
        """The mean pseudo-likelihood, by which a search can compare settings."""
        return float(self.score_samples(X).mean())

    def log_likelihood(self, X: Data) -> np.ndarray:
        """log p(v) for each row of bits, as from `rl.log_likelihood`."""
        return log_likelihood(self.to_model(), features(self, X)).numpy()

    def _begin(self, X: Data, rng: Generator, fresh: bool) -> tuple[Run, Batches]:
        """A run that starts anew, or from this estimator's attributes."""
        method = check_sampler(PCD(1) if self.method is None else self.method, "method")
        chains = method.chains or count(self.batch_size, "batch_size")
        if amount(self.learning_rate, "learning_rate") == 0:
            raise ValueError("learning_rate must be greater than 0.")
        if fresh:
            model = RBM(X.shape[1], count(self.n_components, "n_components"), seed=rng)
        else:
            machine: Any = self._machine(torch.float32)
            model = RBM.from_parameters(machine.coupling.W, machine.b, machine.c)
        examples = model.batches(X, None, "X")
        examples.prepare(model)
        state = method.start(examples.starts(chains, rng))
        if not fresh and type(getattr(self, "_replicas", None)) is type(state):
            state = self._replicas
        elif not fresh and hasattr(self, "h_samples_"):
            h = layer_values(self.h_samples_, machine.hidden, machine.c, "h_samples_")
            state = method.start(machine.sample_visible(h, rng))
        sgd: Any = Descent(list(model.parameters()), float(self.learning_rate))
        return Run(
            model, method, sgd, None, 0, 0, Team(), rng, rng, state, None
        ), examples

    @torch.no_grad()
    def _keep(self, run: Run, dtype: Any) -> Self:
        if not all(map(is_finite, run.model.parameters())):
            raise ValueError("Training diverged. Lower learning_rate.")
        h = run.model.machine().sample_hidden(run.chains.v, run.rng)
        for name, x in zip(
            (*NAMES, "h_samples_"), (*run.model.parameters(), h), strict=True
        ):
            setattr(self, name, x.numpy(force=True).astype(dtype, copy=False))
        self._replicas: Any = None if type(run.chains) is Chains else run.chains
        return self

    def _machine(self, dtype: torch.dtype) -> Machine:
        check_is_fitted(self, NAMES)
        arrays = (as_array(getattr(self, name), name) for name in NAMES)
        W, b, c = (as_tensor(x, dtype, torch.device("cpu")) for x in arrays)
        return Machine(Binary(len(b)), Binary(len(c)), Dense(W), b, c)

    def _noise(self) -> Generator:
        if not hasattr(self, "random_state_"):
            self.random_state_ = check_random_state(self.random_state)
        return _generator(self.random_state_)

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class Descent(NamedTuple):
    """torch's SGD without its hooks, which take longer than a small model's step."""

    parameters: list[Any]
    lr: float

    def step(self) -> None:
        for p in self.parameters:
            p.sub_(p.grad, alpha=self.lr)


def _generator(state: np.random.RandomState) -> Generator:
    return generator(int(state.randint(2**31)))


@torch.no_grad()
def _pseudo(machine: Any, rows: Rows, rng: Generator) -> Tensor:
    """m times the mean of log σ(F(v with v_j flipped) − F(v)), over all j or some."""
    (n, m), F = machine.coupling.W.shape, machine.hidden.log_normalizer
    J, columns = min(m, 1 + FLIPS // (len(rows) * n)), machine.coupling.W.T.contiguous()

    def score(v: Tensor) -> Tensor:
        first = torch.randint(m, (len(v), 1), generator=rng) if m > J else 0
        j = ((first + torch.arange(J) * m // J) % m).expand(len(v), J)
        change, phi = 1 - 2 * v.gather(1, j), machine.hidden_field(v)[:, None]
        rise = F(phi) - F(phi + change[..., None] * columns[j]) - change * machine.b[j]
        return m * logsigmoid(rise).mean(1)

    return rows.map(score, 1 + CHUNK // (J * n))

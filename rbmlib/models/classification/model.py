"""The classification RBM: a label is one more visible unit, which can be summed out."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import one_hot, pad

from ... import fast
from ...arguments import Seed, amount, count
from ...couplings import Dense
from ...data.batches import pair, refuse_gaps
from ...data.inputs import CHUNK, Data, Rows, as_array, as_tensor, layer_values
from ...machine import Machine
from ...samplers.gibbs import CD, PCD, NoChains, Sampler
from ...samplers.jumps import Jumps
from ...units import Binary
from ..base import check_parameters, piecewise
from ..conditional import Given
from ..rbm import RBM
from .labelled import Labelled
from .votes import class_rates, class_sums

GENERATIVE = 0.1  # the weight from which p(v) is a goal, and no longer a regulariser


class ClassificationRBM(RBM):
    """An RBM over `n_visible` binary features followed by a one-hot label. The label's
    columns of W are called U, and its part of b is called d.

    `fit(model, v, labels=y)` climbs the mean of log p(y | v) over the labelled rows,
    plus `generative` times the mean of log p(v) over all rows: 0 is discriminative
    training, and 1 generative. A label of −1 marks a row without one. Features between
    0 and 1 are used as they stand.

    >>> model = rl.ClassificationRBM(9, 8, n_classes=2)
    >>> history = rl.fit(model, bars, labels=bars[:, 0], epochs=500, seed=0)
    >>> model.predict(bars).tolist() == bars[:, 0].tolist()
    True
    """

    prior, tries_penalties, beside = 0.0, False, True
    share = 1.0  # of the training rows that have labels

    def __init__(
        self,
        n_visible: int,
        n_hidden: int,
        n_classes: int,
        *,
        generative: float = 0.01,
        seed: Seed = 0,
        dtype: torch.dtype = torch.float32,
    ) -> None:
        m, K = count(n_visible, "n_visible"), count(n_classes, "n_classes")
        layer = [("binary", m), ("categorical", K)]
        super().__init__(m + K, n_hidden, visible=layer, seed=seed, dtype=dtype)
        self.n_features, self.n_classes = m, K
        self.generative = amount(generative, "generative")
        if self.generative > 1:
            raise ValueError(f"generative must lie between 0 and 1, not {generative}.")
        self.c.data.fill_(-4)  # units that start off become selective, and overfit less

    @property
    def U(self) -> Tensor:
        return self.W[:, self.n_features :]

    @property
    def d(self) -> Tensor:
        return self.b[self.n_features :]

    def posterior(self, phi: Tensor) -> Tensor:
        """log p(y | v) for every y, from the hidden fields that v alone gives."""
        return (self.d + class_sums(phi, self.U.T)).log_softmax(-1)

    @piecewise
    def forward(self, v: Data) -> Tensor:
        """log p(y | v), with a column for each class. Gradients pass through."""
        v = layer_values(v, Binary(self.n_features), self.W, "v")
        phi = self.machine().hidden_field(pad(v, (0, self.n_classes)))
        return self.posterior(phi.reshape(-1, self.n_hidden)).view(
            *v.shape[:-1], self.n_classes
        )

    @fast.within_quota()
    @torch.no_grad()
    def predict_proba(self, v: Data) -> Tensor:
        """p(y | v) for a data set of any size."""
        check_parameters(self)
        rows = Rows(v, Binary(self.n_features), self.W, "v")
        return rows.map(self, 1 + CHUNK // self.n_hidden).exp()

    def predict(self, v: Data) -> Tensor:
        """The likeliest class for each row."""
        return self.predict_proba(v).argmax(1)

    def joined(self, v: Data, labels: Data) -> Tensor:
        """States of the whole visible layer, for `free_energy` and the scores."""
        data = self.batches(v, labels, "data")
        return data.states(torch.arange(len(data)), None)

    def given(self, labels: Data) -> Given:
        """p(v | y) for one label or for each of several, to `sample` from."""
        y = self.checked(labels, least=0)
        return Given(self, one_hot(y, self.n_classes).to(self.W))

    def read(self, context: Tensor, lengths: Any = None) -> Tensor:
        return context

    def emit(self, y: Tensor) -> Machine:
        m, c = self.n_features, self.c + y @ self.U.T
        b = self.b[:m].expand(*y.shape[:-1], m)
        return Machine(Binary(m), self.hidden, Dense(self.W[:, :m].contiguous()), b, c)

    def criterion(self, log_p: Callable[[Tensor], Tensor], v: Tensor) -> Tensor:
        x, y = v.split([self.n_features, self.n_classes], 1)
        labels = torch.eye(self.n_classes).to(v)
        joint = torch.stack(
            [log_p(torch.cat([x, k.expand_as(y)], 1)) for k in labels], 1
        )
        discriminative = (y * joint.log_softmax(1)).sum(1) / self.share
        return discriminative + self.generative * joint.logsumexp(1)

    def contrast(self, machine: Machine, v: Tensor, samples: Tensor) -> Tensor:
        """Every term is a weighted sum of ∇F(x, y) over rows x and classes y."""
        N, S, m = len(v), len(samples), self.n_features
        x, y = torch.cat([v, samples]), v[:, m:]
        x[:, m:] = 0
        with torch.no_grad():
            phi = machine.hidden_field(x)
            p = self.posterior(phi).exp()
            labelled = (y.sum(1, keepdim=True) * p[:N] - y) / self.share
            data = (labelled - self.generative * p[:N]) / N
            r = torch.cat([data, self.generative * p[N:] / max(S, 1)])
            h, dU = class_rates(phi, self.U.T, r)
            dW = torch.empty_like(self.W) if self.W.grad is None else self.W.grad
            Dense(self.W).outer(h, x, h.new_ones(N + S), out=dW)
            db = r.sum(1) @ x
            dW[:, m:], db[m:] = dU.T, r.sum(0)
        for parameter, slope in (self.W, dW), (self.b, db), (self.c, h.sum(0)):
            parameter.grad = slope if parameter.requires_grad else None
        return phi[:N].sigmoid()

    def is_plain(self, machine: Machine) -> bool:
        return False

    def method(self) -> Sampler:
        if self.generative >= GENERATIVE:
            return Jumps(PCD(5))
        return CD(1) if self.generative else NoChains()

    def scores(self) -> dict[str, Callable[[Any, Tensor], Tensor]]:
        return {"accuracy": _accuracy, "label_log_likelihood": _label_log_likelihood}

    def batches(
        self, data: Data, context: Data, name: str, missing: bool = False
    ) -> Labelled:
        refuse_gaps(missing, "The exact p(y | v) needs all of v.")
        data, labels = pair(data, context, name, "labels", "y")
        rows = Rows(data, Binary(self.n_features), self.W, name)
        y = self.checked(labels, least=-1)
        if y.shape != (len(rows),):
            raise ValueError(
                f"{name} has {len(rows)} rows, and its labels have shape "
                f"{tuple(y.shape)}. Give one class number for each row."
            )
        return Labelled(self, rows, y)

    def checked(self, labels: Data, least: int) -> Tensor:
        y = as_tensor(as_array(labels, "labels"), torch.float64, self.W.device)
        wrong = (y != y.round()) | (y < least) | (y >= self.n_classes)
        if wrong.any() or y.ndim > 1 or y.numel() == 0:
            found = f"{y[wrong][0]:g}" if wrong.any() else f"shape {tuple(y.shape)}"
            raise ValueError(
                f"labels must be a list of whole numbers from 0 to {self.n_classes - 1}"
                f"{', or −1 for none' * -least}; found {found}. For labels of any "
                "other kind, use rbmlib.sklearn.RBMClassifier."
            )
        return y.long()

    def encode(self, v: Data) -> Data:
        if as_array(v, "v").shape[-1:] == (self.n_features,):
            raise ValueError("These rows have no labels. Pass model.joined(v, labels).")
        return v

    def config(self) -> dict[str, Any]:
        sizes = {"n_visible": self.n_features, "n_hidden": self.n_hidden}
        return sizes | {"n_classes": self.n_classes, "generative": self.generative}


def _label_log_likelihood(model: ClassificationRBM, v: Tensor) -> Tensor:
    return (model(v[:, : model.n_features]) * v[:, model.n_features :]).sum(1)


def _accuracy(model: ClassificationRBM, v: Tensor) -> Tensor:
    x, y = v[:, : model.n_features], v[:, model.n_features :]
    return (model.predict(x) == y.argmax(1)).double()

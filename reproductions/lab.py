"""What the experiments share: their size, their data, and how they train and score."""

import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import rbmlib as rl

Row = dict[str, Any]  # one line of a result file
SEED = 0


@dataclass(frozen=True)
class Lab:
    """A quick lab runs the same code for a moment, on stand-in data that needs no
    download. That tests the experiment, and its numbers mean nothing."""

    quick: bool
    folder: Path  # where trained models are left

    def size(self, full: Any, quick: Any) -> Any:
        return quick if self.quick else full

    def grey_digits(self) -> np.ndarray:
        load = self.size(rl.datasets.mnist, rl.datasets.mnist_sample)
        return load()[0][: self.size(None, 600)] / np.float32(255)

    def digits(self) -> list[np.ndarray]:
        """The training, validation and test bits of MNIST."""
        if self.quick:
            return np.split(self.grey_digits() > 0.5, 3)
        return self.splits(rl.datasets.binarized_mnist)

    def splits(self, load: Any) -> list[np.ndarray]:
        if self.quick:  # synthetic coins
            return list(np.random.default_rng(SEED).random((3, 200, 30)) < 0.3)
        return [load(split) for split in ("train", "valid", "test")]

    def train(
        self, model: rl.Model, *data: Any, seed: int = SEED, **settings: Any
    ) -> tuple[rl.History, Row]:
        """Fit a model. Return its history, and a record of how it was done."""
        settings["epochs"] = self.size(settings["epochs"], 2)
        record = {name: describe(x) for name, x in settings.items()}
        began = time.perf_counter()
        history = rl.fit(model, *data, seed=seed, **settings)
        seconds = round(time.perf_counter() - began, 1)
        return history, {"settings": record, "seed": seed, "training_seconds": seconds}

    def anneal(self, model: rl.Model, splits: Any, temperatures: int) -> Row:
        """Score a large model from both sides."""
        train, valid, test = splits
        K = self.size(temperatures, 1000)
        z = rl.ais_log_z(model, train, 100, K, anchored=False, seed=SEED)
        back = rl.raise_log_likelihood(
            model, test, 2, K, rows=self.size(100, 10), base=train, seed=SEED
        )
        return scores(model, z, train=train, valid=valid, ours=test) | {
            "stderr": z.stderr,
            "ais": {"log_z": z.value, "ess": z.ess, "chains": 100, "temperatures": K},
            "raise": {"value": back.value, "stderr": back.stderr, "ess": back.ess}
            | {"chains": 2, "rows": len(back.rows), "temperatures": K},
        }


def scores(model: rl.Model, log_z: Any, **splits: Any) -> Row:
    """The mean log-likelihood of each split."""
    return {
        name: rl.log_likelihood(model, v, log_z).double().mean().item()
        for name, v in splits.items()
    }


def describe(setting: Any) -> Any:
    """A setting as JSON can hold it."""
    if isinstance(setting, partial):
        return {"class": describe(setting.func), **setting.keywords}
    if isinstance(setting, type):
        return setting.__name__
    return repr(setting) if isinstance(setting, rl.Sampler) else setting

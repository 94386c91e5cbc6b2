"""Larochelle et al. (2012): the classification RBM on MNIST, by its test error.
The settings were chosen on the last 10,000 training digits."""

from collections.abc import Iterator

import numpy as np

import rbmlib as rl

from .lab import SEED, Lab, Row

FEW = 800  # labels
ENTRANTS: dict[str, tuple[float | None, int, float, Row]] = {
    # The published figure, hidden units, the weight of log p(v), and options of fit.
    "Generative": (3.39, 500, 1, {"epochs": 15, "method": rl.CD(1)}),
    "Discriminative": (1.81, 500, 0, {"epochs": 15}),
    "Hybrid": (1.28, 1500, 0.01, {"epochs": 25, "lr": 0.01}),
    f"{FEW} labels alone": (None, 500, 0.05, {"epochs": 300}),
    f"{FEW} labels, and the other digits": (
        None,
        500,
        0.5,
        {"epochs": 10, "method": rl.PCD(1)},
    ),
}


def table(lab: Lab) -> Iterator[Row]:
    if lab.quick:
        train = test = tuple(x[:300] for x in rl.datasets.mnist_sample())
    else:
        train, test = rl.datasets.mnist("train"), rl.datasets.mnist("test")
    for label, (published, n, generative, settings) in ENTRANTS.items():
        v, y = train[0] / np.float32(255), train[1].astype(int)
        if "labels" in label:
            y[FEW:] = -1
        if "alone" in label:
            v, y = v[:FEW], y[:FEW]
        errors, seconds = [], []
        for seed in range(SEED, SEED + 3):
            model = rl.ClassificationRBM(
                784, lab.size(n, 20), 10, generative=generative, seed=seed
            )
            _, record = lab.train(model, v, y, seed=seed, **settings)
            errors.append(
                100 * np.mean(model.predict(test[0] / 255).numpy() != test[1])
            )
            seconds.append(record["training_seconds"])
        yield record | {
            "label": label,
            "published": published,
            "ours": np.mean(errors),
            "by_seed": errors,
            "model": {"n_hidden": n, "generative": generative},
            "seed": SEED,
            "training_seconds": max(seconds),
        }

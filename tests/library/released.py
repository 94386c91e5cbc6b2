"""Runs with no options, of which tests/fixtures/v1 has checkpoints from epoch 2 of 4.
Beside each is the model in which that release ended the run."""

import numpy as np
import pandas as pd

import rbmlib as rl

BARS = rl.datasets.bars_and_stripes()
WAVES = np.sin(np.arange(60.0).reshape(20, 3) ** 2)
TABLE = pd.DataFrame({"x": WAVES[:, 0], "n": np.arange(20), "k": list("abcd") * 5})
SCARCE = np.where(np.arange(144).reshape(16, 9) % 10 == 0, BARS, np.nan)
RUNS = {
    "bits": lambda: (rl.RBM(9, 4), BARS, {"validation": BARS[::2], "patience": 9}),
    "real": lambda: (rl.RBM(3, 4, visible="gaussian"), WAVES, {}),
    "table": lambda: (rl.TableRBM(TABLE, 3), TABLE, {}),
    "scarce": lambda: (rl.RBM(9, 4), SCARCE, {"missing": True}),
    "context": lambda: (
        rl.ConditionalRBM(6, 4, 3),
        BARS[:, 3:],
        {"context": BARS[:, :3]},
    ),
    "labels": lambda: (
        rl.ClassificationRBM(9, 4, 2, generative=1),
        BARS,
        {"labels": BARS[:, 0]},
    ),
}


def train(name, **more):
    model, data, options = RUNS[name]()
    rl.fit(model, data, epochs=4, batch_size=8, seed=0, **options, **more)
    return model

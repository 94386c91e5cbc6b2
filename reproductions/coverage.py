"""Do the error bars of AIS, at its default settings, cover the exact log Z?"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

import rbmlib as rl
from rbmlib import toys
from rbmlib.annealing import MissedMode
from rbmlib.scores import MIN_ESS

from .hard import FIVE
from .lab import SEED, Lab, Row


def error_bars(lab: Lab) -> Iterator[Row]:
    random = toys.random_rbm(100, lab.size(16, 8), scale=1).float()
    rows = rl.sample(random, 1000, 100, seed=SEED)
    yield {"label": "Random weights, 100 × 16"} | _cover(lab, random, rows)
    digits, clusters = lab.digits()[0], toys.clusters(2000, 200, FIVE, 0.1, SEED)[0]
    cases: list[tuple[str, Any, Row]] = [
        ("Bars and stripes", rl.datasets.bars_and_stripes(), {}),
        ("DNA", lab.splits(rl.datasets.dna)[0], {}),
        ("Mushrooms", lab.splits(rl.datasets.mushrooms)[0], {}),
        ("Five clusters", clusters, {}),
        ("Five clusters, CD-1", clusters, {"method": rl.CD(1)}),
        ("MNIST, PCD-5", digits, {"method": rl.PCD(5)}),
        ("2,000 digits", digits[:2000], {}),
        ("2,000 digits, CD-1", digits[:2000], {"method": rl.CD(1), "l1": 0.001}),
    ]
    for label, data, settings in cases:
        model = rl.RBM(data.shape[1], lab.size(16, 8))
        _, record = lab.train(model, data, epochs=None, **settings)
        yield {"label": label} | _cover(lab, model, data[:10_000]) | record


def _cover(lab: Lab, model: rl.Model, data: object) -> Row:
    """Separate runs, each with a search for modes of its own."""
    runs, temperatures = lab.size((20, None), (1, 100))
    exact, errors, sigmas = rl.exact_log_z(model), [], []
    for seed in range(SEED, SEED + runs):
        with suppress(MissedMode):
            z = rl.ais_log_z(model, data, temperatures=temperatures, seed=seed)
            if z.ess >= MIN_ESS:  # otherwise log_likelihood would refuse it
                errors.append(abs(z.value - exact))
                sigmas.append(errors[-1] / z.stderr)
    return {
        "published": None,
        "ours": int(np.less(sigmas, 2).sum()),
        "within_one": int(np.less(sigmas, 1).sum()),
        "accepted": len(errors),
        "runs": runs,
        "worst_error": max(errors, default=0),
        "seed": SEED,
    }

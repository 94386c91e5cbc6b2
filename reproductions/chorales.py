"""Boulanger-Lewandowski et al. (2012): the JSB chorales, in nats a frame."""

import hashlib
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Generator

import rbmlib as rl
from rbmlib.annealing import average
from rbmlib.samplers.gibbs import Chains

from .lab import SEED, Lab, Row

AGREEMENT = 0.1  # between AIS and RAISE, for a figure to count
RECURRENT: dict[str, tuple[float | None, Row, Row]] = {  # published, model, training
    "Biases only": (
        -6.27,
        {"n_hidden": 150, "n_recurrent": 320, "weights": "fixed", "dropout": 0.65},
        {"epochs": 100, "l1": 5e-5},
    ),
    "All parameters, low-rank": (
        None,
        {"n_hidden": 64, "n_recurrent": 320, "rank": 32, "dropout": 0.65},
        {"epochs": 100, "l1": 7e-5},
    ),
    "All parameters, full": (
        None,
        {"n_hidden": 32, "n_recurrent": 100, "weights": "full", "dropout": 0.6},
        {"epochs": 70, "l1": 1e-5},
    ),
}


class Exactly(rl.CD):
    """With no weights F is linear in v, so the mean gives the exact model term."""

    def step(self, machine: rl.Machine, chains: Chains, rng: Generator) -> Chains:
        return Chains(machine.visible.mean(machine.b))


def pieces(lab: Lab) -> list[list[np.ndarray]]:
    if lab.quick:  # synthetic coins
        coins = np.random.default_rng(SEED).random((3, 4, 20, 88)) < 0.05
        return list(map(list, coins))
    return [rl.datasets.jsb_chorales(split) for split in ("train", "valid", "test")]


def independent(n_recurrent: int, **options: Any) -> rl.RNNRBM:
    model = rl.RNNRBM(88, 1, n_recurrent, weights="fixed", **options)
    model.W.requires_grad_(False).zero_()
    return model


def table(lab: Lab) -> Iterator[Row]:
    train, valid, test = pieces(lab)
    frames = [np.concatenate(split) for split in (train, valid, test)]
    chords = np.unique(np.concatenate(frames), axis=0)

    p = (frames[0].sum(0) + 0.5) / (len(frames[0]) + 1)
    each = np.log(np.where(frames[2], p, 1 - p)).sum(1)
    yield {"label": "Independent notes", "published": -11.06, "ours": each.mean()}

    static = rl.RBM(88, lab.size(400, 30))
    _, record = lab.train(
        static, frames[0], method=rl.PCD(10), epochs=200, lr=0.03, l1=2e-5
    )
    row: Row = {"label": "Static RBM", "published": None}
    yield row | record | lab.anneal(static, frames, 30_000)

    model = independent(lab.size(200, 8))
    _, record = lab.train(model, train, method=Exactly(), epochs=80, l1=3e-4)
    score = rl.log_likelihood(model, test).mean().item()
    yield {
        "label": "RNN, independent outputs",
        "published": None,
        "ours": score,
    } | record

    for label, (published, sizes, settings) in RECURRENT.items():
        model = rl.RNNRBM(88, **lab.size(sizes, sizes | {"n_recurrent": 8}))
        _, record = lab.train(model, train, method=rl.CD(10), **settings)
        path = lab.folder / f"chorales-{model.emits}.safetensors"
        rl.save(model, path)
        record |= {
            "model": sizes,
            "sha256": hashlib.sha256(path.read_bytes()).hexdigest(),
        }
        z = rl.ais_log_z(
            model.given(valid), chords, 8, lab.size(500, 50), anchored=False, seed=SEED
        )
        F = model.given(valid).free_energy(frames[1]).detach()
        record["valid"] = -F.mean().item() - np.mean(z.value)
        row = {"label": label, "published": published}
        yield row | record | from_both_sides(lab, model, test, chords)


@torch.no_grad()
def from_both_sides(lab: Lab, model: rl.RNNRBM, test: list, chords: np.ndarray) -> Row:
    began, K = time.perf_counter(), lab.size(2000, 50)
    given = model.given(test)
    F = given.free_energy(np.concatenate(test)).double()
    z = rl.ais_log_z(
        given, chords, chains=16, temperatures=K, anchored=False, seed=SEED
    )
    log_z, stderr, ess = average(
        z.log_weights
    )  # as annealed, before any floor lifts it
    back = rl.raise_log_likelihood(model, test, 8, K, base=chords, seed=SEED)
    floor = rl.estimate.partial_log_z(given, model.batches(chords, None, "chords").rows)
    each = -F - log_z
    ours, ceiling = each.mean().item(), (-F - floor).mean().item()
    sums = np.array([x.sum().item() for x in each.split(list(map(len, test)))])
    return {
        "ours": ours,
        "stderr": stderr.norm().item() / len(F),
        "test_stderr": np.linalg.norm(sums - ours * np.array(list(map(len, test))))
        / len(F),
        "ais": {"ess": ess.median().item(), "chains": 16, "temperatures": K},
        "raise": {"value": back.value, "stderr": back.stderr, "chains": 8},
        "ceiling": ceiling,
        "chords": len(chords),
        "counts": abs(ours - back.value) <= AGREEMENT and ours < ceiling,
        "scoring_seconds": round(time.perf_counter() - began),
    }

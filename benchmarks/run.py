"""Time rbmlib beside its peers, and write results.json. Run it as `make bench`."""

import argparse
import json
import os
import platform
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch
from belief import belief_net
from contenders import (
    Job,
    annealing,
    convolution,
    discriminative,
    estimator,
    log_z,
    sampling,
    tempering,
    training,
)
from plain import rnn_generation, rnn_training, three_way
from scipy.sparse import csr_array
from sklearn.datasets import load_digits

import rbmlib as rl

TRIALS = 100
PEERS = ["scikit-learn", "rbms", "learnergy", "Pyro", "plain"]
PACKAGES = ["torch", "numpy", "numba", *PEERS[:3], "pyro-ppl"]


def photos(n: int, size: int) -> np.ndarray:
    """Crops of the photographs, as bits."""
    return (rl.datasets.crops(rl.datasets.photographs(), n, size) > 0.5).astype(
        np.float32
    )


def cases() -> Iterator[tuple[str, float, Callable[[], Job]]]:
    """Each job's name, the speed-up that it should reach, and how to prepare it."""
    digits = rl.datasets.binarized_mnist("train").astype(np.float32)
    trained = rl.pretrained("mnist-500")
    assert isinstance(trained, rl.RBM)
    rng, some = np.random.default_rng(0), digits[:5000]
    bars = rl.datasets.bars_and_stripes().astype(np.float32)

    def bits(rows: int, columns: int) -> np.ndarray:
        return (rng.random((rows, columns)) < 0.5).astype(np.float32)

    def narrow() -> rl.RBM:
        model = rl.RBM(784, 20)
        rl.fit(model, some, seed=0, progress=False)
        return model

    grey = (rl.datasets.mnist_sample()[0] / 255).astype(np.float32)
    double = rl.RBM.from_parameters(*(p.double() for p in trained.parameters()))
    small, deep = some.reshape(-1, 1, 28, 28), bits(2000, 4840).reshape(-1, 40, 11, 11)
    wide = some.astype(np.float64)
    rolls, (pixels, labels) = rl.datasets.jsb_chorales(), rl.datasets.mnist()
    shades, many = pixels[:20_000] / np.float32(255), rng.integers(1000, size=1000)
    tiny = load_digits().data / 16
    large = partial(
        estimator, method="fit", n_components=500, learning_rate=0.01, n_iter=1
    )
    yield from [
        ("Epoch, batches of 20", 3, lambda: training(digits, 500, 20)),
        ("Epoch, batches of 100", 3, lambda: training(digits, 500, 100)),
        ("Batches of 100, centred", 3, lambda: training(digits, 500, 100, centre=True)),
        ("Estimator, its defaults", 3, lambda: estimator(wide[:2000], "fit")),
        ("Estimator, batches of 20", 3, lambda: large(digits[:20_000], batch_size=20)),
        ("Estimator, batches of 100", 3, lambda: large(digits, batch_size=100)),
        ("Estimator, sparse", 3, lambda: large(csr_array(some), batch_size=100)),
        (
            "Estimator, 8 × 8 digits",
            1,
            lambda: estimator(tiny, "fit", n_components=100),
        ),
        (
            "Estimator, partial_fit",
            1,
            lambda: estimator(wide, "partial_fit", batch_size=100),
        ),
        ("Estimator, gibbs", 1, lambda: estimator(wide, "gibbs")),
        ("Estimator, transform", 1, lambda: estimator(digits, "transform")),
        ("Estimator, score_samples", 1, lambda: estimator(digits, "score_samples")),
        ("Gibbs, 20 chains", 4, lambda: sampling(trained, digits[:20], 1000)),
        ("Gibbs, 100 chains", 4, lambda: sampling(trained, digits[:100], 300)),
        ("Gibbs, 1,000 chains", 4, lambda: sampling(trained, digits[:1000], 50)),
        ("Tempering, 10 rungs", 3, lambda: tempering(trained, digits[:100], 30)),
        ("Exact log Z, 784 × 20", 10, lambda: log_z(narrow())),
        ("AIS, 100 chains", 5, lambda: annealing(trained, some, 100, 1000)),
        ("AIS, 1,000 chains", 5, lambda: annealing(trained, some, 1000, 200)),
        ("AIS, 784 × 20", 5, lambda: annealing(narrow(), some, 100, 2000)),
        ("Conv, 28 × 28", 2, lambda: convolution(small, 24, 7, 100, 1)),
        ("Conv, 28 × 28, pooled", 2, lambda: convolution(small, 24, 7, 100, 2)),
        ("Conv, 256 × 256", 2, lambda: convolution(photos(64, 256), 24, 7, 8, 1)),
        (
            "Conv, 256 × 256, pooled",
            2,
            lambda: convolution(photos(64, 256), 24, 7, 8, 2),
        ),
        ("9 × 4, Gibbs", 3, lambda: sampling(rl.RBM(9, 4), bars, 10_000)),
        ("9 × 4, training", 3, lambda: training(bars, 4, 16, 5000)),
        (f"9 × 4, {TRIALS} trials", 3, lambda: training(bars, 4, 16, 5000, TRIALS)),
        (
            "RNN-RBM, against a loop",
            5,
            lambda: rnn_training(rolls, "low-rank", "looped"),
        ),
        (
            "RNN-RBM, against a batch",
            1,
            lambda: rnn_training(rolls, "low-rank", "batched"),
        ),
        (
            "Biases only, against a loop",
            5,
            lambda: rnn_training(rolls, "fixed", "looped"),
        ),
        (
            "Biases only, against a batch",
            1,
            lambda: rnn_training(rolls, "fixed", "batched"),
        ),
        ("RNN-RBM, generating", 3, lambda: rnn_generation(rolls, "low-rank", 500)),
        ("Biases only, generating", 3, lambda: rnn_generation(rolls, "fixed", 500)),
        (
            "Labels, 10 classes",
            3,
            lambda: discriminative(shades, labels[:20_000], 500, 100),
        ),
        (
            "Labels, 1,000 classes",
            3,
            lambda: discriminative(shades[:1000], many, 500, 100),
        ),
        ("Three-way, 13 × 13", 2, lambda: three_way(13, 200, 100, 20_000)),
        ("Three-way, 40 × 40", 2, lambda: three_way(40, 500, 200, 3000)),
        ("Belief net, NVIL", 2, lambda: belief_net(digits[:20_000], 100, True)),
        (
            "Belief net, running mean",
            2,
            lambda: belief_net(digits[:20_000], 100, False),
        ),
        ("Belief net, batches of 20", 2, lambda: belief_net(some, 20, True)),
        ("Training, half on", 1, lambda: training(bits(5000, 784), 500, 100)),
        ("Training, grey levels", 1, lambda: training(grey, 500, 100, 2)),
        ("Training, batches of 1,000", 1, lambda: training(digits, 500, 1000)),
        ("Training, 4,096 × 2,048", 1, lambda: training(bits(2000, 4096), 2048, 100)),
        ("Training, float64", 1, lambda: training(wide, 500, 100, 2)),
        ("Gibbs, untrained", 1, lambda: sampling(rl.RBM(784, 500), some[:100], 200)),
        (
            "Gibbs, 4,096 × 2,048",
            1,
            lambda: sampling(rl.RBM(4096, 2048), bits(100, 4096), 20),
        ),
        ("Conv, 40 channels", 1, lambda: convolution(deep, 64, 5, 100, 1)),
        ("Gibbs, float64", 1, lambda: sampling(double, wide[:100], 100)),
    ]


def race(job: Job, repeats: int) -> dict[str, list[float]]:
    """Seconds for each contender, taking turns, after one round to warm up."""
    seconds: dict[str, list[float]] = {name: [] for name in job}
    for _ in range(repeats + 1):
        for name, call in job.items():
            time.sleep(0.15)  # lets the last contender's threads stop spinning
            began = time.perf_counter()
            call()
            if torch.cuda.is_initialized():
                torch.cuda.synchronize()
            seconds[name].append(time.perf_counter() - began)
    return {name: times[1:] for name, times in seconds.items()}


def start_up() -> dict[str, float]:
    """One-off costs, each in a new process."""

    def clock(setup: str, code: str, cache: str) -> float:
        script = (
            f"import time; {setup}; t = time.time(); {code}; print(time.time() - t)"
        )
        env = os.environ | {"NUMBA_CACHE_DIR": cache}
        return float(subprocess.check_output([sys.executable, "-c", script], env=env))

    load = "import rbmlib as rl; m = rl.pretrained('mnist-500')"
    draw, fit = (
        "rl.sample(m, 100, 1, sampler=rl.Gibbs())",
        "rl.fit(m, m.W[:100] > 1, epochs=1)",
    )
    with tempfile.TemporaryDirectory() as cache:
        return {
            "Importing torch": clock("pass", "import torch", cache),
            "Importing rbmlib after it": clock("import torch", "import rbmlib", cache),
            "First sample and fit after installing": clock(
                load, f"{draw}; {fit}", cache
            ),
            "First sample in a later process": clock(load, draw, cache),
            "First fit in a later process": clock(load, fit, cache),
        }


def cost(job: str, sizes: list[int]) -> list[dict[str, float]]:
    """The time and added peak memory of code that uses `size`, in new processes."""
    script = f"""if True:
        import sys, timeit, torch, rbmlib as rl
        def job(size):
            {job}
        def peak():
            return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
        job(16)
        before = peak()
        seconds = min(timeit.repeat(lambda: job(int(sys.argv[1])), number=1, repeat=3))
        print(seconds, (peak() - before) / 1024)
    """
    rows = []
    for size in sizes:
        output = subprocess.check_output([sys.executable, "-c", script, str(size)])
        seconds, megabytes = map(float, output.split())
        rows.append({"size": size, "seconds": seconds, "megabytes": megabytes})
    return rows


def growth() -> dict[str, list[dict[str, float]]]:
    """An epoch on 64 images by their side, on one piece by its length, and on 1,000
    rows by their number of classes."""
    return {
        "images": cost(
            "rl.fit(rl.ConvRBM(1, 24, 7), torch.rand(64, 1, size, size) < 0.2, "
            "method=rl.CD(1), epochs=1, batch_size=8)",
            [64, 128, 256, 512],
        ),
        "frames": cost(
            "rl.fit(rl.RNNRBM(88, 150, 128), torch.rand(size, 88) < 0.05, epochs=1)",
            [2000, 8000, 32_000],
        ),
        "classes": cost(
            "rl.fit(rl.ClassificationRBM(784, 500, size), torch.rand(1000, 784) < 0.2, "
            "labels=torch.arange(1000) % size, epochs=1)",
            [10, 100, 1000],
        ),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="rerun the jobs whose names match")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--out", type=Path, help="the JSON file to write")
    options = parser.parse_args()

    rows: list[dict[str, Any]] = []
    stored = options.only and options.out and options.out.exists()
    kept = json.loads(options.out.read_text("utf-8"))["rows"] if stored else []
    for name, target, prepare in cases():
        if not re.search(options.only, name):
            rows += [row for row in kept if row["name"] == name]
            continue
        seconds = race(prepare(), options.repeats)
        if "trials" in name:  # the time for one trial
            seconds["rbmlib"] = [t / TRIALS for t in seconds["rbmlib"]]
        medians = {who: statistics.median(times) for who, times in seconds.items()}
        best = min(t for who, t in medians.items() if who in PEERS)
        times = "  ".join(f"{who} {1000 * t:.0f}" for who, t in medians.items())
        print(
            f"{name:29}{best / medians['rbmlib']:5.1f}× of {target:2}×   ms: {times}",
            flush=True,
        )
        seconds = {who: [round(t, 5) for t in ts] for who, ts in seconds.items()}
        rows.append({"name": name, "target": target, "seconds": seconds})
    if options.out:
        cpu = torch.cpu.get_capabilities()["cpu_name"]
        vectors = torch.backends.cpu.get_cpu_capability()
        results = {
            "hardware": f"{cpu} ({vectors}, {platform.system()})",
            "threads": torch.get_num_threads(),
            "versions": {name: version(name) for name in PACKAGES},
            "start_up": start_up(),
            "growth": growth(),
            "rows": rows,
        }
        options.out.write_text(json.dumps(results, ensure_ascii=False) + "\n", "utf-8")


if __name__ == "__main__":
    main()

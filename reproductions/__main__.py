"""Run one experiment, and write its result file."""

import argparse
import json
import platform
import time
from collections.abc import Callable, Iterator
from importlib.metadata import version
from pathlib import Path

import torch

from . import (
    bars,
    belief,
    chorales,
    classifier,
    coverage,
    density,
    features,
    hard,
    mnist,
    motion,
)
from .lab import Lab, Row

HERE = Path(__file__).parent
EXPERIMENTS: dict[str, Callable[[Lab], Iterator[Row]]] = {
    "mnist-published": mnist.published_weights,
    "mnist-best": mnist.best,
    "mnist-fixed": mnist.best_on_fixed_bits,
    "mnist-methods": mnist.methods,
    "mnist-defaults": mnist.defaults,
    "mnist-20": mnist.twenty_hidden,
    "mnist-features": features.contest,
    "coverage": coverage.error_bars,
    "hard-cases": hard.table,
    "bars": bars.table,
    "density": density.dna_and_mushrooms,
    "motion": motion.walking,
    "chorales": chorales.table,
    "mnist-classifier": classifier.table,
    "mnist-belief": belief.table,
}


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m reproductions", description=__doc__)
    parser.add_argument("name", choices=EXPERIMENTS)
    parser.add_argument("--quick", action="store_true", help="a shrunken trial run")
    parser.add_argument("--out", type=Path, help="another folder for the output")
    options = parser.parse_args(arguments)

    scratch = HERE.parent / "_build" / ("quick" if options.quick else "models")
    lab = Lab(options.quick, options.out or scratch)
    results = lab.folder if options.quick or options.out else HERE / "results"
    lab.folder.mkdir(parents=True, exist_ok=True)

    began, rows = time.perf_counter(), []
    for row in EXPERIMENTS[options.name](lab):
        print(
            f"{row['label']}: {row['ours']:.2f} (published: {row['published']})",
            flush=True,
        )
        rows.append(row)
    result = {
        "quick": options.quick,
        "seconds": round(time.perf_counter() - began),
        "hardware": f"{torch.cpu.get_capabilities()['cpu_name']} ({platform.system()})",
        "threads": torch.get_num_threads(),
        "versions": {name: version(name) for name in ("torch", "numba")},
        "rows": rows,
    }
    path = results / f"{options.name}.json"
    path.write_text(json.dumps(result, indent=1, ensure_ascii=False) + "\n", "utf-8")
    print(f"Wrote {path}")


if __name__ == "__main__":
    main()

"""Time rbmlib beside rbms on a CUDA device, and write the results to the file named.

The data are synthetic: samples of the pretrained model, already on the device.
"""

import json
import statistics
import sys
from pathlib import Path

import torch
from contenders import annealing, sampling, tempering, training
from run import race

import rbmlib as rl


def main(out: Path) -> None:
    model, large = rl.pretrained("mnist-500").cuda(), rl.RBM(4096, 2048).cuda()
    v, wide = (
        rl.sample(model, 20_000, 200, sampler=rl.Gibbs(), seed=0),
        rl.sample(large, 5000, 1, sampler=rl.Gibbs(), seed=0),
    )
    jobs = {
        "Gibbs, 100 chains": sampling(model, v[:100], 2000),
        "Gibbs, 1,000 chains": sampling(model, v[:1000], 1000),
        "Gibbs, 20,000 chains": sampling(model, v, 200),
        "Gibbs, 4,096 × 2,048": sampling(large, wide[:1000], 200),
        "Tempering, 10 rungs": tempering(model, v[:100], 200),
        "AIS, 100 chains": annealing(model, v[:5000], 100, 2000),
        "AIS, 1,000 chains": annealing(model, v[:5000], 1000, 1000),
        "Training, batches of 20": training(v, 500, 20, 2),
        "Training, batches of 100": training(v, 500, 100, 10),
        "Training, batches of 1,000": training(v, 500, 1000, 100, record_every=100),
        "Training, 4,096 × 2,048": training(wide, 2048, 100, 10),
    }
    rows = []
    for name, job in jobs.items():
        seconds = race({who: job[who] for who in ("rbmlib", "rbms", "matmul")}, 3)
        ours, theirs, products = map(statistics.median, seconds.values())
        print(f"{name:29}{theirs / ours:5.1f}×  {ours:.3f} {theirs:.3f} {products:.3f}")
        seconds = {who: [round(t, 5) for t in ts] for who, ts in seconds.items()}
        rows.append({"name": name, "target": 2, "seconds": seconds})
    results = {"hardware": torch.cuda.get_device_name(), "torch": torch.__version__}
    out.write_text(
        json.dumps(results | {"rows": rows}, ensure_ascii=False) + "\n", "utf-8"
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))

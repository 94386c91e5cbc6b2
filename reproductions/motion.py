"""Taylor, Hinton and Roweis (2011): a conditional RBM that walks, and fills gaps.

The three walks of motion.mat are by Hsu, Pulli and Popović (2005), at 30 frames a
second. The longest gives the training and validation frames, and the other two are the
test.
"""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pooch
import scipy.io
from scipy.spatial.transform import Rotation

import rbmlib as rl
from rbmlib.datasets.walking import PARENTS

from .lab import SEED, Lab, Row

MD5 = "872b028220eafc4ec27aafb2e0282f44"
GAP = 30
TRAINING: Row = {"method": rl.CD(10), "epochs": 300}
BENDS = {"Knee": (1, 2, 3), "Hip": (9, 0, 2), "Elbow": (11, 12, 13)}  # three joints
PARTS = {"left leg": range(2, 5), "upper body": range(10, 18), "whole body": range(18)}


def walks(lab: Lab) -> list[np.ndarray]:
    if lab.quick:
        return [rl.datasets.walker(T, seed=T) for T in (150, 140, 600)]
    root = os.environ.get("RBMLIB_DATA") or pooch.os_cache("rbmlib")
    path = Path(root).expanduser() / "motion" / "motion.mat"
    if not path.exists() or pooch.file_hash(path, "md5") != MD5:
        raise FileNotFoundError(
            f"Save motion.mat, from github.com/taneishi/CRBM, as {path}. Its MD5 sum "
            f"must be {MD5}."
        )
    return list(map(positions, scipy.io.loadmat(path, squeeze_me=True)["Motion"]))


def positions(channels: np.ndarray) -> np.ndarray:
    """Where each joint is, in metres, for a pelvis that keeps only its height. The file
    gives a rotation vector, then an offset in millimetres, for each joint."""
    turns, offsets = channels.reshape(-1, 18, 2, 3).transpose(2, 1, 0, 3).copy()
    facing, places = [Rotation.identity(len(channels))], [offsets[0] * [0, 0, 1]]
    for joint, parent in enumerate(PARENTS[1:], 1):
        places.append(places[parent] + facing[parent].apply(offsets[joint]))
        facing.append(facing[parent] * Rotation.from_rotvec(turns[joint]))
    return np.concatenate(places, 1) / 1000


def stride(frames: np.ndarray) -> float:
    """The median number of frames in which the left ankle passes the right once."""
    joints = frames.reshape(-1, 18, 3)
    ahead = joints[:, 3, 0] - joints[:, 7, 0]
    wide = np.flatnonzero(abs(ahead) > 0.15)  # so that a wobble is not a step
    starts = wide[1:][np.diff(np.sign(ahead[wide])) > 0]
    return float(np.median(np.diff(starts))) if len(starts) > 1 else 0.0


def steps_kept(frames: np.ndarray) -> float:
    """The share of two-second stretches in which each foot gets well ahead."""
    joints = frames.reshape(-1, 18, 3)
    ahead = np.lib.stride_tricks.sliding_window_view(
        joints[:, 3, 0] - joints[:, 7, 0], 60
    )
    return float(100 * ((ahead.max(1) > 0.15) & (ahead.min(1) < -0.15)).mean())


def swing(frames: np.ndarray, a: int, at: int, b: int) -> float:
    """The range of a joint's angle from its 5th to its 95th percentile, in degrees, as
    seen from the side."""
    side = frames.reshape(-1, 18, 3) @ [1, 0, 1j]
    angle = np.angle((side[:, b] - side[:, at]) / (side[:, at] - side[:, a]), deg=True)
    return float(np.ptp(np.percentile(angle, [5, 95])))


def gaps(
    model: rl.AutoregressiveRBM, train: np.ndarray, held_out: list, part: range
) -> Row:
    """The RMS error of a hidden joint, in cm, when every other second is missing."""
    columns = np.isin(np.arange(54) // 3, part)
    errors: dict[str, list[np.ndarray]] = {"ours": [], "nearest": [], "linear": []}
    for truth in held_out:
        t = np.arange(len(truth))
        gone = (t // GAP % 2 == 1) & (t < len(truth) // GAP * GAP - 1)
        missing = gone[:, None] & columns
        seen = np.where(missing, np.nan, truth)
        filled = [
            model.fill(seen, steps=10, sampler=rl.Gibbs(), mean=True, seed=seed).numpy()
            for seed in range(5)
        ]
        guesses = {
            "ours": np.mean(filled, 0),
            "nearest": nearest(seen, train, model.order),
            "linear": np.stack([np.interp(t, t[~gone], x[~gone]) for x in truth.T], 1),
        }
        for name, guess in guesses.items():
            errors[name].append((guess - truth)[missing])
    return {
        k: 100 * np.sqrt(3 * np.mean(np.concatenate(x) ** 2)) for k, x in errors.items()
    }


def nearest(seen: np.ndarray, train: np.ndarray, order: int) -> np.ndarray:
    """Fill each frame from the training frame that best matches, on what the model
    would be given: its known entries, and the frames before it as filled so far."""
    windows = np.lib.stride_tricks.sliding_window_view(train, order + 1, 0)
    filled = seen.copy()
    for t in np.flatnonzero(np.isnan(seen).any(1)):
        best = np.nansum((windows - filled[t - order : t + 1].T) ** 2, (1, 2)).argmin()
        filled[t] = np.where(np.isnan(seen[t]), windows[best, :, -1], seen[t])
    return filled


def walking(lab: Lab) -> Iterator[Row]:
    *test, longest = walks(lab)
    train = longest[:-400]
    model = rl.AutoregressiveRBM(54, 200, order=6, visible="gaussian", jitter=0.3)
    _, record = lab.train(model, train, **TRAINING)
    path = lab.folder / "walker.safetensors"
    rl.save(model, path)
    record["sha256"] = hashlib.sha256(path.read_bytes()).hexdigest()

    # Ten runs of 1,000 frames, each after three seconds to get going from a standstill.
    seeds = range(SEED, SEED + lab.size(10, 2))
    runs = [
        model.generate(1090, sampler=rl.Gibbs(), mean=True, seed=s)[90:].numpy()
        for s in seeds
    ]
    measures = {"Stride (frames)": stride, "Time spent walking (%)": steps_kept} | {
        f"{name} range (°)": lambda x, joints=joints: swing(x, *joints)
        for name, joints in BENDS.items()
    }
    for label, measure in measures.items():
        each = [measure(run) for run in runs]
        row = {"ours": np.mean(each), "least": min(each), "most": max(each)}
        yield record | {"label": label, "published": None, "data": measure(train)} | row
    for name, part in PARTS.items():
        yield {"label": f"Gap: {name}", "published": None} | gaps(
            model, train, test, part
        )

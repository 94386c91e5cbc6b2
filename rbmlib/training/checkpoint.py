"""Checkpoints: a saved model, plus all that a run needs to go on unchanged."""

import hashlib
import json
import math
import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .. import storage
from ..arguments import Seed
from ..data.batches import Batches
from ..models.base import Model
from ..models.table import TableRBM
from .run import Run

REMEDY = "To start a new run, give checkpoint another path."


def describe(
    run: Run, data: Batches, validation: Batches | None, seed: Seed
) -> dict[str, Any]:
    """The settings that a checkpoint must share with the run that resumes it."""
    # Options that are unset vary between versions of torch.
    options = {name: x for name, x in sorted(run.optimizer.defaults.items()) if x}
    rows = data.rows
    return {
        "model": f"{run.model.config()} in {rows.dtype} on {rows.device.type}",
        "data": _identify(data),
        "validation": None if validation is None else _identify(validation),
        "patience": run.stopping and f"{run.stopping.patience} on {run.stopping.watch}",
        "trained": [
            name for name, p in run.model.named_parameters() if p.requires_grad
        ],
        "method": repr(run.method),
        "chains": len(run.chains.v),
        "optimizer": f"{type(run.optimizer).__name__}({options})",
        "schedule": type(run.scheduler).__name__,
        "weight_decay": run.weight_decay,
        "l1": run.l1 or None,
        "warm_up": run.warm_up if run.warm_up > 1 else None,
        "centre": run.mu is not None,
        "seed": None if seed is None else run.order.initial_seed(),
        "processes": run.team.size if run.team.size > 1 else None,
    }


def _identify(data: Batches) -> str:
    digest = hashlib.sha256()
    for chunk in data.contents():
        if data.rows.gaps:  # NaN has many spellings
            chunk = chunk.nan_to_num(math.inf)
        digest.update(chunk.cpu().numpy().tobytes())
    return f"{data.n_rows} rows with checksum {digest.hexdigest()[:16]}"


def write(run: Run, path: Path, settings: dict[str, Any]) -> None:
    tensors: dict[str, Tensor] = {}

    def set_aside(x: Any) -> Any:
        """JSON keeps the structure, with a name in the place of each tensor."""
        if not isinstance(x, Tensor):
            return x.item()  # a NumPy number
        name = f"run.{len(tensors)}"
        tensors[name] = x
        return {"tensor": name}

    chains = {k: _moved(x, "cpu") for k, x in vars(run.chains).items()}
    first, *others = run.team.gather({"rng": run.rng.get_state(), "chains": chains})
    state = first | {
        "settings": settings,
        "epoch": run.epoch,
        "optimizer": run.optimizer.state_dict(),
        "lam": run.lam,
        "history": run.history.records,
        "best": run.stopping and run.stopping.best,
    }
    if others:
        state |= {"others": others, "order": run.order.get_state()}
    if run.team.rank == 0:
        text = json.dumps(state, default=set_aside)
        storage.remove_partials(path)
        storage.write(run.model, path, tensors, {"run": text})


class Saved(NamedTuple):
    path: Path
    model: Model
    state: dict[str, Any]


def read(path: Path) -> Saved:
    model, tensors, texts = storage.read(path)
    if "run" not in texts:
        raise ValueError(f"{path} is a saved model and not a checkpoint. {REMEDY}")
    try:
        state = json.loads(
            texts["run"],
            object_hook=lambda d: tensors[d["tensor"]] if list(d) == ["tensor"] else d,
        )
        if lost := {"settings", "epoch", "optimizer", "rng", "chains"} - set(state):
            raise ValueError(f"it has no {min(lost)}")
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is damaged: {error}. {REMEDY}") from error
    return Saved(path, model, state)


def as_saved(model: Model, saved: Saved | None) -> Model:
    """The model that is to go on from a checkpoint. Tables in format version 1 had
    Gaussian units, so such a run needs a model that has them too."""
    old = saved and saved.model
    if not (isinstance(model, TableRBM) and isinstance(old, TableRBM)):
        return model
    as_then = [replace(column, measured="gaussian") for column in model.columns]
    if (old.columns, old.n_hidden) != (
        as_then,
        model.n_hidden,
    ) or as_then == model.columns:
        return model
    return old.to(model.W)


def resume(run: Run, saved: Saved, settings: dict[str, Any]) -> None:
    """Move a new run to where the checkpoint stands, if it is the same run."""
    path, model, state = saved
    # The number of processes changes that of chains, so it is the one to name.
    for name in sorted(settings, key=lambda name: name != "processes"):
        if (before := state["settings"].get(name)) != settings[name]:
            raise ValueError(
                f"{path} is from a run with {name} = {before}, and this one has "
                f"{settings[name]}. Repeat that run's arguments to resume it. {REMEDY}"
            )
    here = partial(_moved, device=run.rng.device)
    own = [state, *state.get("others", [])][run.team.rank]
    run.model.load_state_dict(model.state_dict())
    run.epoch, run.lam = state["epoch"], here(state["lam"])
    run.history.records = state["history"]
    if run.stopping:
        run.stopping.best = list(map(here, state["best"]))
        run.stopping.count(run.history)
        run.stopped = run.stopping.exhausted
    run.chains = type(run.chains)(**{k: here(x) for k, x in own["chains"].items()})
    run.order.set_state(state.get("order", own["rng"]))
    run.rng.set_state(own["rng"])
    if run.scheduler is not None:
        # A schedule may hold functions, which no file should: replay it instead.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            for _ in range(run.epoch * settings["batches"]):
                run.scheduler.step()
    optimizer = state["optimizer"]
    optimizer["state"] = {int(i): s for i, s in optimizer["state"].items()}
    run.optimizer.load_state_dict(optimizer)


def _moved(x: Any, device: torch.device | str) -> Any:
    return x.to(device) if isinstance(x, Tensor) else x

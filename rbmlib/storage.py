"""Models on disk: safetensors files, which hold numbers and text and never code."""

import json
import os
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor
from torch.nn import Module

from .models.base import Model, check_parameters, is_finite
from .models.classification import ClassificationRBM
from .models.conditional import RNNRBM, AutoregressiveRBM, ConditionalRBM, ThreeWayRBM
from .models.conv_rbm import ConvRBM
from .models.rbm import RBM
from .models.table import TableRBM
from .models.trials import Trials
from .sigmoid_net import SigmoidBeliefNet
from .units import Units
from .units.kinds import UnknownKind

FORMAT_VERSION = 2  # which only adds to version 1, so one reader serves both
READABLE = "1", "2"
NOTES = "anchors", "resting"  # what `fit` leaves on a model beside its parameters
MODELS: dict[str, Any] = {  # what a file may name
    kind.__name__: kind
    for kind in (RBM, TableRBM, Trials, ConvRBM, ClassificationRBM, SigmoidBeliefNet)
    + (ConditionalRBM, AutoregressiveRBM, RNNRBM, ThreeWayRBM)
}
WEIGHTS = Path(__file__).parent / "weights"
FilePath = str | os.PathLike[str]


def save(model: Module, path: FilePath) -> None:
    """Write a model. A file already at `path` is replaced whole or not at all.

    >>> rl.save(rl.RBM(9, 4), "model.safetensors")
    >>> rl.load("model.safetensors")
    RBM(n_visible=9, n_hidden=4)
    """
    write(model, path, {}, {})


def load(path: FilePath) -> Any:
    """Read a model, onto the CPU, from a file written by `save` or a checkpoint."""
    return read(path)[0]


def pretrained(name: str) -> Any:
    """One of the models that come with the package, such as "mnist-500".

    >>> rl.pretrained("mnist-500")
    RBM(n_visible=784, n_hidden=500)
    """
    names = sorted(path.stem for path in WEIGHTS.glob("*.safetensors"))
    if name not in names:
        raise ValueError(f"No pretrained model is called {name!r}; there are {names}.")
    return load(WEIGHTS / f"{name}.safetensors")


def write(
    model: Module, path: FilePath, tensors: dict[str, Tensor], texts: dict[str, str]
) -> None:
    """Write a model together with further tensors and texts."""
    kind, config = _describe(model)
    check_parameters(model)
    tensors = tensors | {f"model.{key}": x for key, x in model.state_dict().items()}
    for key, owner, name in _notes(model):
        if getattr(owner, name) is not None:
            tensors[key] = getattr(owner, name)
    header = texts | {
        "format": "rbmlib",
        "format_version": str(FORMAT_VERSION),
        "model": kind,
        "config": json.dumps(config),
    }
    copies = {key: x.detach().cpu().contiguous().clone() for key, x in tensors.items()}
    replace_file(path, safetensors.torch.save(copies, header))


def replace_file(path: FilePath, content: bytes) -> None:
    """Write a file whole or not at all."""
    path = destination(path)
    partial = path.with_name(f"{_prefix(path)}.{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        problem = f"{error.strerror or error}, so this file was left as it was"
        raise OSError(error.errno, problem, str(path)) from error
    finally:
        partial.unlink(missing_ok=True)


def remove_partials(path: Path) -> None:
    """Remove what a process left behind if it was killed while writing `path`."""
    for partial in path.parent.glob(f"{_prefix(path)}.*.partial"):
        partial.unlink(missing_ok=True)


def _prefix(path: Path) -> str:
    return f".{uuid.uuid5(uuid.NAMESPACE_URL, path.name).hex[:12]}"


def destination(path: FilePath) -> Path:
    """The file that `path` names, if its folder exists."""
    file = Path(path).expanduser().resolve()
    if not file.parent.is_dir():
        raise FileNotFoundError(f"There is no folder {file.parent}. Create it first.")
    if file.is_dir():
        raise ValueError(f"{file} is a folder. Name a file in it.")
    return file


def read(path: FilePath) -> tuple[Model, dict[str, Tensor], dict[str, str]]:
    """The model in a file, and all of the file's tensors and texts."""
    if not destination(path).exists():
        raise FileNotFoundError(f"There is no file {path}.")
    try:
        with safe_open(destination(path), "pt") as file:
            header = file.metadata() or {}
            tensors = {key: file.get_tensor(key).clone() for key in file.keys()}  # noqa: SIM118
    except SafetensorError as error:
        raise ValueError(
            f"{path} is damaged, or was not written by rbmlib.save ({error})."
        ) from error
    if header.get("format") != "rbmlib":
        raise ValueError(
            f"{path} was not written by rbmlib.save. To use its weights, read them "
            "with safetensors and call RBM.from_parameters."
        )
    version, kind = header.get("format_version"), header.get("model")
    if version not in READABLE or kind not in MODELS:
        raise ValueError(
            f"{path} holds a {kind} in format version {version}; this rbmlib reads "
            f"{', '.join(MODELS)} up to version {FORMAT_VERSION}. Upgrade rbmlib."
        )
    try:
        model = _build(kind, json.loads(header["config"]), tensors)
    except UnknownKind as error:
        raise ValueError(f"{path} cannot be read yet: {error}") from error
    except (KeyError, RuntimeError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is damaged: {error}") from error
    return model, tensors, header


def _build(kind: str, config: Any, tensors: dict[str, Tensor]) -> Model:
    with torch.device("meta"):  # allocate nothing on the header's word alone
        model = _construct(kind, config)
    mine = [key for key in tensors if key.startswith("model.")]
    state = {key.removeprefix("model."): tensors[key] for key in mine}
    model.load_state_dict(state, assign=True)
    check_parameters(model)
    for key, owner, name in _notes(model):
        if key in tensors:
            x, layer = tensors[key], owner.c if name == "anchors" else owner.b
            if x.shape[-1:] != layer.shape or not is_finite(x):
                raise ValueError(f"its {name} do not suit the model")
            setattr(owner, name, x)
    return model


def _notes(model: Module) -> Iterator[tuple[str, Any, str]]:
    """Each note's name in a file, the model that has it, and its name there."""
    for path, module in model.named_modules(prefix="notes"):
        if isinstance(module, Model):
            yield from ((f"{path}.{name}", module, name) for name in NOTES)


def _describe(model: Any) -> tuple[str, dict[str, Any]]:
    """The class and the arguments from which `_construct` makes such a model."""
    kind = type(model).__name__
    if not isinstance(model, Module):
        raise TypeError(f"Expected a model such as rl.RBM, not {kind}.")
    if MODELS.get(kind) is not type(model):
        raise TypeError(f"To save and load a {kind}, add it to rbmlib.storage.MODELS.")
    if kind == "DeepBeliefNet":
        layers = model.get_submodule("layers").children()
        return kind, {"layers": list(map(_describe, layers))}
    config = model.config()  # type: ignore[operator]
    if any(isinstance(x, Units) for x in config.values()):
        raise TypeError(
            "To save a model with units of your own, add their class to "
            "rbmlib.units.KINDS, and build the model with that name in their place."
        )
    return kind, config


def _construct(kind: str, config: dict[str, Any]) -> Any:
    if kind == "DeepBeliefNet":
        return MODELS[kind](*(_construct(*layer) for layer in config["layers"]))
    return getattr(MODELS[kind], "from_config", MODELS[kind])(**config)

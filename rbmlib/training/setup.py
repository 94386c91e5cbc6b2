"""What a run starts from: the arguments of `fit`, checked."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Generator
from torch.utils.data import DataLoader

from ..arguments import Seed, count, generator
from ..data.batches import Batches
from ..data.incomplete import Incomplete
from ..data.inputs import Data
from ..data.stream import Stream, read
from ..missing import FILL
from ..models.base import Model, sized
from ..models.rbm import RBM
from ..samplers.gibbs import Chains, Gibbs, Sampler
from .run import Run
from .team import Team

MIN_EPOCHS, MIN_UPDATES = 20, 3000  # a run of default length has both
RECORDS = 100  # the most records that a history gets by default
SPARE_UNITS = 2**22  # hidden units in all the chains, if they outnumber the rows


def filler(missing: object, default: bool) -> Gibbs | None:
    missing = default if missing is None else missing
    if not isinstance(missing, bool | Gibbs):
        raise TypeError(
            f"missing must be True, False or rl.Gibbs(k), not {missing!r:.40}. To mark "
            "gaps with a mask, pass np.ma.array(data, mask=gaps) as the data."
        )
    return FILL if missing is True else missing or None


def examples(
    model: Model, data: Data, beside: Data, name: str, fill: Gibbs | None
) -> Batches:
    """The data, checked. Their model shares this one's parameters, and is of their
    size; validation data must be of that size too."""
    if isinstance(data, float):
        raise TypeError(f"{name} takes the rows themselves, not a share.")
    streamed = isinstance(data, DataLoader)
    if name == "data":
        model = sized(model, next(read(data, 0), [None])[0] if streamed else data)
    if not streamed:
        return model.batches(
            data,
            beside,
            name,
            fill is not None or name != "data" and isinstance(data, Incomplete),
        )
    if beside is not None:
        raise TypeError("Have the DataLoader yield each batch's context or labels too.")
    return Stream(model, data, name, fill is not None)


def length(
    epochs: int | None, record_every: int | None, batches: int
) -> tuple[int, int]:
    if epochs is None:
        epochs = max(MIN_EPOCHS, math.ceil(MIN_UPDATES / batches))
    epochs = count(epochs, "epochs")
    if record_every is None:
        record_every = math.ceil(epochs / RECORDS)
    return epochs, count(record_every, "record_every")


def generators(
    seed: Seed, device: torch.device, team: Team
) -> tuple[Generator, Generator]:
    """A generator that all processes share, and this one's own."""
    rng = generator(seed, device)
    if team.size == 1:
        return rng, rng
    first = team.gather(int(torch.randint(2**31, (), generator=rng, device=device)))[0]
    return generator(first, device), generator(first + 1 + team.rank, device)


def first_chains(
    data: Batches, method: Sampler, batch_size: int, rng: Generator, shares: int
) -> Chains:
    if not data.shared:
        if method.persistent:
            raise ValueError(
                "Each example has a machine of its own here, so no chain can persist "
                "from one batch to the next. Use method=rl.Jumps(rl.CD(k)), or "
                "rl.CD(k)."
            )
        return method.start(data.rows[:1])
    # More chains than rows help a small model, and would swamp a large one.
    spare = SPARE_UNITS // data.model.machine().hidden.size
    chains = method.chains or min(batch_size, max(data.n_rows, spare))
    return method.start(data.starts(math.ceil(chains / shares), rng))


def trials(data: Batches) -> tuple[int, ...]:
    """The shape of a monitor's score."""
    return data.model.machine().examples if data.shared else ()


def centres(model: Model, centre: bool | None) -> bool:
    can = isinstance(model, RBM) and model.is_plain(model.machine())
    if centre and not can:
        raise ValueError(
            "Centring needs a plain RBM, with nothing frozen. Pass centre=False."
        )
    return can if centre is None else centre


def callbacks(given: Any) -> list[Callable[[Run], object]]:
    listed = list(given) if isinstance(given, Iterable) else [given]
    if not all(map(callable, listed)):
        raise TypeError("callbacks must be a list of functions that take the run.")
    return listed

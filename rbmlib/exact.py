"""Exact answers by enumeration, in float64 and in bounded memory."""

import copy
import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, TypeVar

import torch
from torch import Generator, Tensor

from . import fast
from .data.inputs import CHUNK, Data, Rows, state_rows
from .machine import Machine
from .models.base import Model, machine_of, scored
from .samplers.modes import choose
from .units import Binary

AnyModel = TypeVar("AnyModel", bound=Model)
Score = Callable[[Tensor], Tensor]
MAX_TERMS = 2**35  # for log Z: 784 × 25 and 30 × 30 are within it
MAX_GAP_TERMS = 2**32
MAX_TABLE = 2**25  # entries in a table of all visible states: 20 binary units
LOW = 7  # units in the part of a layer whose states are tabulated


def terms(machine: Machine) -> float:
    """The cost of an exact sum: states of one layer times units of the other."""
    layer = _smaller_first(machine)
    return (
        layer.visible.n_states * (layer.hidden.work + 1) * math.prod(machine.examples)
    )


@torch.no_grad()
def is_exact(model: Model) -> bool:
    """Whether a likelihood should sum Z. For a machine among many, annealing is
    shorter, and so takes over sooner."""
    return _cost(model) <= (MAX_TERMS >> 6 if model.paired else MAX_TERMS)


@fast.within_quota()
@torch.no_grad()
def exact_log_z(model: Model) -> Any:
    """log Z as a float, summed over the states of the smaller layer. A model with
    several machines, such as `Trials` or a model given its contexts, gives a list.

    >>> import math
    >>> coins = rl.RBM.from_parameters([[0.0, 0.0]], [0.0, 0.0], [0.0])
    >>> round(math.exp(rl.exact_log_z(coins)))
    8
    """
    _refuse_if_large(model)
    states = _smaller_first(model.machine()).visible.n_states
    pieces = double(model).machines(CHUNK if states > 2 ** (LOW + 2) else int(states))
    return joined(model, (_log_z(machine) for _, machine in pieces)).tolist()


@fast.within_quota()
def exact_gradient(model: Model, data: Data) -> dict[str, Tensor]:
    """The gradient of the mean log-likelihood of the data, by parameter name.

    >>> coins = rl.RBM.from_parameters([[0.0, 0.0]], [0.0, 0.0], [0.0])
    >>> rl.exact_gradient(coins, [[1, 0]])["b"].round(decimals=6).tolist()
    [0.5, -0.5]
    """
    model, data = scored(model, data)
    _refuse_if_large(model)
    twin = double(model).requires_grad_()
    twin.zero_grad()
    rows = state_rows(data, twin.machine().visible, twin.machine().b, "data")
    with torch.no_grad():
        log_z = _log_z(twin.machine())
    chunks = (
        [_paired(twin, rows)[:]]
        if twin.paired
        else rows.chunks(at_once(twin.machine()))
    )
    with torch.enable_grad():  # each chunk adds its share to .grad, then is freed
        for v in chunks:
            (-twin.machine().free_energy(twin.spread(v)).sum() / len(rows)).backward()
        for x in _all_states(_smaller_first(twin.machine())):
            F = _smaller_first(twin.machine()).free_energy(x)
            share = 1 / len(rows) if twin.paired else 1
            (-share * torch.exp(-F - log_z).sum()).backward()  # −∇Z / Z
    pairs = zip(model.named_parameters(), twin.parameters(), strict=True)
    return {name: q.grad.to(p.dtype) for (name, p), q in pairs if q.grad is not None}


def exact_distribution(model: Model) -> tuple[Tensor, Tensor]:
    """Every visible state, in counting order, and its probability.

    >>> coins = rl.RBM.from_parameters([[0.0, 0.0]], [0.0, 0.0], [0.0])
    >>> v, p = rl.exact_distribution(coins)
    >>> v[2].tolist(), round(p[2].item(), 6)
    ([1.0, 0.0], 0.25)
    """
    machine = machine_of(model)
    if machine.visible.n_states == math.inf:
        raise ValueError("Real values cannot be listed. Use log_likelihood on a grid.")
    if machine.visible.n_states * machine.visible.size > MAX_TABLE:
        raise ValueError(
            f"{machine.visible.size} visible units have too many states to list (the "
            "limit is 20 binary units). Use log_likelihood on the rows you need."
        )
    v = _states(machine, 0, int(machine.visible.n_states))
    log_z = torch.tensor(exact_log_z(model), dtype=torch.float64, device=v.device)
    if model.paired:  # every state meets every machine
        with torch.no_grad():
            every, pieces = v[:, None].double(), double(model).machines(len(v))
            F = joined(model, (x.free_energy(every) for _, x in pieces), lead=1)
    else:
        F = free_energies(model, Rows(v, machine.visible, v, "v"))
    return v, torch.exp(-F - log_z).to(v.dtype)


def exact_draws(machine: Machine, n: int, rng: Generator) -> Tensor:
    """n independent visible states for each example. Each chunk of the smaller layer's
    states takes over a share of the draws, by its part of the mass so far."""
    layer = _smaller_first(machine)
    log_z, start = machine.b.new_tensor(-math.inf), 0
    index = torch.zeros(n, *machine.examples, dtype=torch.long, device=rng.device)
    for F in _every_free_energy(layer):
        picks = start + choose(-F, n, rng)
        log_mass = (-F).logsumexp(0)
        log_z, start = log_z.logaddexp(log_mass), start + len(F)
        u = F.new_empty(index.shape).uniform_(generator=rng)
        index = picks.where(u < (log_mass - log_z).exp(), index)
    x = layer.visible.states(index.flatten()).to(machine.b).unflatten(0, index.shape)
    return x if layer is machine else machine.sample_visible(x, rng)


@torch.no_grad()
def free_energies(model: Model, rows: Rows) -> Tensor:
    """F of each row, in float64. A row's gaps are summed out too."""
    if rows.gaps:
        if gap_terms(model, len(rows)) > MAX_GAP_TERMS:
            raise ValueError(
                "Summing over gaps allows 2^32 terms: rows × visible units × hidden "
                "states. Use fewer hidden units or rows, or fill the gaps with "
                "rl.impute."
            )
        return each_row(lambda x: partial(_known_free_energy, x), double(model), rows)
    return each_row(
        lambda machine: lambda v: machine.free_energy(v.double()), double(model), rows
    )


def gap_terms(model: Model, rows: int) -> float:
    """The cost of summing over the gaps of so many rows."""
    machine = model.machine()
    trials = 1 if model.paired else math.prod(machine.examples)
    return rows * trials * machine.visible.work * machine.hidden.n_states


def _known_free_energy(machine: Machine, v: Tensor) -> Tensor:
    """Each row clamps a machine of its own, whose Z is the weight of what is known."""
    v, known = v.double().nan_to_num(), ~v.isnan()
    return -_log_z(machine.clamped_each(v, known)) - machine.visible.log_chance(
        v, known
    )


def each_row(
    scorer: Callable[[Machine], Score], model: Model, rows: Rows, width: int = 1
) -> Tensor:
    """A score for each row, by the function that `scorer` makes for its machine. That
    takes states of shape (rows, *examples, *layer), and may hold `width` at once."""
    if not model.paired:
        score = scorer(machine := model.machine())
        return rows.map(lambda v: score(model.spread(v)), at_once(machine))
    rows, scores = _paired(model, rows), []
    for part, machine in model.machines(width):
        v = rows[part].view(1, *machine.examples, *machine.visible.shape)
        scores.append(scorer(machine)(v).flatten())
    return torch.cat(scores)


def joined(model: Model, results: Iterable[Tensor], lead: int = 0) -> Tensor:
    """One result for each of `model.machines`, as one. Each has `lead` axes of its own
    before those of the examples."""
    if not model.paired:
        return next(iter(results))
    return torch.cat([x.reshape(*x.shape[:lead], -1) for x in results], -1)


def _paired(model: Any, rows: Rows) -> Rows:
    if len(rows) != len(model):
        raise ValueError(
            f"There are {len(rows)} rows and {len(model)} contexts. Give a row for "
            "each, or use given[r] to score many rows under one context."
        )
    return rows


def _log_z(machine: Machine) -> Tensor:
    machine = _smaller_first(machine)
    log_z = machine.b.new_tensor(-math.inf)
    for F in _every_free_energy(machine):
        log_z = log_z.logaddexp(torch.logsumexp(-F, 0))
    return log_z


def _every_free_energy(machine: Machine) -> Iterator[Tensor]:
    """F of every visible state, a chunk at a time."""
    binary = type(machine.visible) is type(machine.hidden) is Binary
    flat = machine.b.ndim == machine.c.ndim == 1 and machine.visible.size > LOW + 2
    if not (binary and flat and fast.takes(machine.b, dtype=torch.float64)):
        yield from map(machine.free_energy, _all_states(machine))
        return
    # A state is its first units plus its last few, and the two parts' fields add.
    low = _states(machine, 0, 2**LOW)
    low_field = machine.coupling.up(low)
    for high in _all_states(machine, stride=2**LOW):
        sums = fast.softplus_sums(machine.hidden_field(high), low_field)
        yield -(sums + (high @ machine.b)[:, None] + low @ machine.b).flatten()


def _smaller_first(machine: Machine) -> Machine:
    """The machine, flipped if need be, with the fewer states on its visible side."""
    fewer_hidden = machine.hidden.n_states < machine.visible.n_states
    return machine.flipped() if fewer_hidden else machine


def _all_states(machine: Machine, stride: int = 1) -> Iterator[Tensor]:
    """Every stride-th visible state, in chunks that broadcast over the examples."""
    total, span = int(machine.visible.n_states), stride * at_once(machine, stride)
    for start in range(0, total, span):
        x = _states(machine, start, min(start + span, total), stride)
        yield x.view(len(x), *[1] * len(machine.examples), *x.shape[1:])


def _states(machine: Machine, start: int, stop: int, stride: int = 1) -> Tensor:
    index = torch.arange(start, stop, stride, device=machine.b.device)
    return machine.visible.states(index).to(machine.b.dtype)


def at_once(machine: Machine, width: int = 1) -> int:
    """How many states to handle at once."""
    widest = max(machine.visible.work, machine.hidden.work, width)
    return max(1, CHUNK // widest // math.prod(machine.examples))


def double(model: AnyModel) -> AnyModel:
    """A copy in float64."""
    constants = {id(x): x.detach() for x in model.buffers()}  # a context may be traced
    return copy.deepcopy(model, constants).double()


def _cost(model: Model) -> float:
    """`terms`, but for just one of a paired model's machines."""
    machine = machine_of(model)
    many = model.paired and terms(machine) != math.inf
    return terms(machine) // math.prod(machine.examples) if many else terms(machine)


@torch.no_grad()
def _refuse_if_large(model: Model) -> None:
    if _cost(model) > MAX_TERMS:
        machine = model.machine()
        raise ValueError(
            f"A {machine.visible.size} × {machine.hidden.size} model is too large for "
            "an exact sum: the states of its smaller layer times the units of the "
            "other may not exceed 2^35 (784 × 25 is within that). Use fewer hidden "
            "units, or estimate log Z with rl.ais_log_z."
        )

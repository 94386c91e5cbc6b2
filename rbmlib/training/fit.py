"""`fit`: from the user's options to a run, and the loop that trains it."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial

import torch
from torch.optim import Optimizer

from .. import fast
from ..arguments import Seed
from ..data.incomplete import Incomplete
from ..data.inputs import Data
from ..missing import FILL
from ..models.base import Model, check_parameters, sized
from ..samplers.gibbs import Gibbs, Sampler
from ..sampling import check_sampler
from ..storage import FilePath, destination
from . import checkpoint as checkpoints
from . import defaults, setup
from .history import History
from .loop import Loop
from .monitors import Monitor, make_monitors
from .optimizers import ADAM, Schedule, make_optimizer, make_scheduler, penalties
from .ratings import KnownEntries, leaves_out
from .run import Run
from .starts import is_fresh
from .stopping import make_stopping
from .team import Team


@fast.within_quota()
@torch.enable_grad()
def fit(
    model: Model,
    data: Data,
    context: Data = None,
    *,
    labels: Data = None,
    missing: bool | Gibbs | None = None,
    method: Sampler | None = None,
    epochs: int | None = None,
    batch_size: int | None = None,
    optimizer: Callable[..., Optimizer] = ADAM,
    lr: float | None = None,
    schedule: Schedule = "linear",
    weight_decay: float | None = None,
    l1: float | None = None,
    centre: bool | None = None,
    validation: Data = None,
    monitors: Iterable[str] | Mapping[str, Monitor] | None = None,
    patience: int | None = None,
    watch: str | None = None,
    record_every: int | None = None,
    callbacks: Iterable[Callable[[Run], object]] = (),
    checkpoint: FilePath | None = None,
    progress: bool | None = None,
    distributed: bool = True,
    seed: Seed = None,
) -> History:
    """Train a model in place, by stochastic ascent on the log-likelihood.

    Args:
        data: One example per row. For binary units, values between 0 and 1 are
            probabilities, from which each batch draws fresh bits.
            For a model of sequences, one array of frames or a list of them.
            A `DataLoader` is read afresh in each epoch. If it yields pairs, the second
            part is the context or the labels, for a model that takes them.
        context: A row for each row of data, for a conditional or three-way model.
        labels: A class number for each row, for a `ClassificationRBM`.
        missing: Whether NaN and masked entries are gaps, and not errors. Each batch's
            gaps are drawn given its other entries, by the sweeps of a `Gibbs(k)` if
            you pass one. By default, only a table or an `Incomplete` matrix has gaps.
        method: `CD(k)`, `PCD(k)`, `Jumps(...)` or `ParallelTempering(betas, k)`. The
            default is `model.method()`: PCD with jumps between modes, or CD with jumps
            where each example has a machine of its own.
        epochs: Passes over the data; by default 20, or enough for 3,000 updates.
        batch_size: The most rows in a batch, by default 100; for an `RNNRBM`, the most
            stretches of sequence, by default 8. They are spread evenly over batches.
        optimizer: A torch optimiser class, or a `functools.partial` of one. The
            default is Adam without momentum.
        lr: The starting rate. By default it suits the model's size for Adam, is 0.1
            for SGD, and is the optimiser's own for any other.
        schedule: "linear" lowers the rate to zero, and None holds it. Or a function
            from the optimiser to a torch scheduler, stepped after every update.
        weight_decay: Adds weight_decay · W to the gradient that the optimiser descends.
        l1: Adds l1 · sign(W) to it, which drives weights that do little towards zero.
            Unless you name an optimizer or a weight_decay, it is model.prior / rows,
            or for few rows, whatever does best in short trial runs.
        centre: Whether to learn in centred parameters; by default, if the model can.
        validation: Held-out rows, which are scored at every record and never learnt.
            With a context or labels, a pair.
        monitors: What to record in place of the default: a dict of functions of the
            model, or a list from "log_likelihood" (by AIS, if the model is large),
            "log_likelihood_bound", "pseudo_likelihood" and "reconstruction_error".
        patience: Stop after this many records without a new best score, and go back
            to the parameters that had the best.
        watch: The name of that score, which should be high. By default it is the
            validation log-likelihood if recorded, or else the pseudo-likelihood.
        record_every: Epochs between records; by default, enough for 100 at most.
        callbacks: Functions that receive the `Run` after every epoch.
        checkpoint: A file that is written at every record. If it exists, the run
            resumes from it, and ends exactly as an unbroken run would.
        progress: Whether to show a bar; by default, in a terminal or a notebook.
        distributed: Whether processes under `torchrun` train one model together.
        seed: A whole number or a `torch.Generator`. Global generators are not used.

    Returns:
        The history, which `history.plot()` draws.

    >>> history = rl.fit(rl.RBM(9, 8), bars, epochs=1000, seed=0)
    >>> bool(history["log_likelihood"][-1] > history["log_likelihood"][0] + 1)
    True
    """
    if context is not None and labels is not None:
        raise TypeError("Pass a context or labels, and not both.")
    check_parameters(sized(model, None))
    team = Team(distributed, any(p.is_cuda for p in model.parameters()))
    with team.together():
        path = None if checkpoint is None else destination(checkpoint)
        saved = checkpoints.read(path) if path and path.exists() else None
        # A run goes on with the defaults that it was started with.
        before = saved.state["settings"] if saved else {}
        current = not saved or "defaults" in before
        original, model = model, checkpoints.as_saved(model, saved)

        fill = setup.filler(missing, model.missing or isinstance(data, Incomplete))
        beside = context if labels is None else labels
        examples = setup.examples(model, data, beside, "data", fill)
        own, model, rows = model, examples.model, examples.rows
        named = method is not None
        if not named and current and fill is FILL and leaves_out(examples):
            examples = KnownEntries(model, rows)
        if method is None:
            method = defaults.method(examples, None if current else before["method"])
        method = check_sampler(method, "method")
        batch_size, batches = examples.plan(batch_size)
        epochs, record_every = setup.length(epochs, record_every, batches)
        held_out = None
        if validation is not None:
            held_out = setup.examples(model, validation, None, "validation", fill)
        fence = current and patience is not None
        monitors = make_monitors(examples, held_out, monitors, fence)
        callbacks = setup.callbacks(callbacks)

        order, rng = setup.generators(seed, rows.device, team)
        if optimizer is ADAM and saved and "l1" not in before:
            optimizer = torch.optim.Adam  # the default of rbmlib 0.1, which wrote it
        stepper = make_optimizer(model, optimizer, lr, epochs * batches)
        centred = setup.centres(model, centre)
        run = defaults.kind_of_run(examples, method, optimizer is ADAM, centred)(
            model,
            method,
            stepper,
            make_scheduler(stepper, schedule, epochs * batches),
            *penalties(weight_decay, l1),
            team,
            order,
            rng,
            setup.first_chains(examples, method, batch_size, rng, team.size),
            mu=model.spread(rows.mean) if centred else None,
            stopping=make_stopping(monitors, patience, watch, setup.trials(examples)),
        )
        if optimizer is ADAM and weight_decay is None and l1 is None:
            defaults.penalise(run, examples, epochs, batches, before)
        save = None
        if path or team.size > 1:
            settings = checkpoints.describe(run, examples, held_out, seed)
            settings |= {"epochs": epochs, "batches": batches}
            settings["missing"] = fill and repr(fill)
            settings |= {"defaults": 2} if current else {}
            files = {"checkpoint given": bool(path), "checkpoint found": bool(saved)}
            team.agree(settings | files | {"record_every": record_every})
        if path:
            save = partial(checkpoints.write, path=path, settings=settings)
        if saved:
            checkpoints.resume(run, saved, settings)
            original.__dict__ = own.__dict__
        model.zero_grad()
        fresh = not named and is_fresh(model, epochs * batches)
        original.resting = None
        examples.prepare(original)
        defaults.begin(run, examples, fresh)
    team.copy_first(model)
    fill = None if isinstance(examples, KnownEntries) else fill
    loop = Loop(
        examples, fill, epochs, batches, record_every, monitors, callbacks, save
    )
    loop.train(run, progress)
    original.anchors = defaults.anchors(examples)
    model.zero_grad()
    return run.history

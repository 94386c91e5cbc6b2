"""The training loop: updates, and what happens between one epoch and the next."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from ..data.batches import Batches
from ..machine import Machine
from ..missing import FILL, filled
from ..samplers import Gibbs
from ..samplers.jumps import Jumping
from .guard import Guard
from .monitors import Monitor
from .run import Run

UNGUARDED = 20  # updates that may pass between checks for divergence


@dataclass
class Loop:
    """What stays the same throughout a run."""

    examples: Batches
    fill: Gibbs | None  # draws the gaps, if there may be any
    epochs: int
    batches: int
    record_every: int
    monitors: Mapping[str, Monitor]
    callbacks: list[Callable[[Run], object]]
    save: Callable[[Run], None] | None

    def train(self, run: Run, progress: bool | None) -> None:
        began = time.perf_counter() - (run.history["seconds"][-1] if run.epoch else 0)
        guard = Guard(run)
        with self.bar(run, progress if run.team.rank == 0 else False) as bar:
            while run.epoch < self.epochs and not run.stopped:
                for source, index in self.examples.epoch(self.batches, run.order):
                    mine = run.team.part(index, len(source))
                    machine, v = source.batch(mine, run.rng)
                    if self.fill and source.rows.gaps:
                        v = self.filled(run, machine, v)
                    run.update(machine, v)
                    bar.update()
                run.epoch += 1
                with run.team.together():
                    self.after_epoch(run, guard, began)
        if run.stopping:
            run.stopping.restore(run.model)

    def filled(self, run: Run, machine: Machine, v: Tensor) -> Tensor:
        """The batch with its gaps drawn. While jumps work, they save most sweeps."""
        chains, mean = run.chains, self.examples.rows.mean
        jumps = isinstance(chains, Jumping) and run.method.persistent
        if self.fill is FILL and jumps and chains.pause == 1:  # type: ignore[attr-defined]
            return filled(machine, v, mean, Gibbs(2), run.rng, chains.v)
        return filled(machine, v, mean, self.fill, run.rng)  # type: ignore[arg-type]

    def after_epoch(self, run: Run, guard: Guard, began: float) -> None:
        last = run.epoch == self.epochs
        due = last or run.epoch % self.record_every == 0
        unguarded = (run.epoch - guard.epoch) * self.batches
        if due or self.callbacks or unguarded >= UNGUARDED:
            guard.check()
        if last:
            run.finish(self.examples)
        if due:
            self.record(run, began)
        for callback in self.callbacks:
            callback(run)
        run.stopped = any(run.team.gather(run.stopped))
        if run.stopped and not due:
            self.record(run, began)
        if run.stopping and (last or run.stopping.exhausted):
            run.stopping.restore(run.model)  # so that the last checkpoint has the best
        if self.save and (due or run.stopped):
            self.save(run)

    @torch.no_grad()
    def record(self, run: Run, began: float) -> None:
        record = {
            "epoch": run.epoch,
            "seconds": time.perf_counter() - began,
            "lr": float(run.optimizer.param_groups[0]["lr"]),
            **run.chains.diagnostics(),
        }
        for name, monitor in self.monitors.items():
            value = torch.as_tensor(monitor(run.model), dtype=torch.float64)
            record[name] = value.tolist()
        # Every process keeps the first one's record, so that all stop together.
        run.history.records.append(run.team.gather(record)[0])
        if run.stopping:
            run.stopping.observe(run.model, run.history)
            run.stopped |= run.stopping.exhausted

    def bar(self, run: Run, progress: bool | None) -> Any:
        from tqdm.auto import tqdm  # in a notebook, this loads ipywidgets

        done, total = run.epoch * self.batches, self.epochs * self.batches
        disable, delay = (None, 1) if progress is None else (not progress, 0)
        return tqdm(
            initial=done, total=total, unit="update", disable=disable, delay=delay
        )

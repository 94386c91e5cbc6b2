"""Training from a torch DataLoader, whose rows need never be in memory together."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Generator, Tensor
from torch.utils.data import DataLoader, DistributedSampler

from ..arguments import generator
from .batches import Batches
from .inputs import parts_of

KEPT = 2**24  # entries in the sample that stands for the whole


class Stream(Batches):
    """A first pass checks and counts the batches, and keeps a random sample of rows.
    That sample starts the biases and the chains, and is what the monitors score."""

    def __init__(
        self, model: Any, loader: DataLoader, name: str, missing: bool
    ) -> None:
        if isinstance(loader.sampler, DistributedSampler):
            raise ValueError(
                "fit divides each batch between the processes itself. Give the "
                "DataLoader shuffle=True in place of its DistributedSampler."
            )
        self.model, self.loader, self.name, self.missing = model, loader, name, missing
        self.total = self.batches = self.size = 0
        kept: list[list[Tensor]] = []  # each batch's lottery tickets, and its parts
        rng, share, entries = generator(0), 1.0, 0
        for parts in read(loader, 0):
            self.total += self.examples(parts).n_rows
            self.batches, self.size = self.batches + 1, max(self.size, len(parts[0]))
            tickets = torch.rand(len(parts[0]), generator=rng)
            kept.append([x[tickets < share] for x in (tickets, *parts)])
            entries += kept[-1][1].numel()
            if entries > KEPT and sum(len(x[0]) for x in kept) > 32:
                share, entries = share / 2, entries // 2
                kept = [[x[some[0] < share] for x in some] for some in kept]
        if not kept:
            raise ValueError(
                f"{name} must yield some rows. Is drop_last dropping them all?"
            )
        if len({some[1].shape[1:] for some in kept}) != 1:
            raise ValueError(f"{name} must yield rows that all have one shape.")
        self.sample = self.examples([*map(torch.cat, zip(*kept, strict=True))][1:])
        self.rows, self.shared = self.sample.rows, self.sample.shared

    def examples(self, parts: list[Tensor]) -> Batches:
        beside = parts[1] if self.model.beside and len(parts) > 1 else None
        return self.model.batches(parts[0], beside, "data", self.missing)

    @property
    def n_rows(self) -> int:
        return self.total

    def plan(self, batch_size: int | None) -> tuple[int, int]:
        if batch_size is not None:
            raise ValueError(
                "A DataLoader has its own batch size. Leave batch_size out."
            )
        return self.size, self.batches

    def epoch(self, batches: int, rng: Generator) -> Iterator[tuple[Batches, Any]]:
        seed, seen = torch.randint(2**62, (), generator=rng, device=rng.device), 0
        for parts in read(self.loader, int(seed)):
            seen += 1
            yield from self.examples(parts).epoch(1, rng)
        if seen != batches:
            raise ValueError(
                f"{self.name} gave {batches} batches on its first pass, and now "
                f"{seen}. Its data set must start afresh on every pass."
            )

    def prepare(self, model: Any) -> None:
        self.sample.prepare(model)

    def in_memory(self) -> Batches:
        return self.sample

    def starts(self, n: int, rng: Generator) -> Tensor:
        return self.sample.starts(n, rng)

    def probe(self, most: int) -> tuple[Any, Tensor]:
        return self.sample.probe(most)

    def contents(self) -> Iterator[Tensor]:
        return self.sample.contents()


def read(loader: DataLoader, seed: int) -> Iterator[list[Tensor]]:
    """One pass. A loader shuffles and augments with torch's global generator or its
    own; seeding those makes a run repeatable. The global one is then put back."""
    if loader.generator is not None:
        loader.generator.manual_seed(seed)

    def batches() -> Iterator[Any]:
        yield from loader

    state, pending = generator(seed).get_state(), batches()
    while True:
        with torch.random.fork_rng(devices=[]):
            torch.set_rng_state(state)
            batch, state = next(pending, None), torch.get_rng_state()
        if batch is None:
            return
        yield parts_of(batch)

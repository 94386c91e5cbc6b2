"""Several processes that train one model. Each takes a share of every batch and of the
chains, and all of them step along the average of their gradients."""

import atexit
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from ..models.base import Model


class Failed(ValueError):
    """Another process has met an error."""


class Team:
    """The processes that torchrun started, or this one alone."""

    def __init__(self, join: bool = False, cuda: bool = False) -> None:
        join = join and dist.is_available()
        if join and "TORCHELASTIC_RUN_ID" in os.environ and not dist.is_initialized():
            dist.init_process_group("cpu:gloo,cuda:nccl" if cuda else "gloo")
            atexit.register(_leave)
        join = join and dist.is_initialized()
        self.rank, self.size = (
            (dist.get_rank(), dist.get_world_size()) if join else (0, 1)
        )

    def gather(self, x: Any) -> list[Any]:
        """Every process's x."""
        everyone = [x] * self.size
        if self.size > 1:
            dist.all_gather_object(everyone, x)
        for rank, theirs in enumerate(everyone):
            if isinstance(theirs, Failed) and not isinstance(x, Failed):
                raise Failed(f"Process {rank} stopped with {theirs}")
        return everyone

    @contextmanager
    def together(self) -> Iterator[None]:
        """If this block fails in one process, it fails in all at their next
        `gather`."""
        try:
            yield
            self.gather(None)
        except Exception as error:
            if not isinstance(error, Failed):
                self.gather(Failed(repr(error)))
            raise

    def agree(self, settings: dict[str, Any]) -> None:
        for rank, theirs in enumerate(everyone := self.gather(settings)):
            for name, value in everyone[0].items():
                if theirs[name] != value:
                    raise ValueError(
                        f"Process 0 has {name} = {value}, and process {rank} has "
                        f"{theirs[name]}. Give each the same data and options, since "
                        "fit divides the work itself. To train separate models, pass "
                        "distributed=False."
                    )

    def copy_first(self, model: Model) -> None:
        """Give every process the parameters of the first."""
        for x in model.state_dict().values() if self.size > 1 else ():
            shared = x.contiguous()
            dist.broadcast(shared, 0)
            x.copy_(shared)

    def part(self, index: Any, rows: int) -> Any:
        """This process's share of a batch, or all of one that is too small to share."""
        if (
            self.size == 1
            or (rows if isinstance(index, slice) else len(index)) < self.size
        ):
            return index
        mine = slice(self.rank, None, self.size)
        return mine if isinstance(index, slice) else index[mine]

    def mean(self, x: Tensor) -> Tensor:
        """The average of every process's x."""
        if self.size > 1:
            dist.all_reduce(x := x / self.size)
        return x

    def average(self, model: Model, h: Tensor, rows: int) -> Tensor:
        """Average the gradients and the hidden means, weighing each process by its
        rows, in one exchange. Return those means, as a single row."""
        if self.size == 1:
            return h
        h = h.mean((0, 2, 3) if h.ndim == 4 else 0, keepdim=True)
        parts = [p.grad for p in model.parameters() if p.grad is not None] + [h]
        flat = rows * torch.cat([x.flatten() for x in (*parts, h.new_ones(1))])
        dist.all_reduce(flat)
        means = (flat[:-1] / flat[-1]).split([x.numel() for x in parts])
        for x, mean in zip(parts, means, strict=True):
            x.copy_(mean.view(x.shape))
        return h


def _leave() -> None:
    if dist.is_initialized():
        dist.destroy_process_group()

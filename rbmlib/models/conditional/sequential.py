"""Models of sequences, in which the context of a frame is the frames before it."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader

from ... import equilibrium, fast
from ...arguments import Seed, count, generator
from ...data.batches import Batches, refuse_gaps
from ...data.inputs import Data, Rows, as_array, as_tensor, parts_of
from ...samplers.gibbs import Sampler
from ...sampling import clamping, first_states, named_sampler
from ..base import Model, check_parameters
from .base import Conditional
from .given import Given


class Sequential(Conditional):
    """A sequence is an array with a row for each frame. Where several are allowed, they
    come as a list, may differ in length, and their frames are numbered straight on."""

    lead = 0  # frames that open a sequence, and serve only as context

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        if any(self.layout.columns_of("histogram")):
            raise ValueError(
                'Frames cannot be histogram units. Use visible="gaussian".'
            )

    @abstractmethod
    def follow(self, frames: Tensor, state: Tensor | None) -> tuple[Tensor, Tensor]:
        """Read (sequences, T, m) frames, from a state or from the start. Return T + 1
        summaries, of which number t has seen t frames, and the state after them."""

    def given(self, context: Data) -> Given:
        """A machine for each frame after the lead, set by the frames before it."""
        return Given(self, *self.joined(context, "frames"))

    def read(self, context: Tensor, lengths: Any = None) -> Tensor:
        alike, u = defaultdict(dict), {}  # type: ignore[var-annotated]
        for s, frames in enumerate(context.split(lengths)):
            alike[len(frames).bit_length()][s] = frames  # so padding at most doubles it
        for group in alike.values():
            padded = pad_sequence(list(group.values()), batch_first=True)
            u.update(zip(group, self.follow(padded, None)[0], strict=True))
        return torch.cat([u[s][self.lead : T] for s, T in enumerate(lengths)])

    def generate(
        self,
        length: int,
        prime: Data = None,
        *,
        steps: int | None = None,
        sampler: Sampler | None = None,
        mean: bool = False,
        seed: Seed = None,
    ) -> Tensor:
        """`length` new frames, which continue those of `prime` if it is given.

        Each is drawn as by `sample`, with 500 `steps` by default, or 25 for real
        values. With `mean`, a frame is the mean given its hidden units, which leaves
        out the noise of Gaussian units.
        """
        past = self.W.new_empty(0, self.n_visible)
        if prime is not None:
            past = self._one(prime, "prime")
            self.visible.check(past, "prime")
        frames = torch.cat([past, past.new_zeros(count(length, "length"), len(self.b))])
        known = torch.arange(len(frames))[:, None] < len(past)
        options: Any = {"steps": steps, "sampler": sampler, "mean": mean, "seed": seed}
        return self.fill(frames, known, **options)[len(past) :]

    @fast.within_quota()
    @torch.no_grad()
    def fill(
        self,
        frames: Data,
        known: Data = None,
        *,
        steps: int | None = None,
        sampler: Sampler | None = None,
        mean: bool = False,
        seed: Seed = None,
    ) -> Tensor:
        """A copy of one sequence with its gaps filled: wherever the mask `known` is
        false, or by default wherever it holds NaN. Each frame is drawn given its own
        known entries and the frames before it. Options are as for `generate`."""
        check_parameters(self)
        sampler = named_sampler(self, sampler)
        if steps is None:  # chains over bits are slow to mix, and quick to run
            steps = 500 if self.noise is None else 25
        steps, rng = count(steps, "steps"), generator(seed, self.W.device)
        frames = self._one(frames, "frames")
        known = ~frames.isnan() if known is None else known
        plain = self.emit(self.A.new_zeros(self.A.shape[1]))
        frames, known = clamping(plain, frames, known, rng, "frames")
        self.visible.check(frames, "frames")

        hints = equilibrium.few(self.anchors, self.b)
        read, state, n_known = 0, None, known.sum(1).tolist()
        for t in np.flatnonzero(np.array(n_known) < self.n_visible).tolist():
            u, state = self.follow(frames[None, read:t], state)
            read, machine = t, self.emit(u[0, -1])
            if n_known[t]:
                machine = machine.clamped(frames[t], known[t])
            # A gap holds a draw from the biases, which is too far off for real values.
            v = first_states(machine, 1, rng) if self.noise else frames[t : t + 1]
            if sampler is None:
                v = equilibrium.draws(machine, v, steps, hints, rng, brief=True)
            else:
                v = sampler.run(machine, v, steps, rng)
            if mean:
                v = machine.visible_mean(machine.sample_hidden(v, rng))
            frames[t] = v[0]
        if not frames.isfinite().all():
            raise ValueError(
                "The sequence blew up, as each frame's errors fed the next. Generate "
                "fewer frames, or train with more jitter or dropout."
            )
        return frames

    def scored(self, data: Data) -> tuple[Model, Data]:
        given = self.given(data)
        return given, given.context[self.targets(given.lengths)]

    def batches(
        self, data: Data, context: Data, name: str, missing: bool = False
    ) -> Batches:
        if context is not None:
            raise TypeError("A frame's context is its own past. Leave context out.")
        refuse_gaps(
            missing, "A gap in a frame would be a gap in the next one's context."
        )
        return self.sequences(*self.joined(data, name), name)

    @abstractmethod
    def sequences(self, frames: Tensor, lengths: list[int], name: str) -> Batches:
        """These sequences as training examples."""

    def joined(self, data: Data, name: str) -> tuple[Tensor, list[int]]:
        """The frames of one sequence or several, end to end, and their lengths."""
        if isinstance(data, DataLoader):
            data = [x for batch in data for x in parts_of(batch)[0]]
        if isinstance(data, list | tuple):
            several = any(as_array(x, name).ndim > 1 for x in data[:1])
        else:
            several = (
                getattr(data, "dtype", None) == np.dtype(object) and data.ndim == 1
            )
            several = several or as_array(data, name).ndim > 2
        named = (
            {f"{name}[{s}]": x for s, x in enumerate(data)} if several else {name: data}
        )
        parts = [self._one(x, label) for label, x in named.items()]
        for label, frames in zip(named, parts, strict=True):
            self.visible.check(frames.detach(), label)
        lengths = list(map(len, parts))
        if self.steps(lengths) == 0:
            raise ValueError(
                f"{name} needs a sequence of {self.lead + 1} frames or more."
            )
        return torch.cat(parts), lengths

    def steps(self, lengths: list[int]) -> int:
        """How many frames of such sequences have a machine."""
        return sum(max(0, T - self.lead) for T in lengths)

    def targets(self, lengths: Any) -> Tensor:
        """The numbers of those frames."""
        places = torch.cat([torch.arange(T) for T in lengths])
        return (places >= self.lead).nonzero()[:, 0]

    def standardised(self, frames: Tensor) -> Tensor:
        noise = self.noise
        return frames if noise is None else (frames - noise.loc) / noise.scale

    def _one(self, frames: Data, name: str) -> Tensor:
        array = as_array(frames, name)
        if array.ndim != 2 or array.shape[1] != self.n_visible:
            raise ValueError(
                f"{name} has shape {tuple(array.shape)}, but a sequence must have "
                f"shape (frames, {self.n_visible}). Put each frame in one row."
            )
        return as_tensor(array, self.W.dtype, self.W.device)


class Sequences(Batches):
    """Sequences end to end. A subclass says what an example is."""

    shared = False

    def __init__(
        self, model: Sequential, frames: Tensor, lengths: list[int], name: str
    ) -> None:
        super().__init__(model, Rows(frames, model.visible, frames, name))
        self.frames, self.lengths = frames.detach(), lengths

    def probe(self, most: int) -> tuple[Model, Tensor]:
        """Random sequences, of which the last is cut short."""
        rng, pieces, chosen = generator(0), self.frames.split(self.lengths), []
        for s in torch.randperm(len(pieces), generator=rng).tolist():
            if most > 0:
                chosen.append(pieces[s][: self.model.lead + most])
                most -= self.model.steps([len(chosen[-1])])
        given, v = self.model.scored(chosen)
        return given, self.rounded(v, generator(0, v.device))

    def contents(self) -> Iterator[Tensor]:
        yield from (self.frames, torch.tensor(self.lengths))

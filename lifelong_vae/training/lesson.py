"""What a method wants trained, on which images and for how many steps."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Protocol

from lifelong_vae.data.examples import Examples
from lifelong_vae.data.randomness import generator
from lifelong_vae.lazy import Tensor, backend, np, ops
from lifelong_vae.models import flops
from lifelong_vae.training.loop import Columns, Loop, padded


class Supply(Protocol):
    """Makes further columns for the steps, a block of steps at a time."""

    block: int

    def __call__(self, key: Tensor, first: int) -> Columns: ...


@dataclass(frozen=True)
class Lesson:
    """A step's images and key depend only on the lesson's seed and the step's number, so
    neither chunking nor resuming changes a result.
    """

    loop: Loop
    examples: Examples
    images_per_step: int
    steps_per_epoch: int
    steps: int
    seed: int
    capacity: int = 0
    """The length of the columns on the device. Lessons of one length share a compilation."""
    extras: Mapping[str, np.ndarray] = field(default_factory=dict)
    """Further inputs, with a row for each step."""
    supply: Supply | None = None
    generated: int = 0
    """A batch begins with so many more rows, which the step replaces."""
    order: np.ndarray | None = None
    """The rows of each step, in place of random epochs."""
    first_step: int = 0
    """Its steps' keys are counted from here."""

    @property
    def names(self) -> list[str]:
        """Of each step's losses."""
        return list(self.loop.optimizers)

    def rows(self, first: int, count: int) -> np.ndarray:
        """The images of those steps. An epoch draws them without replacement while they last."""
        if self.order is not None:
            return self.order[first : first + count]
        epoch, offset = divmod(first, self.steps_per_epoch)
        last_epoch = (first + count - 1) // self.steps_per_epoch
        shape = (self.steps_per_epoch, self.images_per_step)
        epochs = [
            np.resize(generator(self.seed, number).permutation(len(self.examples)), shape)
            for number in range(epoch, last_epoch + 1)
        ]
        rows = np.concatenate(epochs)[offset : offset + count]
        return np.pad(rows, [(0, 0), (self.generated, 0)])

    def chunks(self, first: int = 0, pause_every: int | None = None) -> Iterator[np.ndarray]:
        """Runs the rest of the lesson a few seconds at a time, and yields the steps' losses."""
        key, length = (
            backend.key(generator(self.seed, "steps")),
            self.capacity or len(self.examples),
        )
        while length < len(self.examples):
            length *= 2
        columns = {
            name: ops.convert_to_tensor(padded(column, length))
            for name, column in self.examples.columns.items()
        }
        extras = {
            name: ops.convert_to_tensor(np.roll(each, self.first_step, axis=0))
            for name, each in self.extras.items()
        }
        period, start = pause_every or self.steps, first
        block = self.supply.block if self.supply else self.steps
        while first < self.steps:
            if self.supply and (first == start or first % block == 0):
                # A run that resumes within a block has counted it already.
                with flops.counted_by(None) if first % block else nullcontext():
                    extras |= self.supply(key, first - first % block)
            ends = period - first % period, block - first % block, self.steps - first
            count = min(self.loop.chunk_length, *ends)
            rows = self.rows(first, count)
            yield self.loop.run(self.first_step + first, rows, key, columns, extras)
            first += count


@dataclass(frozen=True)
class ClosedForm:
    """In place of a lesson: one update that needs no gradient. It runs on the host."""

    update: Callable[[], float]
    """It returns a loss, for the log."""
    names = ("model",)
    steps = steps_per_epoch = 1

    def chunks(self, first: int = 0, pause_every: int | None = None) -> Iterator[np.ndarray]:
        if not first:
            yield np.array([[self.update()]])

"""What a method wants trained, on which images and for how many steps."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, ClassVar

import numpy as np

from lifelong_vae.data.examples import Examples
from lifelong_vae.data.randomness import generator
from lifelong_vae.engine.loop import Columns, Loop, padded
from lifelong_vae.engine.samples import Samples
from lifelong_vae.lazy import Tensor, backend
from lifelong_vae.models import flops, gpu_path

_SHARE_OF_DEVICE = 1 / 8
"""The share of a GPU's memory for a lesson's images. Several runs may share the GPU."""
_LARGEST_PIECE = 2**28
"""The most bytes in one upload of images. More would only take longer to pad and to upload."""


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
    supply: Samples | None = None
    generated: int = 0
    """The number of extra rows at the start of a batch, which the step fills with samples."""
    order: np.ndarray | None = None
    """The rows of each step, in place of random epochs."""
    first_step: int = 0
    """The number of the first step, from which the steps' random keys are counted."""

    @property
    def component(self) -> Any:
        return self.loop.models[0]

    @property
    def names(self) -> list[str]:
        """The names of a step's losses."""
        return list(self.loop.optimizers)

    def rows(self, first: int, count: int) -> np.ndarray:
        """The image indices of those steps. An epoch draws without replacement while it can."""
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
        key, piece = _key_of(self.seed), self._images_in_a_piece()
        columns = {} if piece else _on_device(self.examples, self._length)
        longest_chunk = piece // (self.generated + self.images_per_step) if piece else self.steps
        extras = {
            name: backend.as_input(_rolled(column, self.first_step))
            for name, column in self.extras.items()
        }
        period, start = pause_every or self.steps, first
        block = self.supply.block if self.supply else self.steps
        while first < self.steps:
            if self.supply and (first == start or first % block == 0):
                # A run that resumes within a block has already counted that block's FLOPs.
                with flops.counted_by(None) if first % block else nullcontext():
                    extras |= self.supply(key, first - first % block)
            ends = period - first % period, block - first % block, self.steps - first
            refits = (prior.steps_until_refit for prior in self.loop.fitted_priors)
            count = min(self.loop.chunk_length, longest_chunk, *ends, *refits)
            rows = self.rows(first, count)
            if piece:
                columns = _on_device(self.examples[rows.ravel()], piece)
                rows = np.arange(rows.size).reshape(rows.shape)
            losses = self.loop.run(self.first_step + first, rows, key, columns, extras)
            for prior in self.loop.fitted_priors:
                prior.after_steps(count)
            yield losses
            first += count

    @property
    def _length(self) -> int:
        """The columns' padded length, which lets lessons of many sizes share one compilation."""
        length = self.capacity or len(self.examples)
        while length < len(self.examples):
            length *= 2
        return length

    def _images_in_a_piece(self) -> int | None:
        """The number of images that each chunk uploads, or None if they all fit on the device."""
        image_bytes = sum(column[:1].nbytes for column in self.examples.columns.values())
        room = int(_SHARE_OF_DEVICE * gpu_path.memory())
        if not room or self._length * image_bytes <= room:
            return None
        return max(min(room, _LARGEST_PIECE) // image_bytes, self.generated + self.images_per_step)


@lru_cache(maxsize=1)
def _key_of(seed: int) -> Tensor:
    """An online method's lessons all have one seed."""
    return backend.key(generator(seed, "steps"))


def _rolled(column: np.ndarray, first_step: int) -> np.ndarray:
    return np.roll(column, first_step, axis=0) if first_step % len(column) else column


def _on_device(examples: Examples, length: int) -> Columns:
    columns = examples.columns.items()
    return {name: backend.as_input(padded(column, length)) for name, column in columns}


@dataclass(frozen=True)
class ClosedForm:
    """A lesson of one update that needs no gradient, and runs on the host."""

    update: Callable[[], float]
    """Makes the update, and returns a loss for the log."""
    component: ClassVar[Any] = None
    names = ("model",)
    steps = steps_per_epoch = 1

    def chunks(self, first: int = 0, pause_every: int | None = None) -> Iterator[np.ndarray]:
        if not first:
            yield np.array([[self.update()]])

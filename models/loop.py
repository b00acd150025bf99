"""The one training loop: a compiled call runs a chunk of steps with no Python between them."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import keras
import numpy as np
from keras import KerasTensor, ops

from data.randomness import generator
from models import backend

CHUNK_SECONDS = 2.0
_LONGEST_CHUNK = 1024


@dataclass(frozen=True)
class Lesson:
    """What a method wants trained, and on what."""

    pixels: np.ndarray
    """The uint8 images that batches are drawn from."""
    images_per_step: int
    steps_per_epoch: int
    epochs: int
    step: Callable[[KerasTensor, KerasTensor], Sequence[KerasTensor]]
    """Takes a uint8 batch and a key, updates the weights, and returns the losses."""
    loss_names: tuple[str, ...]
    model_variables: Sequence[keras.Variable]
    optimizer_variables: Sequence[keras.Variable]

    @property
    def steps(self) -> int:
        return self.epochs * self.steps_per_epoch


class Learner:
    """An optimiser for some of a model's weights. The others stay frozen."""

    def __init__(
        self, model: keras.Layer, weights: list[keras.Variable], optimizer: keras.Optimizer
    ) -> None:
        self._model_variables = model.variables
        self._weights = weights
        self._optimizer = optimizer
        optimizer.build(weights)

    @property
    def variables(self) -> list[keras.Variable]:
        return self._optimizer.variables

    def descend(self, losses: Callable[[], KerasTensor]) -> KerasTensor:
        """Takes one step down the mean of the per-image losses, and returns that mean."""
        loss, slopes = backend.gradients(
            lambda: ops.mean(losses()), self._weights, self._model_variables
        )
        self._optimizer.apply(slopes, self._weights)
        return loss


class Loop:
    """A step's images and key depend only on the seed, the lesson's number and the step's."""

    def __init__(self, lesson: Lesson, seed: int, number: int) -> None:
        self.lesson = lesson
        self._seed, self._number = seed, number
        self._pixels = ops.convert_to_tensor(lesson.pixels)
        self._key = backend.key(generator(seed, "steps", number))
        variables = [*lesson.model_variables, *lesson.optimizer_variables]
        self._compiled = backend.compile_loop(self._turn, variables)

    def _turn(
        self,
        i: KerasTensor,
        losses: KerasTensor,
        first: KerasTensor,
        rows: KerasTensor,
        pixels: KerasTensor,
        key: KerasTensor,
    ) -> KerasTensor:
        batch = ops.take(pixels, rows[i], axis=0)
        new = ops.stack(list(self.lesson.step(batch, backend.fold(key, first + i))))
        return ops.where(ops.equal(ops.arange(_LONGEST_CHUNK), i)[:, None], new, losses)

    def rows(self, epoch: int) -> np.ndarray:
        """The images of each step of an epoch, drawn without replacement while they last."""
        lesson = self.lesson
        order = generator(self._seed, "order", self._number, epoch).permutation(len(lesson.pixels))
        return np.resize(order, (lesson.steps_per_epoch, lesson.images_per_step))

    def run(self, first: int, count: int) -> np.ndarray:
        """Takes `count` steps within one epoch, and returns each step's losses."""
        epoch, offset = divmod(first, self.lesson.steps_per_epoch)
        rows = np.zeros((_LONGEST_CHUNK, self.lesson.images_per_step), np.int32)
        rows[:count] = self.rows(epoch)[offset : offset + count]
        blank = np.zeros((_LONGEST_CHUNK, len(self.lesson.loss_names)), np.float32)
        inputs = map(ops.convert_to_tensor, (np.int32(count), blank, np.int32(first), rows))
        losses = np.asarray(self._compiled(*inputs, self._pixels, self._key))[:count]
        if not np.isfinite(losses).all():
            step = first + int(np.isfinite(losses).all(axis=1).argmin()) + 1
            raise FloatingPointError(f"the loss is not finite at step {step}")
        return losses

    def chunks(self, first: int = 0) -> Iterator[np.ndarray]:
        """Runs the rest of the lesson in chunks of a few seconds, none across an epoch's end."""
        per_epoch, length = self.lesson.steps_per_epoch, 1
        while first < self.lesson.steps:
            count = min(length, per_epoch - first % per_epoch)
            started = time.perf_counter()
            losses = self.run(first, count)
            steps_per_second = count / (time.perf_counter() - started)
            length = int(np.clip(CHUNK_SECONDS * steps_per_second, 1, _LONGEST_CHUNK))
            first += count
            yield losses

"""The baselines that train one model on a buffer and the arriving batch, then trim the buffer."""

from abc import abstractmethod

import numpy as np

from data.examples import Examples
from methods.streams.stream_method import StreamMethod


class Buffer(StreamMethod):
    has_one_model = True

    @property
    def capacity(self) -> int:
        return self.recipe.long_term_size + self.recipe.batch_size

    def typical_steps(self, images: int) -> float:
        return self.recipe.steps_on(self.capacity)

    def end(self, batch: Examples) -> None:
        memory = self.memory
        self.long_term = memory[self.trim(np.arange(len(memory)), self.recipe.long_term_size)]
        self.forget_short_term()

    @abstractmethod
    def trim(self, rows: np.ndarray, size: int) -> np.ndarray:
        """Which rows to keep of the buffer followed by the arriving batch."""


class Finetune(Buffer):
    """No memory."""

    @property
    def capacity(self) -> int:
        return self.recipe.batch_size

    def trim(self, rows: np.ndarray, size: int) -> np.ndarray:
        return rows[:0]


class Recent(Buffer):
    """§H.5: the latest images."""

    def trim(self, rows: np.ndarray, size: int) -> np.ndarray:
        return rows[-size:]


class Random(Buffer):
    """The paper's "Random": append, then drop at random, so that old images decay."""

    def trim(self, rows: np.ndarray, size: int) -> np.ndarray:
        return np.sort(self.rng("drop").permutation(rows)[:size])


class Reservoir(Buffer):
    saved = (*Buffer.saved, "seen")
    seen = 0

    def trim(self, rows: np.ndarray, size: int) -> np.ndarray:
        self.seen += len(self.short_term)
        return reservoir(len(rows), size, self.seen, self.rng("reservoir"))


def reservoir(held: int, size: int, seen: int, rng: np.random.Generator) -> np.ndarray:
    """Vitter's Algorithm R: every image seen so far is equally likely to be kept.

    Returns the rows to keep of so many held: a reservoir of that size, then the newest images.
    """
    kept, overflow = np.split(np.arange(held), [size])
    places = rng.integers(np.arange(seen - len(overflow), seen) + 1)
    kept[places[places < size]] = overflow[places < size]
    return kept

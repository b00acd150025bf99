"""The baselines that train one model on a buffer and the arriving batch, then trim the buffer."""

from abc import abstractmethod

import numpy as np

from methods.streams.stream_method import StreamMethod


class Buffer(StreamMethod):
    has_one_model = True

    @property
    def capacity(self) -> int:
        return self.recipe.long_term_size + self.recipe.batch_size

    def typical_steps(self, images: int) -> float:
        return self.steps_on(self.capacity)

    def end(self) -> None:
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
    """Vitter's Algorithm R: every image seen so far is equally likely to be kept."""

    saved = (*Buffer.saved, "seen")
    seen = 0

    def trim(self, rows: np.ndarray, size: int) -> np.ndarray:
        self.seen += len(self.short_term)
        kept, overflow = rows[:size], rows[size:]
        places = self.rng("reservoir").integers(np.arange(self.seen - len(overflow), self.seen) + 1)
        kept[places[places < size]] = overflow[places < size]
        return kept

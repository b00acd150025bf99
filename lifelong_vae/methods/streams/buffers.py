"""The baselines that train one model on a buffer and the arriving batch, then trim the buffer."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np

from lifelong_vae.data.examples import Examples
from lifelong_vae.engine.buffer import reservoir
from lifelong_vae.methods.registries import STREAM_METHODS
from lifelong_vae.methods.streams.stream_method import StreamMethod


class TrimmedBuffer(StreamMethod):
    class Config(StreamMethod.Config):
        generative = False
        takes_labels = True
        unused: ClassVar[tuple[str, ...]] = ("short_term_size", "max_components")

    @property
    def capacity(self) -> int:
        return self.recipe.long_term_size + self.recipe.batch_size

    def end(self, batch: Examples) -> None:
        memory = self.memory
        self.long_term = memory[self.trim(np.arange(len(memory)), self.recipe.long_term_size)]
        self.forget_short_term()

    @abstractmethod
    def trim(self, rows: np.ndarray, size: int) -> np.ndarray:
        """Returns the rows to keep. `rows` index the buffer, followed by the arriving batch."""


class NoMemory(TrimmedBuffer):
    """Trains on the arriving batch alone, with no memory."""

    class Config(TrimmedBuffer.Config):
        unused = (*TrimmedBuffer.Config.unused, "long_term_size")
        # The protocol of the published row that we compare with.
        presets = {
            "classification named": {
                "batch_size": 10,
                "steps_per_batch": 1,
                "optimizer": "sgd",
                "learning_rate": 0.05,
                "evaluate_every": 230,
            }
        }

    @property
    def capacity(self) -> int:
        return self.recipe.batch_size

    def trim(self, rows: np.ndarray, size: int) -> np.ndarray:
        return rows[:0]


class Recent(TrimmedBuffer):
    """Keeps the latest images (§H.5 of the OCM paper)."""

    def trim(self, rows: np.ndarray, size: int) -> np.ndarray:
        return rows[-size:]


class Random(TrimmedBuffer):
    """The OCM paper's "Random": drops images at random, so that old ones grow rare."""

    class Config(TrimmedBuffer.Config):
        presets = {"generation": {"long_term_size": 1000}, "density|ctc": {"long_term_size": 3000}}

    def trim(self, rows: np.ndarray, size: int) -> np.ndarray:
        return np.sort(self.rng("drop").permutation(rows)[:size])


class Reservoir(TrimmedBuffer):
    """Every image so far is equally likely to be in the buffer."""

    class Config(TrimmedBuffer.Config):
        # This buffer is always full, so fewer epochs give as many updates as a filling memory.
        presets = {"classification": {"epochs": 1.5}, "classification small": {"epochs": 0.375}}

    saved = (*TrimmedBuffer.saved, "seen")
    seen = 0

    def trim(self, rows: np.ndarray, size: int) -> np.ndarray:
        self.seen += len(self.short_term)
        return reservoir(len(rows), size, self.seen, self.rng("reservoir"))


STREAM_METHODS.update(finetune=NoMemory, recent=Recent, random=Random, reservoir=Reservoir)

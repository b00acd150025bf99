"""Images that can be counted and chosen before any of them is decoded."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from data.errors import InputError
from data.randomness import generator

_IMAGES_PER_READ = 1024


@dataclass(frozen=True)
class Split:
    """`read` takes ascending row numbers and yields uint8 batches shaped (n, H, W, 1 or 3)."""

    size: int
    read: Callable[[np.ndarray], Iterable[np.ndarray]]
    labels: np.ndarray | None = None
    class_names: tuple[str, ...] = ()
    """What each label stands for, if the source says."""

    @classmethod
    def from_array(cls, images: np.ndarray, labels: np.ndarray | None = None) -> "Split":
        def read(rows: np.ndarray) -> Iterable[np.ndarray]:
            for start in range(0, len(rows), _IMAGES_PER_READ):
                yield images[rows[start : start + _IMAGES_PER_READ]]

        return cls(len(images), read, labels)

    def select(self, rows: np.ndarray) -> "Split":
        rows = np.sort(rows)
        labels = None if self.labels is None else self.labels[rows]
        return Split(len(rows), lambda chosen: self.read(rows[chosen]), labels, self.class_names)

    def sample(self, limit: int | None, rng: np.random.Generator) -> "Split":
        return self.select(rng.permutation(self.size)[:limit])

    def hold_out(self, count: int | None = None) -> tuple["Split", "Split"]:
        """The rest, and `count` images (at most a fifth) that no run's seed changes."""
        if self.size < 2:
            raise InputError("it needs at least two images, one to train on and one to score")
        held = max(1, min(count or self.size, self.size // 5))
        order = generator(0, "hold out").permutation(self.size)
        return self.select(order[held:]), self.select(order[:held])


Splits = tuple[Split, Split]
"""A source's training and test images."""

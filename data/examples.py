"""What a method is handed of a task, or of a stream's batch."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Examples:
    pixels: np.ndarray
    """The uint8 images to learn."""
    given: np.ndarray | None = None
    """What training may know of each: its class, or the picture that it is translated from."""

    def __len__(self) -> int:
        return len(self.pixels)

    def __getitem__(self, rows: np.ndarray | slice) -> "Examples":
        return Examples(*(array[rows] for array in self.arrays))

    def __add__(self, other: "Examples") -> "Examples":
        return Examples(*map(np.concatenate, zip(self.arrays, other.arrays, strict=True)))

    @property
    def arrays(self) -> tuple[np.ndarray, ...]:
        return (self.pixels,) if self.given is None else (self.pixels, self.given)

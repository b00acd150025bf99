"""Runs a component over any number of images, from NumPy to NumPy, changing nothing."""

from collections.abc import Callable, Iterator
from typing import Any

import keras
import numpy as np

from models import backend
from models.component import Component

BATCH_SIZE = 64


class Inference:
    """Compiles each function once for each component, so keep one for a whole run.

    `images` are uint8 pixels, or floats already in the network's range. Every image has
    its own row of `noise`, so no result depends on the batch size.
    """

    def __init__(self, batch_size: int = BATCH_SIZE) -> None:
        self.batch_size = batch_size
        self._compiled: dict[tuple[Component, str], Callable[..., Any]] = {}

    def losses(self, component: Component, images: np.ndarray, noise: np.ndarray) -> np.ndarray:
        batches = self._explain(component, images, noise)
        losses = np.concatenate([losses for losses, _ in batches])
        if not np.isfinite(losses).all():
            raise FloatingPointError("the model's loss is not finite")
        return losses

    def reconstruct(
        self, component: Component, images: np.ndarray, noise: np.ndarray
    ) -> np.ndarray:
        return np.concatenate([each for _, each in self._explain(component, images, noise)])

    def encode(self, component: Component, images: np.ndarray) -> np.ndarray:
        """Posterior means."""
        images = as_floats(component, images)
        means = self._map(component, "encode", lambda x: component.encode(x).loc, images)
        return np.concatenate(list(means))

    def decode(self, component: Component, codes: np.ndarray) -> np.ndarray:
        return np.concatenate(list(self._map(component, "decode", component.decode, codes)))

    def sample(
        self, component: Component, count: int, rng: np.random.Generator, sampling: str
    ) -> np.ndarray:
        codes = component.draw_codes(count, backend.key(rng), sampling)
        return self.decode(component, keras.ops.convert_to_numpy(codes))

    def _explain(self, component: Component, images: np.ndarray, noise: np.ndarray) -> Iterator:
        return self._map(component, "explain", component, as_floats(component, images), noise)

    def _map(
        self, component: Component, name: str, function: Callable[..., Any], *arrays: np.ndarray
    ) -> Iterator:
        if (component, name) not in self._compiled:
            self._compiled[component, name] = backend.compile_reader(function, component.variables)
        compiled = self._compiled[component, name]
        total = len(arrays[0])
        for start in range(0, total, self.batch_size):
            # The last batch is filled up, so that there is one shape to compile.
            rows = np.arange(start, start + self.batch_size).clip(max=total - 1)
            outputs = compiled(*(array[rows] for array in arrays))
            yield keras.tree.map_structure(
                lambda output, real=total - start: np.asarray(output)[:real], outputs
            )


def draw_noise(component: Component, count: int, rng: np.random.Generator) -> np.ndarray:
    return rng.standard_normal((count, component.network.latent), np.float32)


def as_floats(component: Component, images: np.ndarray) -> np.ndarray:
    if images.dtype != np.uint8:
        return images
    low, high = component.network.pixel_range
    return images * np.float32((high - low) / 255) + np.float32(low)


def as_pixels(component: Component, images: np.ndarray) -> np.ndarray:
    low, high = component.network.pixel_range
    return np.rint((images.clip(low, high) - low) * (255 / (high - low))).astype(np.uint8)

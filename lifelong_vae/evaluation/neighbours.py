"""Finds the training images that samples are nearest to, which shows whether a model copies."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from lifelong_vae.data.tasks import Task
from lifelong_vae.evaluation.distances import squared_distances
from lifelong_vae.evaluation.scored_images import blocks
from lifelong_vae.models.routing import spread

_MOST_VALUES = 2**28
"""The most pixel values that are searched. All of CIFAR10 has fewer."""


def as_rows(pixels: np.ndarray) -> np.ndarray:
    """Centring the pixels keeps the distances exact enough in float32."""
    return pixels.reshape(len(pixels), -1) / np.float32(255) - np.float32(0.5)


def searched_rows(sources: Sequence[Task]) -> list[np.ndarray]:
    limit = _MOST_VALUES // len(sources) // sources[0].test.pixels[0].size
    return [spread(len(source.train.pixels), limit) for source in sources]


def nearest_training_images(
    pixels: np.ndarray, sources: Sequence[Task]
) -> tuple[np.ndarray, np.ndarray]:
    """Each image's nearest training image in pixel space, and the Euclidean distance to it."""
    queries, nearest, least = as_rows(pixels), np.zeros_like(pixels), np.full(len(pixels), np.inf)
    for source, rows in zip(sources, searched_rows(sources), strict=True):
        for candidates in (source.train.pixels[block] for block in blocks(rows)):
            distances = squared_distances(queries, as_rows(candidates))
            is_nearer = distances.min(axis=1) < least
            nearest[is_nearer] = candidates[distances.argmin(axis=1)[is_nearer]]
            least = np.minimum(least, distances.min(axis=1))
    return nearest, np.sqrt(least)


def copying(samples: np.ndarray, test: np.ndarray, sources: Sequence[Task]) -> dict[str, Any]:
    """The median distances of as many samples and test images. A copier's ratio is near 0."""
    _, distances = nearest_training_images(np.concatenate([samples, test]), sources)
    of_samples, of_test = (float(np.median(half)) for half in np.split(distances, [len(samples)]))
    return {
        "samples": of_samples,
        "test_images": of_test,
        "ratio": of_samples / of_test if of_test else None,
        "images": len(samples),
        "training_images": sum(map(len, searched_rows(sources))),
    }

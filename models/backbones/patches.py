"""A backbone that needs no training and no download, after Coates et al. (AISTATS 2011).

Its filters are whitened patches of the first images. Each feature pools the response to one
filter, or to its negative, over one of nine overlapping regions.
"""

from functools import cached_property
from typing import Any

import keras
import numpy as np
from keras import KerasTensor, ops
from numpy.lib.stride_tricks import sliding_window_view

from lifelong_vae.data.errors import InputError
from lifelong_vae.data.limits import check_fits
from lifelong_vae.data.pixels import region_weights
from lifelong_vae.data.randomness import generator
from lifelong_vae.models import backend
from lifelong_vae.models.backbones.backbone import Arrays, Backbone

SIDE, REGIONS = 4, 3
_PATCH_DIM = 3 * SIDE**2
_CONTRAST_FLOOR = 100.0
"""A patch with a lower grey-level variance counts as flat, and its noise is not amplified."""
_WHITENING_RIDGE = 0.1
_THRESHOLD = 0.6
_SAMPLED_PATCHES = 40_000
_MAX_ONE_SIDEDNESS = 2.5


class PatchFeatures(keras.Layer):
    """If `is_mirrored` is set, most features are averaged over the image and its mirror image."""

    def __init__(self, image_size: int, filters: int) -> None:
        super().__init__(dtype="float32")
        self.filters = self.add_weight((_PATCH_DIM, filters), "zeros", trainable=False)
        self.offsets = self.add_weight((filters,), "zeros", trainable=False)
        self.is_mirrored = False
        self._pooling = region_weights(REGIONS, image_size - SIDE + 1).astype(np.float32)
        self._width = 2 * REGIONS**2 * filters
        self.built = True

    def compute_output_shape(self, input_shape: tuple[Any, ...]) -> tuple[Any, int]:
        return input_shape[0], self._width

    def call(self, pixels: KerasTensor, training: bool = False) -> KerasTensor:
        if not self.is_mirrored:
            return self._features(pixels)
        return self.blended(self._features(pixels), self._features(ops.flip(pixels, axis=2)))

    def blended(self, features: Any, mirrored: Any) -> Any:
        """Averages the two, except for 1 filter in 16: later classes may be mirror images."""
        weights = (np.arange(self._width) % self.filters.shape[1] % 16 > 0).astype(np.float32) / 2
        return features + (mirrored - features) * weights

    def _features(self, pixels: KerasTensor) -> KerasTensor:
        side = pixels.shape[1] - SIDE + 1
        shifted = [pixels[:, i : i + side, j : j + side] for i, j in np.ndindex(SIDE, SIDE)]
        patches = normalised(ops.reshape(ops.concatenate(shifted, axis=3), (-1, _PATCH_DIM)), ops)
        responses = ops.reshape(patches @ self.filters, (-1, side, side, self.filters.shape[1]))
        pooled = ops.matmul(self._pooling, _pooled_down(responses, ops.copy(self.offsets)))
        # The features are in the order of the regions, then the signs, and then the filters.
        return ops.reshape(ops.sqrt(ops.transpose(pooled, (0, 2, 3, 1, 4))), (-1, self._width))


@backend.fused
def _pooled_down(responses: KerasTensor, offsets: KerasTensor) -> KerasTensor:
    """Rectifies with both signs and pools the rows, into (images, 2, regions, columns, filters).

    As a sum of rows this is one kernel, which never writes the rectified responses to memory.
    """
    weights = region_weights(REGIONS, responses.shape[1]).astype(np.float32)
    signs = np.array([1, -1], np.float32)[:, None, None, None]
    return sum(
        ops.relu((responses[:, None, None, row] - offsets) * signs - _THRESHOLD) * of_row
        for row, of_row in enumerate(weights.T[..., None, None])
    )


def normalised(patches: Any, library: Any = np) -> Any:
    """Normalises each patch's brightness and contrast."""
    patches = patches - library.mean(patches, axis=1, keepdims=True)
    return patches / library.sqrt(library.mean(patches**2, axis=1, keepdims=True) + _CONTRAST_FLOOR)


class Patches(Backbone):
    def __init__(self, image_size: int, filters: int, mirror: str, seed: int) -> None:
        super().__init__(image_size)
        if image_size < SIDE:
            raise InputError(f"--backbone=patches needs an --image_size of at least {SIDE}")
        self.batch_size = max(1, min(16, 16 * 32**2 // image_size**2))
        size = 4 * filters * max(_SAMPLED_PATCHES, 6 * self.batch_size * image_size**2)
        check_fits(size, f"{filters:,} patches", "lower --patches or --image_size")
        self._filters, self._mirror, self._seed = filters, mirror, seed

    @cached_property
    def layer(self) -> PatchFeatures:
        return PatchFeatures(self.image_shape[0], self._filters)

    @property
    def facts(self) -> dict[str, Any]:
        return super().facts | {"mirrored": self.layer.is_mirrored}

    @property
    def summary(self) -> str:
        if self.layer.is_mirrored:
            return super().summary + ", most of them the same for its mirror"
        return super().summary

    def first_values(self, pixels: np.ndarray, labels: np.ndarray) -> np.ndarray:
        self.layer.set_weights(self._sample_filters(pixels))
        self._set_mirrored(False)
        values = self.values(pixels)
        if self._mirror == "no":
            return values
        mirrored = self.values(pixels[:, :, ::-1])
        if self._mirror == "auto" and one_sidedness(values - mirrored, labels) > _MAX_ONE_SIDEDNESS:
            return values
        self._set_mirrored(True)
        return self.layer.blended(values, mirrored)

    def _set_mirrored(self, is_mirrored: bool) -> None:
        if self.layer.is_mirrored != is_mirrored:
            self.layer.is_mirrored = is_mirrored
            vars(self).pop("_compiled", None)

    def _sample_filters(self, pixels: np.ndarray) -> list[np.ndarray]:
        rng, count = generator(self._seed, "patches"), max(_SAMPLED_PATCHES, self._filters)
        windows = np.moveaxis(sliding_window_view(pixels, (SIDE, SIDE), axis=(1, 2)), 3, 5)
        sampled = windows[tuple(rng.integers(size, size=count) for size in windows.shape[:3])]
        patches = normalised(sampled.reshape(count, _PATCH_DIM).astype(np.float64))
        mean, (variances, axes) = patches.mean(axis=0), np.linalg.eigh(np.cov(patches.T))
        whitening = axes / np.sqrt(variances + _WHITENING_RIDGE) @ axes.T
        whitened = (patches - mean) @ whitening
        # Flat patches, such as a digit's background, would all give one filter.
        energies = np.square(whitened).sum(axis=1) + 1e-12
        rows = rng.choice(count, self._filters, replace=False, p=energies / energies.sum())
        filters = whitening @ whitened[rows].T / np.sqrt(energies[rows])
        return [filters, mean @ filters]

    def get_state(self) -> Arrays:
        return {**super().get_state(), "mirrored": np.array(self.layer.is_mirrored)}

    def set_layer(self, state: Arrays) -> None:
        super().set_layer(state)
        self._set_mirrored(bool(state["mirrored"]))


def one_sidedness(changes: np.ndarray, labels: np.ndarray) -> float:
    """Measures how consistently mirroring changes the features within a class. It is near 1 if
    the images' `changes` cancel, as for photographs, and far higher for digits or writing.
    """
    sums = [changes[labels == label].sum(axis=0) for label in np.unique(labels)]
    return float(np.square(sums).sum() / max(np.square(changes).sum(), 1e-12))

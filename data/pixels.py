"""Cropping and resizing uint8 batches shaped (n, H, W, C)."""

from functools import lru_cache

import numpy as np
from scipy.sparse import csr_array

_FLOATS_AT_ONCE = 2**22


def fitted(images: np.ndarray, size: int, channels: int, crop: int | None = None) -> np.ndarray:
    return with_channels(resize_by_area(centre_crop(images, crop), size), channels)


def centre_crop(images: np.ndarray, side: int | None = None) -> np.ndarray:
    """The central square of that side, or the largest one that fits."""
    height, width = images.shape[1:3]
    side = min(side or height, height, width)
    top, left = (height - side) // 2, (width - side) // 2
    return images[:, top : top + side, left : left + side]


def resize_by_area(images: np.ndarray, size: int) -> np.ndarray:
    """Each new pixel of a square image is the mean of the area that it covers."""
    side = images.shape[1]
    if side == size:
        return images
    # Whole-number weights make every sum exact, so all machines get the same bytes.
    overlaps = _overlaps(side, size)
    strips = np.array_split(images, 1 + images.size // _FLOATS_AT_ONCE, axis=2)
    short = np.concatenate([_mixed(overlaps, strip, axis=1) for strip in strips], axis=2)
    return np.rint(_mixed(overlaps, short, axis=2) / side**2).astype(np.uint8)


def _mixed(weights: csr_array, images: np.ndarray, axis: int) -> np.ndarray:
    lines = images.swapaxes(0, axis)
    sums = weights @ lines.reshape(len(lines), -1)
    return sums.reshape(weights.shape[0], *lines.shape[1:]).swapaxes(0, axis)


def with_channels(images: np.ndarray, channels: int) -> np.ndarray:
    """Repeats a grey channel, or takes the luma of three colours (ITU-R BT.601)."""
    if images.shape[3] > channels:
        return np.rint(images @ np.array([[299], [587], [114]]) / 1000).astype(np.uint8)
    return np.broadcast_to(images, (*images.shape[:3], channels))


@lru_cache(maxsize=16)
def _overlaps(side: int, size: int) -> csr_array:
    """How much of each new pixel (rows) lies on each old one, in `size`ths of an old pixel."""
    new = np.arange(size)[:, None] * side
    old = np.arange(side)[None, :] * size
    shared = np.minimum(new + side, old + size) - np.maximum(new, old)
    # Sparse, because a dense product waits for BLAS's threads, which on a busy machine is slow.
    return csr_array(shared.clip(min=0), dtype=np.float64)

"""Made-up images and vectors, which no setting was tuned on."""

from pathlib import Path

import numpy as np
import scipy

from lifelong_vae.data.randomness import generator


def images(
    count: int, classes: int = 10, side: int = 28, channels: int = 1, seed: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Each class is a smooth pattern, and each of its images adds smooth noise of its own."""
    rng, labels = generator(seed, "waits", count), np.arange(count) % classes
    patterns = generator(seed, "waits").normal(128, 50, (classes, 6, 6, channels))
    cells = patterns[labels] + rng.normal(0, 25, (count, 6, 6, channels))
    enlarge = scipy.ndimage.zoom(np.eye(6), (side / 6, 1), order=1)
    pixels = np.einsum("ya,nabc,xb->nyxc", enlarge, cells, enlarge, optimize=True)
    return pixels.clip(0, 255).astype(np.uint8), labels


def vectors(count: int, classes: int = 10, width: int = 512) -> tuple[np.ndarray, np.ndarray]:
    rng, labels = generator(0, "waits", count), np.arange(count) % classes
    means = generator(0, "waits").normal(0, 0.2, (classes, width))
    return (means[labels] + rng.normal(size=(count, width))).astype(np.float32), labels


def source(
    folder: Path, count: int, classes: int = 10, side: int = 28, channels: int = 1, seed: int = 0
) -> str:
    """Saves `count` training images, and a fifth as many test images. Returns the file's path."""
    path = folder / f"{count}-{classes}-{side}-{channels}-{seed}.npz"
    if not path.exists():
        (x, y), (x_test, y_test) = (
            images(size, classes, side, channels, seed) for size in (count, count // 5)
        )
        np.savez(path, x_train=x, y_train=y, x_test=x_test, y_test=y_test)
    return str(path)

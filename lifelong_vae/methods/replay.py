"""The images that a component generates before LIMix reuses it."""

import numpy as np

from lifelong_vae.data.examples import Examples
from lifelong_vae.experiments.limix_recipes import REPLAY_IMAGES
from lifelong_vae.lazy import Component, Inference

_SMALLEST_PAPER_TASK = 50_000
_AT_ONCE = 4096


def scaled_replay(task_size: int) -> int:
    """The authors' number of replayed images, scaled down for a task smaller than `msfir`'s."""
    return round(REPLAY_IMAGES * min(1, task_size / _SMALLEST_PAPER_TASK))


def generate_replay(
    inference: Inference, component: Component, total: int, rng: np.random.Generator, sampling: str
) -> Examples:
    """Returns `total` samples as uint8 images, with labels if the component learns from labels."""
    network, labels = component.network, None
    if component.fitted_prior and network.recipe.conditional and not network.has_classifier:
        counts = component.fitted_prior.class_counts.numpy().astype(np.float64)
        labels = rng.choice(len(counts), total, p=counts / counts.sum()).astype(np.int32) - 1
    parts = []
    for rows in np.split(np.arange(total), range(_AT_ONCE, total, _AT_ONCE)):
        classes = None if labels is None else labels[rows]
        parts.append(
            network.as_pixels(inference.sample(component, len(rows), rng, sampling, classes))
        )
    pixels = np.concatenate(parts)
    return (
        labelled(inference, component, pixels, rng) if labels is None else Examples(pixels, labels)
    )


def labelled(
    inference: Inference, component: Component, pixels: np.ndarray, rng: np.random.Generator
) -> Examples:
    """Labels the images with the component's predictions, if it has a classifier."""
    if not component.network.has_classifier:
        return Examples(pixels)
    noise = component.host_noise(len(pixels), rng)
    return Examples(pixels, inference.label(component, pixels, noise))

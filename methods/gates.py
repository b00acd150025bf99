"""LIMix's gates: reuse a component for the next task, or add one.

Both take losses shaped (images, components): each component's on the new task, and on its
own samples. A choice equal to the number of components means a new one.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from methods.recipe import Recipe
from models.inference import Inference, draw_noise
from models.mixture import Mixture


@dataclass(frozen=True)
class Decision:
    choice: int
    nearest: int
    """The component to reuse if none may be added."""
    distances: list[float]
    """K for each component, from mean losses."""
    probabilities: list[float] | None = None


def gate_losses(
    inference: Inference,
    mixture: Mixture,
    pixels: np.ndarray,
    rng: np.random.Generator,
    recipe: Recipe,
) -> tuple[np.ndarray, np.ndarray]:
    """Each component's losses on some of the images, and on as many of its own samples."""
    pixels = pixels[rng.permutation(len(pixels))[: recipe.gate_images]]
    on_task: list[np.ndarray] = []
    on_samples: list[np.ndarray] = []
    for component in mixture.components:
        samples = inference.sample(component, len(pixels), rng, recipe.sampling)
        for losses, images in ((on_task, pixels), (on_samples, samples)):
            noise = draw_noise(component, len(images), rng)
            losses.append(inference.losses(component, images, noise))
    return np.column_stack(on_task), np.column_stack(on_samples)


def threshold_gate(on_task: np.ndarray, on_samples: np.ndarray, threshold: float) -> Decision:
    """The rule of the authors' scripts: add a component if min K > V."""
    distances = _distances(on_task, on_samples)
    nearest = int(np.argmin(distances))
    choice = len(distances) if distances[nearest] > threshold else nearest
    return Decision(choice, nearest, distances)


def dirichlet_gate(
    on_task: np.ndarray, on_samples: np.ndarray, threshold: float, concentration: float
) -> Decision:
    """The paper's §I.1: the largest of the K + 1 assignment probabilities, averaged over images."""
    images = len(on_task)
    distances = np.column_stack([np.abs(on_task - on_samples), np.full(images, float(threshold))])
    # softmax subtracts the largest term first, so a distance near 0 cannot overflow.
    weights = softmax(1 / distances.clip(min=1e-30), axis=1).mean(axis=0)
    counts = max(1, images - 1) * weights
    counts[-1] += concentration
    probabilities = counts / counts.sum()
    return Decision(
        int(probabilities.argmax()),
        int(probabilities[:-1].argmax()),
        _distances(on_task, on_samples),
        probabilities.tolist(),
    )


def _distances(on_task: np.ndarray, on_samples: np.ndarray) -> list[float]:
    return np.abs(on_task.mean(axis=0) - on_samples.mean(axis=0)).tolist()

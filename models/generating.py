"""Draws images from a whole mixture, of any class or of chosen ones."""

from dataclasses import dataclass

import numpy as np

from lifelong_vae.data.randomness import generator
from lifelong_vae.models.component import Component
from lifelong_vae.models.inference import Inference
from lifelong_vae.models.mixture import Mixture

_TRIAL_SAMPLES = 32


@dataclass(frozen=True)
class Sampler:
    mixture: Mixture
    inference: Inference
    weights: np.ndarray
    """Each component's share of the samples, when no class is chosen."""
    sampling: str

    def class_counts(self) -> np.ndarray:
        """Shaped (components, classes). A zero means that the component cannot draw the class."""
        counts = (component.class_counts() for component in self.mixture.components)
        none = np.zeros(self.mixture.network.classes)
        return np.array([none if row is None else row for row in counts], np.float64)

    def draw(
        self,
        count: int,
        rng: np.random.Generator,
        labels: np.ndarray | None = None,
        component: int | None = None,
    ) -> np.ndarray:
        """Returns `count` images as pixels. `labels` gives the class of each."""
        network, components = self.mixture.network, self.mixture.components
        makers = rng.choice(len(components), count, p=self.weights)
        if component is not None:
            makers[:] = component
        elif labels is not None:
            counts = self.class_counts()
            for label in np.unique(labels).tolist():
                rows, shares = labels == label, self._shares(label, counts[:, label])
                makers[rows] = rng.choice(len(components), rows.sum(), p=shares)
        pixels = np.empty((count, *network.image_shape), network.pixel_dtype)
        for number in np.unique(makers).tolist():
            rows = makers == number
            options = rng, self.sampling, None if labels is None else labels[rows]
            drawn = self.inference.sample(components[number], int(rows.sum()), *options)
            pixels[rows] = network.as_pixels(drawn)
        return pixels

    def _shares(self, label: int, counts: np.ndarray) -> np.ndarray:
        """Each component's share of the samples of one class."""
        if self.mixture.network.label_inputs and np.count_nonzero(counts) > 1:
            # The authors' recipe lets a component draw classes that it has never seen.
            counts = counts * [self._agreement(model, label) for model in self.mixture.components]
        return counts / counts.sum()

    def _agreement(self, component: Component, label: int) -> float:
        """How sure the component's own classifier is that its samples of the class are of it."""
        rng, labels = generator(self.mixture.seed, "agreement"), np.full(_TRIAL_SAMPLES, label)
        samples = self.inference.sample(component, len(labels), rng, self.sampling, labels)
        noise = component.host_noise(len(labels), rng)
        log_probabilities = self.inference.log_probabilities(component, samples, noise)
        return float(np.exp(log_probabilities[:, label]).mean()) + 1e-12

"""Draws images from a whole mixture, of any class or of chosen ones."""

from dataclasses import dataclass

import numpy as np

from lifelong_vae.data.randomness import generator
from lifelong_vae.models.component import Component
from lifelong_vae.models.inference import Inference
from lifelong_vae.models.mixture import Mixture

_TRIAL_SAMPLES = 32
_CANDIDATES = 16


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
            rows, maker = makers == number, components[number]
            if labels is not None and network.label_inputs:
                drawn = self._resampled(maker, labels[rows], rng)
            else:
                options = rng, self.sampling, None if labels is None else labels[rows]
                drawn = self.inference.sample(maker, int(rows.sum()), *options)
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
        return float(np.exp(self._judged(component, labels, rng)[1]).mean()) + 1e-12

    def _resampled(
        self, component: Component, labels: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Keeps one of several candidates for each label, with odds of the classifier's p(y | x).

        The codes of a supervised VAE carry the class too, so its decoder heeds a label only partly.
        """
        kept = np.zeros((len(labels), *component.network.image_shape), np.float32)
        best = np.full(len(labels), -np.inf)
        for _ in range(_CANDIDATES):
            samples, log_probabilities = self._judged(component, labels, rng)
            scores = log_probabilities + rng.gumbel(size=len(labels))
            kept[scores > best] = samples[scores > best]
            best = np.maximum(best, scores)
        return kept

    def _judged(
        self, component: Component, labels: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """A sample for each label, and the log-probability that its classifier gives that label."""
        samples = self.inference.sample(component, len(labels), rng, self.sampling, labels)
        noise = component.host_noise(len(labels), rng)
        log_probabilities = self.inference.log_probabilities(component, samples, noise)
        return samples, log_probabilities[np.arange(len(labels)), labels]

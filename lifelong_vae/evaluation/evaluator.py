"""The one evaluator: scores what each image's component makes of it."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from scipy.special import logsumexp

from lifelong_vae.evaluation.image_scores import image_scores
from lifelong_vae.models.component import Component
from lifelong_vae.models.mixture import Mixture
from lifelong_vae.models.routing import Router, joined

Scores = dict[str, np.ndarray]
"""Each score's value for each image."""

_AT_ONCE = 1024
_SCREENING_DRAWS = 20
_HOPELESS_NATS = 20


class Evaluator(Router):
    def elbo(self) -> np.ndarray:
        """Each image's, under its best component."""
        return -self.losses().min(axis=1).astype(np.float64)

    def reconstruction_scores(self, component: Component, rows: np.ndarray) -> Scores:
        scores = self.compared(lambda block: self.take(block).reconstructions(component), rows)
        if self.network.likelihood == "calibrated":  # It buys its sharpness with nats.
            some = self.take(rows)
            scores["kl"] = self.inference.divergences(component, some.pixels, some.noise("route"))
        return scores

    def compared(self, outputs: Callable[[np.ndarray], np.ndarray], rows: np.ndarray) -> Scores:
        """Scores `outputs` of some rows against those images, a block at a time."""
        network = self.network
        pairs = ((network.as_floats(self.pixels[block]), outputs(block)) for block in blocks(rows))
        return joined([image_scores(*pair, network.pixel_range) for pair in pairs])

    def likelihood_scores(self, draws: int, weights: np.ndarray) -> Scores:
        """As published, from the best component with fresh draws; and of the proper mixture."""
        rng, components = self.rng("likelihood"), self.mixture.components

        def again(component: Component, rows: np.ndarray) -> Scores:
            return {"log_likelihood": self.take(rows).bounds(component, draws, "best", rng)}

        contenders = self._contenders(draws)
        bounds = np.full(contenders.shape, -np.inf)
        for number in np.flatnonzero(contenders.any(axis=0)):
            rows = contenders[:, number]
            bounds[rows, number] = self.take(rows).bounds(components[number], draws, "each", rng)
        best = {"log_likelihood": bounds[:, 0]}
        if len(components) > 1:
            # The largest of several noisy estimates would be biased upwards.
            best = self.routed(bounds.argmax(axis=1), again)
        return {**best, "log_likelihood_mixture": logsumexp(bounds, axis=1, b=weights)}

    def _contenders(self, draws: int) -> np.ndarray:
        """For each image, the components worth so many draws. Leaving one out lowers a bound."""
        components = len(self.mixture.components)
        if components == 1 or draws <= _SCREENING_DRAWS:
            return np.ones((len(self.pixels), components), bool)
        rough = self.log_likelihoods(_SCREENING_DRAWS)
        return rough >= rough.max(axis=1, keepdims=True) - _HOPELESS_NATS


def likeliest(log_probabilities: np.ndarray) -> np.ndarray:
    """Each image's class, from what a method's `classify` or `predict` gives."""
    return np.asarray(log_probabilities).argmax(axis=1)


def untrained_guesses(sets: Sequence[Evaluator]) -> list[np.ndarray]:
    """The logits that the run's first classifier gave those sets before any step."""
    mixture = sets[0].mixture
    component = Mixture(mixture.network, mixture.seed).grow()
    return [each.logits(component)[:, : mixture.network.classes] for each in sets]


def blocks(rows: np.ndarray) -> list[np.ndarray]:
    return np.split(rows, range(_AT_ONCE, len(rows), _AT_ONCE))


def means(scores: Mapping[str, np.ndarray]) -> dict[str, float]:
    return {name: float(np.mean(values)) for name, values in scores.items()}

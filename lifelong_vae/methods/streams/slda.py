"""Streaming linear discriminant analysis (Hayes and Kanan, CVPR Workshops 2020)."""

from collections.abc import Callable
from functools import partial
from typing import ClassVar

import numpy as np
import scipy

from lifelong_vae.data.errors import InputError
from lifelong_vae.data.examples import Examples
from lifelong_vae.data.limits import check_fits
from lifelong_vae.engine.lesson import ClosedForm
from lifelong_vae.engine.loop import padded
from lifelong_vae.experiments.flags import Values, setting
from lifelong_vae.lazy import Component, Router, Tensor
from lifelong_vae.methods.registries import STREAM_METHODS
from lifelong_vae.methods.streams.stream_method import StreamMethod

_UNSEEN_LOGIT = -1e30
"""The logit of a class that has not been seen."""


class Slda(StreamMethod):
    """Keeps each class's mean and one shared covariance, and no image. Use it with --backbone.

    They give the classifier's last layer. The scatter is in LAPACK's rectangular full packed
    form, which holds one triangle and is as fast as a whole matrix.
    """

    class Config(StreamMethod.Config):
        objectives = ("classification",)
        generative = False
        needs_gpu = False
        unused: ClassVar[tuple[str, ...]] = (
            *("epochs", "steps_per_batch", "min_updates", "optimizer", "learning_rate", "beta_1"),
            *("memory_budget", "short_term_size", "long_term_size", "max_components"),
        )

        ridge: float = setting(
            0.04, "The covariance's ridge is this times its trace, over the images seen.", above=0
        )
        classifier_layers: str = "linear"
        memory_budget: int | None = None
        batch_size: int = 250
        evaluate_every = 1000  # Each point of a curve costs a factorisation.
        patches = 640
        live_defaults = {"batch_size": batch_size}
        presets = {
            "few_images": {"batch_size": 16, "patches": 256},
            "tiny": {"batch_size": 64, "patches": 8},
        }

        def derived(self, chosen: Values, preset: Values) -> Values:
            if self.classifier_layers != "linear":
                raise InputError("a discriminant trains no hidden layer, so no --classifier_layers")
            return super().derived(chosen, preset)

    recipe: Config
    saved = (*StreamMethod.saved, "counts", "means", "scatter", "is_solved")

    def declare_state(self) -> None:
        self.width = width = self.mixture.widths[0]
        advice = "lower --patches or --image_size, or use a --backbone"
        check_fits(4 * width**2, f"the covariance of {width:,} features", advice)
        self.counts: np.ndarray = np.zeros(0)
        self.means: np.ndarray = np.zeros((0, width))
        self.scatter: np.ndarray = np.zeros(width * (width + 1) // 2, np.float32)
        self.is_solved = False

    def begin(self, batch: Examples) -> None:
        if not self.mixture.components:
            self.mixture.grow()
        self.counts, self.means = map(self.for_every_class, (self.counts, self.means))

    def for_every_class(self, rows: np.ndarray) -> np.ndarray:
        """Pads with rows of zeros, because a continued run may have new classes."""
        return rows if len(rows) == self.network.classes else padded(rows, self.network.classes)

    def lessons(self, batch: Examples) -> list[ClosedForm]:
        return [ClosedForm(partial(self.update, batch))]

    def update(self, batch: Examples) -> float:
        features = self.router(batch.pixels).features(self.mixture.components[0])
        by_class = {label: features[batch.labels == label] for label in np.unique(batch.labels)}
        rows = np.concatenate([self.absorb(label, members) for label, members in by_class.items()])
        sizes = self.width, len(rows)
        self.scatter = scipy.linalg.lapack.ssfrk(*sizes, 1, rows.T, 1, self.scatter, overwrite_c=1)
        self.is_solved = False
        self.count_flops(len(rows) * self.width**2)
        return float(np.square(rows).sum() / len(batch))

    def absorb(self, label: int, features: np.ndarray) -> np.ndarray:
        """Moves the class's mean, and returns rows whose outer products are what its scatter gains.

        This is Chan et al.'s merge. It is exact, so the order of the images does not matter.
        """
        before, new = self.counts[label], len(features)
        mean = features.mean(axis=0, dtype=np.float64)
        gap = mean - self.means[label]
        self.means[label] += gap * new / (before + new)
        self.counts[label] += new
        shift = gap[None] * np.sqrt(before * new / (before + new))
        return np.concatenate([features - mean, shift], dtype=np.float32)

    def end(self, batch: Examples) -> None:
        if self.is_last_stage:
            self.solve()
            self.count_flops(self.width**3 // 3 + 2 * self.width**2 * len(self.counts))

    def solve(self) -> None:
        if self.is_solved:
            return
        lapack, total = scipy.linalg.lapack, max(1, self.counts.sum())
        covariance, diagonal = self.scatter / np.float32(total), packed_diagonal(self.width)
        centre = self.counts @ self.means / total
        # With one image of each class, only the means have a spread.
        between = self.counts @ np.square(self.means - centre) / total
        trace = max(covariance[diagonal].sum(), 1e-3 * between.sum(), 1e-12)
        if self.recipe.has_vectors:  # Columns may differ in scale, so each has its own ridge.
            trace = self.width * np.maximum(covariance[diagonal], 1e-3 * between + 1e-12)
        # The floor keeps the Cholesky factorisation stable in float32.
        covariance[diagonal] += trace * max(self.recipe.ridge / total, 2e-7)
        factors, failed = lapack.spftrf(self.width, covariance, overwrite_a=1)
        if failed:
            raise FloatingPointError("the covariance has no inverse; raise --ridge")
        self.set_classifier(lambda rows: lapack.spftrs(self.width, factors, rows.T)[0].T, centre)
        self.is_solved = True

    def set_classifier(self, times_inverse: Callable, centre: np.ndarray) -> None:
        """Sets the last layer, with a uniform prior over classes, however rare in the stream."""
        means = self.means - centre
        weights = times_inverse(means.astype(np.float32))
        biases = -np.sum((centre + means / 2) * weights, axis=1)
        kernel, bias = self.mixture.components[0].parts["classifier_head"].trainable_weights[-2:]
        kernel.assign(weights.T)
        bias.assign(np.where(self.counts > 0, biases, _UNSEEN_LOGIT).astype(np.float32))

    def classify(self, images: Router, component: Component) -> Tensor:
        self.solve()
        return super().classify(images, component)


def packed_diagonal(side: int) -> np.ndarray:
    """Where the diagonal lies in the packed form of an upper triangle."""
    half, column = side // 2, side + 1 - side % 2
    first = half + 1 + (column + 1) * np.arange(half)
    return np.concatenate([first, half + (column + 1) * np.arange(side - half)])


STREAM_METHODS["slda"] = Slda

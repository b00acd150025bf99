"""`--prior=fitted`: a Gaussian with the mean and covariance of the VAE's own codes.

This is ex-post density estimation (Ghosh et al., 2020), from running sums.
"""

from math import log, pi
from typing import Any

import keras
import numpy as np
import scipy
from keras import ops

from lifelong_vae.lazy import Tensor
from lifelong_vae.models.network import Network
from lifelong_vae.models.priors.frequencies import Frequencies

_HORIZON = 6400
"""The running sums weigh about this many of the latest codes, because the encoder drifts."""
_REFIT_EVERY = 64
"""Training steps between eigendecompositions. Before that, they come at every power of two."""
_PSEUDO_IMAGES = 8
"""A class's mean is shrunk to the overall mean, as if the class had so many more images there."""
_INHERITED_CODES = 64
"""The weight that a copied prior gives to all that its parent had seen."""
_LEAST_VARIANCE = 1e-4


class FittedGaussian(keras.Layer):
    """Each class has its own mean, and all the classes share one covariance.

    `classes` are one-hot rows, or blends of such rows. Their first column stands for images with
    no label, which have the label −1. The covariance of a large grid is full only for its low
    frequencies, and diagonal for the rest.
    """

    shrinkage = 0.0
    """The share by which the covariances between different frequencies are reduced."""

    def __init__(self, network: Network) -> None:
        super().__init__(dtype="float32")
        self.frequencies = Frequencies(network.grid)
        self.latent, self.columns = network.latent, 1 + network.classes
        coarse = self.frequencies.coarse
        self.class_counts = self._statistic(self.columns)
        """How many images of each class the component has been given."""
        self.class_weights = self._statistic(self.columns)
        self.class_sums = self._statistic(self.columns, self.latent)
        self.coarse_products = self._statistic(coarse, coarse)
        self.squares = self._statistic(self.latent)
        self.steps = self._statistic()
        self.eigenvectors = self._statistic(coarse, coarse, initial="identity")
        self.variances = self._statistic(self.latent, initial="ones")

    def _statistic(self, *shape: int, initial: str = "zeros") -> keras.Variable:
        return self.add_weight(shape, initial, trainable=False)

    @property
    def statistics(self) -> list[keras.Variable]:
        return self.non_trainable_weights

    def build(self, input_shape: Any) -> None:
        """The weights need only the network's sizes, and so already exist."""

    # Fitting.

    def update(self, codes: Tensor, labels: Tensor, weights: Tensor, key: Tensor) -> Tensor:
        """Adds a batch to the running sums. A Gaussian has no loss to train on."""
        classes = self.one_hot(labels, codes) * weights[:, None]
        coefficients = self.frequencies.of(codes)
        coarse = coefficients[:, : self.frequencies.coarse]
        for total, new in (
            (self.class_weights, ops.sum(classes, axis=0)),
            (self.class_sums, ops.matmul(ops.transpose(classes), codes)),
            (self.coarse_products, ops.matmul(ops.transpose(coarse) * weights, coarse)),
            (self.squares, ops.sum(weights[:, None] * ops.square(coefficients), axis=0)),
        ):
            total.assign((1 - 1 / _HORIZON) ** codes.shape[0] * total + new)
        return ops.zeros_like(weights)

    def count(self, labels: np.ndarray) -> None:
        arrivals = np.bincount(labels + 1, minlength=self.columns).astype(np.float32)
        self.class_counts.assign(self.class_counts + arrivals)

    def restart(self) -> None:
        """Readies a copy of another component's prior for images of another kind."""
        share = min(1.0, _INHERITED_CODES / max(1.0, float(self.class_weights.numpy().sum())))
        self._fade(share)
        for count in (self.class_counts, self.steps):
            count.assign(ops.zeros_like(count))

    def _fade(self, share: float) -> None:
        for total in (self.class_weights, self.class_sums, self.coarse_products, self.squares):
            total.assign(share * total)

    @property
    def _period(self) -> int:
        return min(_REFIT_EVERY, 2 ** int(self.steps.numpy()).bit_length())

    @property
    def steps_until_refit(self) -> int:
        return self._period - int(self.steps.numpy()) % self._period

    def after_steps(self, count: int) -> None:
        period, is_due = self._period, count >= self.steps_until_refit
        self.steps.assign(self.steps + count)
        if is_due:
            self.refit()
            # A young encoder drifts fastest, so a code's weight also grows as its step squared.
            self._fade((1 - period / (float(self.steps.numpy()) + _REFIT_EVERY)) ** 2)

    def refit(self) -> None:
        """Diagonalises the covariance around the classes' means. It runs on the host."""
        weights, coarse = self.class_weights.numpy()[:, None], self.frequencies.coarse
        if not weights.any():
            return
        sums, means = (
            ops.convert_to_numpy(self.frequencies.of(rows))
            for rows in (self.class_sums.value, self._means())
        )
        # Σ (z − m)(z − m)ᵀ is Σ z zᵀ less the symmetric part of this, times the means.
        cross = 2 * sums - weights * means
        variances = self.squares.numpy() - (cross * means).sum(axis=0)
        explained = cross[:, :coarse].T @ means[:, :coarse]
        scatter = self.coarse_products.numpy() - (explained + explained.T) / 2
        scatter[~self.frequencies.are_same()] *= 1 - self.shrinkage
        variances[:coarse], eigenvectors = scipy.linalg.eigh(scatter, driver="evd")
        self.eigenvectors.assign(eigenvectors)
        self.variances.assign((variances / weights.sum()).clip(min=_LEAST_VARIANCE))

    def _means(self) -> Tensor:
        overall = ops.divide_no_nan(ops.sum(self.class_sums, axis=0), ops.sum(self.class_weights))
        # The smallest weight lets a class that is no longer trained on fade to the overall mean.
        offsets = self.class_sums - self.class_weights[:, None] * overall
        shares = self.class_counts / (self.class_counts + _PSEUDO_IMAGES)
        return overall + offsets * (shares / ops.maximum(self.class_weights, 1.0))[:, None]

    # The distribution.

    def one_hot(self, labels: Tensor, rows: Tensor) -> Tensor:
        labels = -ops.ones_like(rows[:, 0], "int32") if labels is None else labels
        return ops.one_hot(ops.cast(labels, "int32") + 1, self.columns)

    def mean(self, classes: Tensor) -> Tensor:
        return ops.matmul(classes, self._means())

    def coordinates(self, offsets: Tensor) -> Tensor:
        """The offsets' part along each eigenvector."""
        return self._rotated(self.frequencies.of(offsets), self.eigenvectors.value)

    def offsets(self, coordinates: Tensor) -> Tensor:
        return self.frequencies.to_codes(
            self._rotated(coordinates, ops.transpose(self.eigenvectors))
        )

    def _rotated(self, coefficients: Tensor, rotation: Tensor) -> Tensor:
        if (coarse := self.frequencies.coarse) == self.latent:
            return ops.matmul(coefficients, rotation)
        rotated = ops.matmul(coefficients[:, :coarse], rotation)
        return ops.concatenate([rotated, coefficients[:, coarse:]], axis=1)

    def _class_shares(self) -> Tensor:
        """A prior that has counted no image, such as a student's, takes all as unlabelled."""
        counts = self.class_counts + 1e-6 * (np.arange(self.columns) == 0).astype(np.float32)
        return counts / ops.sum(counts)

    def _joint_log_probs(self, codes: Tensor) -> Tensor:
        """log p(z, class), shaped (rows, classes)."""
        points, centres = (
            self.coordinates(rows) * ops.rsqrt(self.variances) for rows in (codes, self._means())
        )
        distances = ops.sum(ops.square(points), axis=1, keepdims=True)
        distances += ops.sum(ops.square(centres), axis=1)
        distances -= 2 * ops.matmul(points, ops.transpose(centres))
        normaliser = ops.sum(ops.log(self.variances)) + self.latent * log(2 * pi)
        return ops.log(self._class_shares()) - (distances + normaliser) / 2

    def log_prob(self, codes: Tensor) -> Tensor:
        return ops.logsumexp(self._joint_log_probs(codes), axis=1)

    def sample(
        self, normal: Tensor, uniform: Tensor, labels: Tensor = None, key: Tensor = None
    ) -> Tensor:
        """Without `labels`, each class comes as often as it has arrived."""
        if labels is None:
            edges = ops.cumsum(self._class_shares())
            labels = ops.sum(ops.cast(uniform[:, None] * edges[-1] > edges, "int32"), axis=1) - 1
        conditions = self.conditions_for(normal, self.one_hot(labels, normal))
        return self.generate(normal, conditions, key)

    def generate(self, noise: Tensor, conditions: Tensor, key: Tensor) -> Tensor:
        """`key` seeds any further noise, of which a Gaussian needs none."""
        return self.from_noise(noise, conditions)

    def conditions_for(self, normal: Tensor, classes: Tensor) -> Tensor:
        """All that `from_noise` reads besides that noise. A Gaussian needs only the classes."""
        return classes

    def conditions_of(self, codes: Tensor, classes: Tensor) -> Tensor:
        """As `conditions_for`, but for `to_noise`."""
        return classes

    def from_noise(self, normal: Tensor, classes: Tensor) -> Tensor:
        return self.mean(classes) + self.offsets(
            self.coordinates(normal) * ops.sqrt(self.variances)
        )

    def to_noise(self, codes: Tensor, classes: Tensor) -> Tensor:
        return self.offsets(
            self.coordinates(codes - self.mean(classes)) * ops.rsqrt(self.variances)
        )

    def interpolate(self, ends: Tensor, shares: Tensor) -> Tensor:
        """Codes on the way between the two `ends`, along a path through likely codes.

        The path joins the ends' noise, and keeps that noise's length. A straight line between two
        grids would only cross-fade the images.
        """
        classes = ops.softmax(self._joint_log_probs(ends)) if self.columns > 1 else ops.ones((2, 1))
        conditions = self.conditions_of(ends, classes)
        blend = ops.stack([1 - shares, shares], axis=1)
        noise = self.to_noise(ends, conditions)
        path = ops.matmul(blend, noise)
        lengths = ops.matmul(blend, ops.norm(noise, axis=1, keepdims=True))
        path *= ops.divide_no_nan(lengths, ops.norm(path, axis=1, keepdims=True))
        # A flow is inverted only roughly. Its error at the ends is made up along the whole path.
        errors = ends - self.from_noise(noise, conditions)
        return self.from_noise(path, ops.matmul(blend, conditions)) + ops.matmul(blend, errors)

"""`--prior=flow`: flow matching (Lipman et al., 2023; Liu et al., 2023) on the VAE's codes.

A point moves from noise ε at time 0 to a code z at time 1, along x = (1 − t) ε + t z. For a
Gaussian, the mean velocity z − ε at x is known exactly. A small network learns only what that
misses, so an untrained flow already draws from the Gaussian.

Images differ greatly in contrast. Each code therefore has a scale, which multiplies the Gaussian's
covariance: its squared Mahalanobis distance for each latent. The scales are log-normal.
"""

from typing import Any

import numpy as np
from keras import ops

from lifelong_vae.lazy import Tensor
from lifelong_vae.models.backend import fold, normal
from lifelong_vae.models.network import Network
from lifelong_vae.models.priors.correction import Correction
from lifelong_vae.models.priors.gaussian import FittedGaussian

_POINTS_PER_STEP, _PATCHES_PER_STEP = 64, 4096
"""A smaller batch of codes is used several times, with different noise."""
_SOLVER_STEPS, _SAMPLING_STEPS = 12, 32
_RENEWAL_RATE = 7.0
"""How fast sampling replaces a point's noise with fresh noise, for each unit of time."""
_GRID_SIDES, _FRESH_NOISES = (8, 16, 32), (1.17, 1.135, 1.1)
"""A step goes on from the expected code, and so loses variance. Larger fresh noise restores it
along the wide directions, and the narrowest stay about a fifth too narrow, which smooths the finest
texture. A larger grid takes less, since its samples would turn blotchy."""
_SCALE_DECAY = 0.98
"""For each step. The scales' two moments need few codes, and change whenever the Gaussian does."""
_LEAST_SCALE, _LARGEST_SCALE = 0.1, 50.0


class Flow(FittedGaussian):
    """The flow changes only what is sampled. `log_prob` stays the Gaussian's exact density."""

    shrinkage = 0.25

    def __init__(self, network: Network) -> None:
        super().__init__(network)
        self.scale_moments = self._statistic(3)
        """Running sums of 1, of the codes' log scales, and of those squared."""
        self.correction = Correction(network.grid, self.columns, network.flow_width)
        self.fresh_noise = float(np.interp(network.grid[0], _GRID_SIDES, _FRESH_NOISES))

    def build(self, input_shape: Any) -> None:
        self.correction.build(input_shape)

    def conditions_of(self, codes: Tensor, classes: Tensor) -> Tensor:
        distances = ops.square(self.coordinates(codes - self.mean(classes))) / self.variances
        scales = ops.clip(ops.mean(distances, axis=1, keepdims=True), _LEAST_SCALE, _LARGEST_SCALE)
        return ops.concatenate([classes, ops.log(scales)], axis=1)

    def conditions_for(self, normal: Tensor, classes: Tensor) -> Tensor:
        """The noise's squared length is nearly normal, and is free to choose the scale."""
        count, total, squares = ops.unstack(self.scale_moments.value)
        mean = ops.divide_no_nan(total, count)
        deviation = ops.sqrt(ops.relu(ops.divide_no_nan(squares, count) - ops.square(mean)))
        length = ops.sum(ops.square(normal), axis=1, keepdims=True)
        standard = ops.clip((length - self.latent) / (2 * self.latent) ** 0.5, -2.5, 2.5)
        return ops.concatenate([classes, mean + deviation * standard], axis=1)

    def velocity(self, points: Tensor, times: Tensor, conditions: Tensor) -> Tensor:
        """`times` is a column. A row of `conditions` is a point's classes and its log scale."""
        mean, noise = self.mean(conditions[:, :-1]), 1 - times
        signal = times * ops.exp(conditions[:, -1:]) * self.variances
        gains = (signal - noise) / (times * signal + ops.square(noise))
        velocity = mean + self.offsets(gains * self.coordinates(points - times * mean))
        correction = self.correction(points, points + noise * velocity, times, conditions)
        return velocity + ops.cast(correction, "float32")

    def update(self, codes: Tensor, labels: Tensor, weights: Tensor, key: Tensor) -> Tensor:
        """Also returns each code's flow-matching loss."""
        conditions = self.conditions_of(codes, self.one_hot(labels, codes))
        log_scales = conditions[:, -1]
        moments = ops.stack([weights, weights * log_scales, weights * ops.square(log_scales)])
        self.scale_moments.assign(_SCALE_DECAY * self.scale_moments + ops.sum(moments, axis=1))
        # Tyler's estimator divides by the scale, so that a few vivid images do not set the shape.
        precisions = weights * ops.exp(-log_scales)
        precisions *= ops.divide_no_nan(ops.sum(weights), ops.sum(precisions))
        super().update(codes, labels, precisions, key)

        wanted = min(_POINTS_PER_STEP, _PATCHES_PER_STEP // self.correction.side**2)
        repeats = max(1, wanted // codes.shape[0])
        conditions, targets = (ops.tile(rows, (repeats, 1)) for rows in (conditions, codes))
        noise = normal(fold(key, 0), tuple(targets.shape))
        # Logit-normal times (Esser et al., 2024), moved towards 0, where shapes are decided.
        times = ops.sigmoid(normal(fold(key, 1), (targets.shape[0], 1)) - 0.3)
        points = (1 - times) * noise + times * targets
        errors = self.velocity(points, times, conditions) - (targets - noise)
        return ops.mean(ops.reshape(ops.square(errors), (repeats, *codes.shape)), axis=(0, 2))

    def generate(self, noise: Tensor, conditions: Tensor, key: Tensor) -> Tensor:
        """A stochastic sampler, as in DDIM with η > 0. The fresh noise washes out earlier steps'
        errors, which a small network would otherwise leave in the image as blotches.
        """
        if key is None:
            return self.from_noise(noise, conditions)

        def advance(number: Tensor, points: Tensor) -> Tensor:
            now, later = (ops.cast(number + step, "float32") / _SAMPLING_STEPS for step in (0, 1))
            velocity = self.velocity(points, now * ops.ones_like(points[:, :1]), conditions)
            codes, old_noise = points + (1 - now) * velocity, points - now * velocity
            renewed = ops.minimum(1.0, _RENEWAL_RATE * (later - now) / (1 - now))
            fresh_noise = self.fresh_noise * normal(fold(key, number), tuple(noise.shape))
            mixed = ops.sqrt(1 - renewed) * old_noise + ops.sqrt(renewed) * fresh_noise
            return later * codes + (1 - later) * mixed

        return ops.fori_loop(0, _SAMPLING_STEPS, advance, self.fresh_noise * noise)

    def from_noise(self, normal: Tensor, conditions: Tensor) -> Tensor:
        return self._integrated(normal, conditions, 0.0, 1.0)

    def to_noise(self, codes: Tensor, conditions: Tensor) -> Tensor:
        return self._integrated(codes, conditions, 1.0, 0.0)

    def _integrated(self, points: Tensor, conditions: Tensor, start: float, end: float) -> Tensor:
        """Solves the flow's ODE, which can be inverted, by the two-step Adams–Bashforth method."""
        length = (end - start) / _SOLVER_STEPS

        def advance(number: Tensor, state: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
            (points, previous), step = state, ops.cast(number, "float32")
            times = ops.ones_like(points[:, :1]) * (start + length * step)
            velocity = self.velocity(points, times, conditions)
            change = ops.sign(step) * (velocity - previous)  # The first step is Euler's.
            return points + length * (velocity + change / 2), velocity

        return ops.fori_loop(0, _SOLVER_STEPS, advance, (points, ops.zeros_like(points)))[0]

"""`--prior=flow`: flow matching (Lipman et al., 2023; Liu et al., 2023) on the VAE's codes.

A point moves from noise ε at time 0 to a code z at time 1, along x = (1 − t) ε + t z. For the
fitted Gaussian, the mean velocity z − ε at x is known exactly. A small network learns only what
that misses, so an untrained flow already draws from the Gaussian.
"""

from typing import Any

from keras import ops

from lifelong_vae.lazy import Tensor
from lifelong_vae.models.backend import fold, normal
from lifelong_vae.models.network import Network
from lifelong_vae.models.priors.correction import Correction
from lifelong_vae.models.priors.gaussian import FittedGaussian

_POINTS_PER_STEP = 64
"""A smaller batch of codes is used several times, with different noise."""
_SOLVER_STEPS = 12


class Flow(FittedGaussian):
    """The flow changes only what is sampled. `log_prob` stays the Gaussian's exact density."""

    def __init__(self, network: Network) -> None:
        super().__init__(network)
        self.correction = Correction(network.grid, self.columns, network.flow_width)

    def build(self, input_shape: Any) -> None:
        self.correction.build(input_shape)

    def velocity(self, points: Tensor, times: Tensor, classes: Tensor) -> Tensor:
        """`times` is a column, with a row for each point."""
        mean, signal, noise = self.mean(classes), times * self.variances, 1 - times
        gains = (signal - noise) / (times * signal + ops.square(noise))
        velocity = mean + self.scaled(points - times * mean, gains)
        expected_codes = points + (1 - times) * velocity
        correction = self.correction(points, expected_codes, times, classes)
        return velocity + ops.cast(correction, "float32")

    def update(self, codes: Tensor, labels: Tensor, weights: Tensor, key: Tensor) -> Tensor:
        """Also returns each code's flow-matching loss."""
        super().update(codes, labels, weights, key)
        repeats = max(1, _POINTS_PER_STEP // codes.shape[0])
        classes = ops.tile(self.one_hot(labels, codes), (repeats, 1))
        targets = ops.tile(codes, (repeats, 1))
        noise = normal(fold(key, 0), tuple(targets.shape))
        # Logit-normal times (Esser et al., 2024), moved towards 0, where shapes are decided.
        times = ops.sigmoid(normal(fold(key, 1), (targets.shape[0], 1)) - 0.3)
        points = (1 - times) * noise + times * targets
        errors = self.velocity(points, times, classes) - (targets - noise)
        return ops.mean(ops.reshape(ops.square(errors), (repeats, *codes.shape)), axis=(0, 2))

    def from_noise(self, normal: Tensor, classes: Tensor) -> Tensor:
        return self._integrated(normal, classes, 0.0, 1.0)

    def to_noise(self, codes: Tensor, classes: Tensor) -> Tensor:
        return self._integrated(codes, classes, 1.0, 0.0)

    def _integrated(self, points: Tensor, classes: Tensor, start: float, end: float) -> Tensor:
        """The two-step Adams–Bashforth method, with Euler's for the first step."""
        length = (end - start) / _SOLVER_STEPS

        def advance(number: Tensor, state: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
            (points, previous), step = state, ops.cast(number, "float32")
            times = ops.ones_like(points[:, :1]) * (start + length * step)
            velocity = self.velocity(points, times, classes)
            return points + length * (
                velocity + ops.sign(step) * (velocity - previous) / 2
            ), velocity

        return ops.fori_loop(0, _SOLVER_STEPS, advance, (points, ops.zeros_like(points)))[0]

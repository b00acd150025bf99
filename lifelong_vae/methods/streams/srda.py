"""Ours: streaming LDA, made into a regularised discriminant analysis (Friedman, 1989)."""

from collections.abc import Callable
from math import isqrt
from typing import Any

import numpy as np

from lifelong_vae.data.errors import InputError
from lifelong_vae.data.examples import Examples
from lifelong_vae.data.limits import check_fits
from lifelong_vae.experiments.flags import Values, setting
from lifelong_vae.lazy import Router, Tensor, keras, ops
from lifelong_vae.methods.registries import STREAM_METHODS
from lifelong_vae.methods.streams.slda import Slda

_FEATURES_OF_A_PATCH = 18
_BACKBONE_BYTES_OF_A_FEATURE = 16
"""Covers a feature's share of its patch's filter, and its centre."""


class Srda(Slda):
    """Ours: slda, with a few directions of its own for each class. It keeps no image either.

    A class's covariance is the shared one, plus a share of its own main directions, which an
    incremental PCA follows. Woodbury's identity makes that a correction to each of LDA's logits.
    """

    class Config(Slda.Config):
        remark = "our method, not the papers'"
        unused = tuple(name for name in Slda.Config.unused if name != "memory_budget")

        directions: int = setting(16, "Principal directions of a class.", at_least=1, of="model")
        own_share: float = setting(0.3, "Their weight in the class's covariance.", above=0)

        @property
        def budget_bytes(self) -> float:
            """The bytes of `--memory_budget` images, or of that many vectors in float32."""
            channels = self.shape.channels if self.shape else self.network_type.channels
            each = 4 * channels if self.has_vectors else self.image_size**2 * channels
            return each * (self.memory_budget or np.inf)

        def derived(self, chosen: Values, preset: Values) -> Values:
            """The covariance may take two fifths of a budget. The classes share the rest."""
            values = dict(super().derived(chosen, preset))
            if self.memory_budget and self.backbone == "patches":
                features = isqrt(int(0.4 * self.budget_bytes) // 2)
                values["patches"] = max(1, min(self.patches, features // _FEATURES_OF_A_PATCH))
            return values

    recipe: Config
    saved = (*(name for name in Slda.saved if name != "is_solved"), "spreads")

    def declare_state(self) -> None:
        super().declare_state()
        self.directions = self.affordable_directions()
        shape = self.network.classes, self.directions, self.width
        what = f"the directions of {shape[0]:,} classes"
        check_fits(16 * int(np.prod(shape)), what, "lower --directions, or use --method=slda")
        self.spreads: np.ndarray = np.zeros((0, *shape[1:]), np.float32)
        """For each class, rows whose outer products are the largest part of its scatter."""
        # These follow from the statistics, so a checkpoint leaves them out.
        self.axes, self.origins, self.log_volumes = (
            keras.Variable("zeros", shape[:rank], "float32", trainable=False) for rank in (3, 2, 1)
        )

    def affordable_directions(self) -> int:
        """As many as `--memory_budget` leaves room for. More classes therefore get fewer each."""
        classes, width, budget = self.network.classes, self.width, self.recipe.budget_bytes
        # A class has a mean and a count in float64, and its part of the last layer in float32.
        fixed = self.scatter.nbytes + 12 * classes * (width + 1)
        fixed += _BACKBONE_BYTES_OF_A_FEATURE * (width + 1)
        if (room := (budget - fixed) / (each := 4 * classes * width)) < 1:
            advice = ", or lower --patches" if self.recipe.backbone == "patches" else ""
            raise InputError(
                f"{classes:,} classes of {width:,} features need {fixed + each:,} bytes, and "
                f"--memory_budget={self.recipe.memory_budget} gives {budget:,}; raise it{advice}"
            )
        return int(min(self.recipe.directions, room))

    def begin(self, batch: Examples) -> None:
        """The classes that a continued run adds may leave less room for each class."""
        super().begin(batch)
        largest = self.for_every_class(self.spreads)[:, -self.directions :]
        self.spreads = np.ascontiguousarray(largest)

    def absorb(self, label: int, features: np.ndarray) -> np.ndarray:
        rows = super().absorb(label, features)
        both = np.concatenate([self.spreads[label], rows])
        self.spreads[label] = np.linalg.eigh(both @ both.T)[1][:, -self.directions :].T @ both
        self.count_flops(len(both) * (len(both) + 2 * self.directions) * self.width)
        return rows

    def end(self, batch: Examples) -> None:
        super().end(batch)
        if self.is_last_stage:  # The covariance was also solved for each class's directions.
            directions = int(np.sum(self.counts > 0)) * self.directions
            self.count_flops(2 * self.width**2 * directions)

    def set_classifier(self, times_inverse: Callable, centre: np.ndarray) -> None:
        super().set_classifier(times_inverse, centre)
        seen, axes = self.counts > 0, np.zeros_like(self.spreads)
        scales = np.sqrt(self.recipe.own_share / self.counts[seen]).astype(np.float32)
        spreads = self.spreads[seen] * scales[:, None, None]
        solved = times_inverse(spreads.reshape(-1, self.width)).reshape(spreads.shape)
        roots = np.linalg.cholesky(np.eye(spreads.shape[1]) + solved @ spreads.swapaxes(1, 2))
        axes[seen] = np.linalg.inv(roots).astype(np.float32) @ solved
        log_volumes = np.zeros(len(seen), np.float32)
        log_volumes[seen] = np.log(roots.diagonal(axis1=1, axis2=2)).sum(axis=1)
        self.axes.assign(axes)
        self.origins.assign((axes @ self.means[..., None].astype(np.float32))[..., 0])
        self.log_volumes.assign(log_volumes)

    def classify(self, images: Router, component: Any) -> Tensor:
        def logits(batch: Tensor) -> Tensor:
            features, linear = component.features_and_logits(batch, None)
            along = ops.einsum("nf,cdf->ncd", features, self.axes) - self.origins
            return linear + ops.sum(along**2, axis=2) / 2 - self.log_volumes

        self.solve()
        state = [self.axes, self.origins, self.log_volumes]
        return images.through(component, "srda", logits, state)


STREAM_METHODS["srda"] = Srda

"""Gradient episodic memory (Lopez-Paz and Ranzato, NeurIPS 2017)."""

from functools import partial
from itertools import accumulate, pairwise
from math import prod

import numpy as np

from lifelong_vae.data.errors import InputError
from lifelong_vae.engine.step import Batch, Step, flattened
from lifelong_vae.experiments.flags import setting
from lifelong_vae.lazy import Tensor, backend, ops
from lifelong_vae.methods.registries import STREAM_METHODS
from lifelong_vae.methods.streams.online import FREE, OnlineMethod

_RIDGE = 1e-3
_MOST_PIVOTS = 200


class Gem(OnlineMethod):
    """Projects each gradient, as little as it can, so that no earlier task's loss rises."""

    class Config(OnlineMethod.Config):
        objectives = ("classification",)
        needs_boundaries = True
        unused = (*OnlineMethod.Config.unused, "replay_size")

        margin: float = setting(0.5, "The least weight of each earlier gradient.", at_least=0)
        presets = {"cifar10": {"learning_rate": 0.005}, "cifar100": {"steps_per_batch": 5}}

    recipe: Config
    saved = (*OnlineMethod.saved, "earlier_tasks", "ring")

    def declare_state(self) -> None:
        self.earlier_tasks: list[list[int]] = []
        """The buffer slots of each finished task."""
        self.ring: list[int] = []
        """The current task's slots, with the oldest image first."""

    @property
    def draw_sizes(self) -> list[int]:
        """A task that left fewer images is padded, so that one loop can take every task."""
        return [max(map(len, self.earlier_tasks), default=0)] * len(self.earlier_tasks)

    def draw(self, rng: np.random.Generator) -> list[np.ndarray]:
        return list(map(np.array, self.earlier_tasks))

    def begin_task(self) -> None:
        """Every task keeps equally many of its last images, also in a continued run."""
        tasks = len(self.earlier_tasks) + sum(end > self.stage_in_run for end in self.boundaries)
        if not (share := self.buffer.size // tasks):
            raise InputError(f"gem needs room for an image of each of the {tasks} tasks")
        for slots in self.earlier_tasks:
            self.owners[slots[:-share]] = FREE
        self.earlier_tasks = [slots[-share:] for slots in self.earlier_tasks]
        self.ring = np.flatnonzero(self.owners == FREE)[:share].tolist()

    def slots_for(self, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        slots, turn = np.resize(self.ring, len(labels)), len(labels) % len(self.ring)
        self.ring = self.ring[turn:] + self.ring[:turn]
        return slots

    def end_task(self) -> None:
        self.earlier_tasks.append([slot for slot in self.ring if self.owners[slot] != FREE])

    def transform_gradients(self, step: Step, gradients: list[Tensor]) -> list[Tensor]:
        """If Gg has a negative entry, it gives g + Gᵀv."""
        if not step.replay:
            return gradients
        names = "images", "noise", "labels", "loss_weights"
        tasks = Batch({name: ops.stack([task[name] for task in step.replay]) for name in names})

        def gradient_of(task: Tensor) -> Tensor:
            return flattened(step.loss_and_gradients(partial(step.losses, tasks[task]))[1])

        rows, current = (
            backend.stacked(gradient_of, len(step.replay)),
            flattened(gradients)[:, None],
        )
        products, margin = ops.matmul(rows, current)[:, 0], self.recipe.margin
        matrix = ops.einsum("ip,jp->ij", rows, rows) + _RIDGE * ops.eye(len(step.replay))
        v = margin + non_negative_minimum(matrix, products + margin * ops.sum(matrix, axis=1))
        turned = current[:, 0] + ops.matmul(ops.where(ops.any(products < 0), v, 0)[None], rows)[0]
        shapes = [gradient.shape for gradient in gradients]
        spans = zip(pairwise(accumulate(map(prod, shapes), initial=0)), shapes, strict=True)
        return [ops.reshape(turned[start:end], shape) for (start, end), shape in spans]


def non_negative_minimum(matrix: Tensor, linear: Tensor) -> Tensor:
    """The u ≥ 0 that minimises ½uᵀMu + qᵀu, by Murty's pivoting, which stays on the device."""
    count = linear.shape[0]
    scale = ops.rsqrt(ops.diagonal(matrix))  # With a unit diagonal, float32 is enough.
    matrix, linear = matrix * scale * scale[:, None] + 1e-6 * ops.eye(count), linear * scale

    def pivot(free: Tensor, *_: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        root = ops.cholesky(matrix * free * free[:, None] + ops.eye(count) * (1 - free))
        half = ops.solve_triangular(root, -(linear * free)[:, None], lower=True)
        u = ops.solve_triangular(ops.transpose(root), half)[:, 0]
        wrong = ops.cast(ops.where(free > 0, u, ops.sum(matrix * u, 1) + linear) < 0, "float32")
        first = wrong * ops.one_hot(ops.argmax(wrong), count)
        return ops.abs(free - first), u, ops.max(wrong) > 0

    start = pivot(ops.cast(linear < 0, "float32"))
    _, u, _ = ops.while_loop(lambda *state: state[2], pivot, start, _MOST_PIVOTS)
    return ops.relu(u) * scale


STREAM_METHODS["gem"] = Gem

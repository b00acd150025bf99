"""The baselines that freeze nothing, and rehearse samples of their former selves."""

import keras
import numpy as np
from keras import KerasTensor, ops

from methods.tasks.task_method import TaskMethod
from models.backend import fold
from models.component import Component, divergence
from models.loop import Lesson
from models.networks import DECODER, PARTS


class Replay(TaskMethod):
    """One VAE. At task t, a snapshot from before the task supplies (t − 1)/t of each batch."""

    def begin(self, pixels: np.ndarray) -> None:
        if self.assignments:
            self.mixture.grow(self.active, copied=PARTS, companion="snapshot")
        self.assignments.append(self.choose_component())

    def choose_component(self) -> int:
        if not self.mixture.components:
            self.mixture.grow()
        return 0

    @property
    def snapshot(self) -> Component:
        return self.mixture.companions["snapshot"]

    @property
    def replayed(self) -> int:
        tasks = len(self.assignments)
        return self.recipe.batch_size * (tasks - 1) // tasks

    def lessons(self, pixels: np.ndarray) -> list[Lesson]:
        learner = self.learner("teacher", self.weights())

        def step(key: KerasTensor, batch: KerasTensor) -> list[KerasTensor]:
            images = self.active.observe(batch, fold(key, 2))
            if self.replayed:
                codes = self.snapshot.draw_codes(self.replayed, fold(key, 0), self.recipe.sampling)
                images = ops.concatenate([self.snapshot.decode(codes), images])
            noise = self.active.draw_noise(self.recipe.batch_size, fold(key, 1))
            return [learner.descend(lambda: self.losses(images, noise))]

        return self.plan(pixels, step, {"teacher": learner}, generated=self.replayed)

    def weights(self) -> list[keras.Variable]:
        return self.active.learnable()

    def losses(self, images: KerasTensor, noise: KerasTensor) -> KerasTensor:
        """Each image's loss. The replayed images come first."""
        return self.active(images, noise, learning=PARTS)


class Lgm(Replay):
    """After Ramapuram et al.: on replayed images, the posterior stays near the snapshot's."""

    def losses(self, images: KerasTensor, noise: KerasTensor) -> KerasTensor:
        posterior = self.active.encode(images, PARTS)
        losses = self.active.explain(images, posterior, noise, PARTS)
        if not self.replayed:
            return losses
        former = self.snapshot.encode(images[: self.replayed])
        drift = divergence(posterior[: self.replayed], former)
        return losses + ops.pad(drift, [[0, self.recipe.batch_size - self.replayed]])


class Curl(Replay):
    """After Rao et al.: an encoder head for each task, on one encoder trunk and one decoder."""

    def choose_component(self) -> int:
        parent = self.active if self.assignments else None
        self.mixture.grow(parent, shared=("encoder_trunk", *DECODER))
        return len(self.assignments)

    def weights(self) -> list[keras.Variable]:
        heads = [component.learnable(["encoder_head"]) for component, _ in self.shares()]
        return sum(heads, self.active.learnable(["encoder_trunk", *DECODER]))

    def shares(self) -> list[tuple[Component, slice]]:
        """The earlier heads divide the replayed images, and the newest takes the real ones."""
        components = self.mixture.components
        edges = [*np.linspace(0, self.replayed, len(components)).astype(int).tolist(), None]
        shares = zip(components, edges, edges[1:], strict=False)
        return [(component, slice(start, end)) for component, start, end in shares if start != end]

    def losses(self, images: KerasTensor, noise: KerasTensor) -> KerasTensor:
        features = self.active.apply("encoder_trunk", images, PARTS)
        heads = [each.apply("encoder_head", features[rows], PARTS) for each, rows in self.shares()]
        posterior = self.active.posterior_from(ops.concatenate(heads))
        return self.active.explain(images, posterior, noise, PARTS)

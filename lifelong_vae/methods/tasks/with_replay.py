"""The baselines that freeze nothing, and replay samples from a snapshot of the model."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lifelong_vae.data.examples import Examples
from lifelong_vae.engine.lesson import Lesson
from lifelong_vae.engine.samples import Maker, with_samples
from lifelong_vae.engine.step import Batch, Step
from lifelong_vae.lazy import Component, Tensor, Variable, backend, ops
from lifelong_vae.methods.registries import TASK_METHODS
from lifelong_vae.methods.tasks.task_method import TaskMethod
from lifelong_vae.models.network import CLASSIFIER, GENERATOR, PARTS, Variant


class Replay(TaskMethod):
    """One model. At task t, a snapshot from before the task supplies (t − 1)/t of each batch."""

    class Config(TaskMethod.Config):
        replays_snapshot = True
        unused = ("max_components",)
        suits_grid = False

    def begin(self, task: Examples) -> None:
        if self.assignments:
            self.take_snapshot()
        super().begin(task)

    @property
    def replayed(self) -> int:
        tasks = len(self.assignments)
        return self.recipe.batch_size * (tasks - 1) // tasks

    def lessons(self, task: Examples) -> list[Lesson]:
        makers = [Maker(self.snapshot, self.replayed, (0,))] if self.snapshot else []
        samples = self.samples(makers, task.labels is not None)
        lesson = replace(self.plan(task), supply=samples, generated=self.replayed)
        return [replace(lesson, images_per_step=lesson.images_per_step - self.replayed)]

    def retrieve(self, step: Step) -> Batch:
        return with_samples(step.batch)


class Mrgan(Replay):
    """After Wu et al.: replay from a class-conditional GAN."""

    class Config(Replay.Config):
        objectives = ("classification",)
        generator = "gan"


class Lgm(Replay):
    """After Ramapuram et al.: on replayed images, the posterior stays near the snapshot's."""

    class Config(Replay.Config):
        variant = Variant(wider_at_32=2, wider_at_64=3)
        generator = "vae"

    def compute_loss(self, step: Step) -> Tensor:
        model, batch = step.model, step.batch
        if step.objective != "model" or "generated" not in batch or self.snapshot is None:
            return step.losses(batch)
        images, noise = batch.images, batch["noise"]
        condition = model.condition(images, noise, batch.labels)
        posterior = model.encode(images, PARTS, condition)
        for_prior = step.prior_inputs(batch)
        losses = model.negative_elbo(images, posterior, noise, PARTS, "elbo", condition, for_prior)
        earlier = self.snapshot.encode(images, (), condition)
        drift = ops.sum(backend.distributions.kl_divergence(posterior, earlier), axis=-1)
        return losses + ops.where(batch["generated"], drift, 0)


class Curl(Replay):
    """After Rao et al.: an encoder head for each task, and one of every other part."""

    class Config(Replay.Config):
        variant = Variant(wider_at_64=2)
        generator = "vae"

    def assign(self, task: Examples) -> None:
        parent = self.active if self.assignments else None
        self.mixture.grow(parent, shared=("encoder_trunk", *GENERATOR, *CLASSIFIER))
        self.assignments.append(len(self.assignments))

    def models_read(self) -> list[Component]:
        return [*self.mixture.components, *super().models_read()]

    def trainable_parts(self, component: Component) -> Sequence[str]:
        return PARTS

    def weights_to_train(self, model: Component, parts: Sequence[str]) -> dict[str, list[Variable]]:
        """The replayed images train the earlier tasks' encoder heads too."""
        weights = model.trainable_weights_of(["encoder_trunk", *GENERATOR])
        for component, _ in self.shares():
            weights += component.trainable_weights_of(["encoder_head"])
        return super().weights_to_train(model, parts) | {"model": weights}

    def shares(self) -> list[tuple[Component, slice]]:
        """The earlier heads divide the replayed images, and the newest takes the real ones."""
        components = self.mixture.components
        edges = [*np.linspace(0, self.replayed, len(components)).astype(int).tolist(), None]
        shares = zip(components, edges, edges[1:], strict=False)
        return [(component, slice(start, end)) for component, start, end in shares if start != end]

    def compute_loss(self, step: Step) -> Tensor:
        model, images, noise = step.model, step.batch.images, step.batch["noise"]
        if step.objective != "model":
            return step.losses(step.batch)
        condition = model.condition(images, noise, step.batch.labels)
        features = model.features(model.apply("encoder_trunk", images, PARTS), condition)
        heads = [vae.apply("encoder_head", features[rows], PARTS) for vae, rows in self.shares()]
        posterior = model.posterior_from(ops.concatenate(heads))
        for_prior = step.prior_inputs(step.batch)
        return model.negative_elbo(images, posterior, noise, PARTS, "elbo", condition, for_prior)


TASK_METHODS.update(replay=Replay, mrgan=Mrgan, lgm=Lgm, curl=Curl)

"""LIMix (Ye and Bors, ICCV 2021), Algorithm 1 of its supplement."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from lifelong_vae.data.examples import Examples
from lifelong_vae.lazy import Tensor, backend
from lifelong_vae.methods.gates import GATES, Evidence, task_fit, task_sketch
from lifelong_vae.methods.registries import TASK_METHODS
from lifelong_vae.methods.replay import generate_replay, labelled, scaled_replay
from lifelong_vae.methods.tasks.limix_config import LimixConfig
from lifelong_vae.methods.tasks.task_method import TaskMethod
from lifelong_vae.models.network import CLASSIFIER, DECODER, ENCODER, HEADS, PARTS, TRUNKS
from lifelong_vae.training.lesson import Lesson
from lifelong_vae.training.observer import Record
from lifelong_vae.training.samples import Maker, Samples, with_samples
from lifelong_vae.training.state import Optimizer
from lifelong_vae.training.step import Batch, Step

if TYPE_CHECKING:
    from lifelong_vae.models.component import Component


class Limix(TaskMethod):
    """A gate gives each task a new component, or an old one that replays its own samples."""

    class Config(LimixConfig):
        pass

    recipe: LimixConfig
    saved = (*TaskMethod.saved, "fits", "sketches")
    fits: Sequence[list[float]] = ()
    """For each task, how its component fitted it at its end."""
    sketches: Sequence[Any] = ()

    @property
    def task_known_at_test(self) -> bool:
        """§J: a translator cannot replay without its inputs, so every task gets a component."""
        return self.network.kind == "translator"

    @property
    def has_student(self) -> bool:
        return self.recipe.student and self.network.kind == "vae"

    @property
    def shared(self) -> tuple[str, ...]:
        return TRUNKS if self.recipe.share_trunks else ()

    @property
    def own(self) -> tuple[str, ...]:
        return HEADS if self.recipe.share_trunks else PARTS

    @property
    def trainable(self) -> tuple[str, ...]:
        return PARTS if len(self.assignments) == 1 else self.own

    def assign(self, task: Examples) -> Record | None:
        mixture, components = self.mixture, self.mixture.components
        if not components:
            super().assign(task)
            if self.has_student:
                mixture.grow(self.active, self.shared, companion="student")
            return None
        if self.task_known_at_test:
            self.grow(self.active)
            self.assignments.append(len(self.assignments))
            return None

        decision = GATES[self.recipe.gate](Evidence(self, task), self.recipe)
        grows = bool(decision.choice == len(components) and self.may_grow)
        reused = decision.choice if decision.choice < len(components) else decision.nearest
        if grows:
            self.grow(components[reused])
        else:
            # Kept so that a resumed run can generate the same replay again.
            mixture.grow(components[reused], ENCODER, DECODER + CLASSIFIER, companion="snapshot")
        self.assignments.append(int(decision.choice if grows else reused))
        record = {"event": "gate", "distances": decision.distances, "grew": grows}
        if decision.probabilities:
            record["probabilities"] = decision.probabilities
        return record

    def grow(self, parent: Component) -> None:
        copied = set(self.own) - {"known_classes"} if self.recipe.copy_heads else ()
        self.mixture.grow(parent, self.shared, copied)

    def end(self, task: Examples) -> None:
        if not self.task_known_at_test:
            self.fits = [*self.fits, task_fit(self, self.active, task)]
            self.sketches = [*self.sketches, task_sketch(self, task)]
        super().end(task)

    def replay_for(self, images: int) -> int:
        asked = self.recipe.replay_images
        return scaled_replay(images) if asked is None else asked

    @property
    def capacity(self) -> int:
        may_replay = len(self.assignments) > 1 and not self.task_known_at_test
        return self.largest_task + may_replay * self.replay_for(self.largest_task)

    def lessons(self, task: Examples) -> list[Lesson]:
        if (snapshot := self.snapshot) is not None and (count := self.replay_for(len(task))):
            rng = self.rng("replay")
            pixels = generate_replay(self.inference, snapshot, count, rng, self.recipe.sampling)
            task += labelled(self.inference, snapshot, pixels, rng)
        return [self.plan(task, self.for_the_student() if self.has_student else None)]

    def for_the_student(self) -> Samples | None:
        """⌊batch / (K + 1)⌋ fresh samples of each inactive component; the rest is the teacher's."""
        components = self.mixture.components
        share = self.recipe.batch_size // (len(components) + 1)
        inactive = (pair for pair in enumerate(components) if pair[1] is not self.active)
        return self.samples([Maker(each, share, (2, number)) for number, each in inactive])

    def train_step(self, step: Step) -> list[Tensor]:
        """The teacher's update, and then the student's."""
        losses = super().train_step(step)
        if self.has_student:
            student, optimizer = self.mixture.companions["student"], step.optimizers["student"]
            noise = student.draw_noise(self.recipe.batch_size, backend.fold(step.key, 3))
            batch = Batch(images=with_samples(step.batch).images, noise=noise)
            step = replace(step, model=student, trainable=self.own, optimizers={"model": optimizer})
            loss, gradients = step.loss_and_gradients(lambda: step.losses(batch))
            optimizer.apply(gradients)
            losses.append(loss)
        return losses

    def models_read(self) -> list[Component]:
        return [self.mixture.companions["student"]] if self.has_student else []

    def optimizers_for(
        self, name: str, model: Component, trainable: Collection[str]
    ) -> dict[str, Optimizer]:
        optimizers = super().optimizers_for(name, model, trainable)
        if self.has_student:
            weights = self.mixture.companions["student"].trainable_weights_of(self.own)
            optimizers["student"] = self.optimizer("student", weights)
        return optimizers

    @property
    def optimizer_name(self) -> str:
        # The first task's Adam also holds the trunks, so it cannot serve a later one.
        lasts = self.recipe.lasting_adam == "all" and self.trainable == self.own
        return f"{{}} {self.assignments[-1]}" if lasts else "{}"

    def set_state(self, state: dict[str, Any]) -> None:
        super().set_state({"sketches": (), **state})  # A checkpoint of 0.1.0 has none.

    def lasting_optimizers(self) -> list[str]:
        reusable = [f"{name} {k}" for name in self.active.objectives() for k in self.assignments]
        return [] if self.recipe.lasting_adam == "none" else ["student", *reusable]


TASK_METHODS["limix"] = Limix

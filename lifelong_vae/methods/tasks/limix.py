"""LIMix (Ye and Bors, ICCV 2021): Algorithm 1 of the supplement, with its line numbers.

The paper runs the gate at the end of a task, for the next one. Here it runs as that next task
begins. `limix_base.py` has the flags and the bookkeeping, and `gates.py` the gate's rules.
"""

from dataclasses import replace

from lifelong_vae.data.examples import Examples
from lifelong_vae.engine.lesson import Lesson
from lifelong_vae.engine.records import Record
from lifelong_vae.engine.samples import Maker, Samples, with_samples
from lifelong_vae.engine.step import Batch, Step
from lifelong_vae.lazy import Tensor, backend
from lifelong_vae.methods.gates import GATES, Evidence
from lifelong_vae.methods.registries import TASK_METHODS
from lifelong_vae.methods.replay import generate_replay
from lifelong_vae.methods.tasks.limix_base import TeacherAndStudent


class Limix(TeacherAndStudent):
    """A gate gives each task a new component, or an old one that replays its own samples."""

    def assign(self, task: Examples) -> Record | None:
        """Lines 13–17: the gate selects a component for the task, or expands the mixture."""
        components = self.mixture.components
        if not components or self.task_known_at_test:
            self.add_component(components[-1] if components else None)
            return None
        decision = GATES[self.recipe.gate](Evidence(self, task), self.recipe)
        wants_new = decision.choice == len(components)
        grows = bool(wants_new and self.may_grow)
        if grows:
            self.add_component(components[decision.nearest])
        else:
            self.reuse_component(decision.nearest if wants_new else decision.choice)
        record = {"event": "gate", "distances": decision.distances, "grew": grows}
        if decision.probabilities:
            record["probabilities"] = decision.probabilities
        return record

    def lessons(self, task: Examples) -> list[Lesson]:
        """Lines 3–10: the teacher learns the task. A reused component adds its own samples."""
        if (reused := self.snapshot) is not None and (count := self.replay_size(len(task))):
            rng = self.rng("replay")
            task += generate_replay(self.inference, reused, count, rng, self.recipe.sampling)
        return [replace(self.plan(task), supply=self.samples_for_the_student())]

    def train_step(self, step: Step) -> list[Tensor]:
        """Lines 11–12: after the teacher's update, the student distils the whole mixture."""
        losses = super().train_step(step)
        if self.has_student:
            optimizer, parts = step.optimizers["student"], self.unshared_parts
            noise = self.student.draw_noise(self.recipe.batch_size, backend.fold(step.key, 3))
            batch = Batch(images=with_samples(step.batch).images, noise=noise)
            distillation = replace(
                step, model=self.student, trainable=parts, optimizers={"model": optimizer}
            )
            loss, gradients = distillation.loss_and_gradients(lambda: distillation.losses(batch))
            optimizer.apply(gradients)
            losses.append(loss)
        return losses

    def samples_for_the_student(self) -> Samples | None:
        """Each inactive component fills ⌊batch / (K + 1)⌋ rows of the student's batch."""
        components = self.mixture.components
        rows = self.recipe.batch_size // (len(components) + 1)
        makers = [
            Maker(component, rows, (2, number))
            for number, component in enumerate(components)
            if self.has_student and component is not self.active
        ]
        return self.samples(makers)


TASK_METHODS["limix"] = Limix

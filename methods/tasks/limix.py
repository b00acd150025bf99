"""LIMix (Ye and Bors, ICCV 2021), Algorithm 1 of its supplement."""

import numpy as np
from keras import KerasTensor, ops

from methods.gates import Decision, dirichlet_gate, gate_losses, threshold_gate
from methods.method import Record, descend
from methods.replay import generate_replay
from methods.tasks.task_method import TaskMethod
from models.backend import fold
from models.loop import Lesson
from models.networks import DECODER, ENCODER, HEADS, PARTS, TRUNKS


class Limix(TaskMethod):
    @property
    def shared(self) -> tuple[str, ...]:
        return TRUNKS if self.recipe.share_trunks else ()

    @property
    def own(self) -> tuple[str, ...]:
        return HEADS if self.recipe.share_trunks else PARTS

    def begin(self, pixels: np.ndarray) -> Record | None:
        mixture, components = self.mixture, self.mixture.components
        if not components:
            first = mixture.grow()
            if self.recipe.student:
                mixture.grow(first, self.shared, companion="student")
            self.assignments.append(0)
            return None

        decision = self.gate(pixels)
        nearest = components[decision.nearest]
        grows = decision.choice == len(components) and self.may_grow
        if grows:
            mixture.grow(nearest, self.shared, copied=self.own if self.recipe.copy_heads else ())
        else:
            # Kept so that a resumed run can generate the same replay again.
            mixture.grow(nearest, shared=ENCODER, copied=DECODER, companion="snapshot")
        self.assignments.append(decision.choice if grows else decision.nearest)
        record = {"event": "gate", "distances": decision.distances, "grew": grows}
        if decision.probabilities:
            record["probabilities"] = decision.probabilities
        return record

    def gate(self, pixels: np.ndarray) -> Decision:
        recipe = self.recipe
        losses = gate_losses(self.inference, self.mixture, pixels, self.rng("gate"), recipe)
        if recipe.gate == "dirichlet":
            return dirichlet_gate(*losses, recipe.threshold, recipe.concentration)
        return threshold_gate(*losses, recipe.threshold)

    def lessons(self, pixels: np.ndarray) -> list[Lesson]:
        teacher, student = self.active, self.mixture.companions.get("student")
        learning = PARTS if self.stage == 0 else self.own
        learners = {"teacher": self.learner("teacher", teacher.learnable(learning))}
        if student is not None:
            learners["student"] = self.learner("student", student.learnable(self.own))

        def step(key: KerasTensor, batch: KerasTensor) -> list[KerasTensor]:
            images = teacher.observe(batch, fold(key, 0))
            losses = [descend(learners["teacher"], teacher, learning, images, fold(key, 1))]
            if student is not None:
                mixed = self.student_batch(images, fold(key, 2))
                losses.append(descend(learners["student"], student, self.own, mixed, fold(key, 3)))
            return losses

        if (snapshot := self.mixture.companions.get("snapshot")) is not None:
            rng, sampling = self.rng("replay"), self.recipe.sampling
            replay = generate_replay(self.inference, snapshot, len(pixels), rng, sampling)
            pixels = np.concatenate([pixels, replay])
        return self.plan(pixels, step, learners)

    def student_batch(self, images: KerasTensor, key: KerasTensor) -> KerasTensor:
        """⌊batch / (K + 1)⌋ fresh samples of each inactive component; the rest is the teacher's."""
        components = self.mixture.components
        share = self.recipe.batch_size // (len(components) + 1)
        samples = [
            component.decode(component.draw_codes(share, fold(key, number), self.recipe.sampling))
            for number, component in enumerate(components)
            if component is not self.active and share
        ]
        return ops.concatenate([*samples, images[share * len(samples) :]])

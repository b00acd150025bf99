"""LIMix (Ye and Bors, ICCV 2021), Algorithm 1 of its supplement."""

from typing import Any

import numpy as np
from keras import KerasTensor, ops

from methods.gates import Decision, dirichlet_gate, threshold_gate
from methods.method import Method, descend
from models.backend import fold
from models.inference import as_pixels, draw_noise
from models.loop import Lesson
from models.networks import DECODER, ENCODER, HEADS, PARTS, TRUNKS

_REPLAY_IMAGES = 49_984
_SMALLEST_PAPER_TASK = 50_000
_REPLAY_AT_ONCE = 4096


class Limix(Method):
    @property
    def shared(self) -> tuple[str, ...]:
        return TRUNKS if self.recipe.share_trunks else ()

    @property
    def own(self) -> tuple[str, ...]:
        return HEADS if self.recipe.share_trunks else PARTS

    def begin_task(self, pixels: np.ndarray) -> dict[str, Any] | None:
        mixture, components = self.mixture, self.mixture.components
        if not components:
            first = mixture.grow()
            if self.recipe.student:
                mixture.grow(first, self.shared, companion="student")
            self.assignments.append(0)
            return None

        decision = self.gate(pixels)
        nearest = components[decision.nearest]
        full = len(components) == self.recipe.max_components
        grows = decision.choice == len(components) and not full
        if grows:
            mixture.dismiss("snapshot")
            mixture.grow(nearest, self.shared, copied=self.own if self.recipe.copy_heads else ())
        else:
            # Kept so that a resumed run can generate the same replay again.
            mixture.grow(nearest, shared=ENCODER, copied=DECODER, companion="snapshot")
        self.assignments.append(decision.choice if grows else decision.nearest)
        record = {"distances": decision.distances, "grew": grows}
        if decision.probabilities:
            record["probabilities"] = decision.probabilities
        return record

    def gate(self, pixels: np.ndarray) -> Decision:
        recipe, rng = self.recipe, self.rng("gate")
        group = pixels[rng.permutation(len(pixels))[: recipe.gate_images]]
        on_task, on_samples = [], []
        for component in self.mixture.components:
            samples = self.inference.sample(component, len(group), rng, recipe.sampling)
            for losses, images in ((on_task, group), (on_samples, samples)):
                noise = draw_noise(component, len(images), rng)
                losses.append(self.inference.losses(component, images, noise))
        pair = np.column_stack(on_task), np.column_stack(on_samples)
        if recipe.gate == "dirichlet":
            return dirichlet_gate(*pair, recipe.threshold, recipe.concentration)
        return threshold_gate(*pair, recipe.threshold)

    def lesson(self, pixels: np.ndarray) -> Lesson:
        teacher, student = self.active, self.mixture.companions.get("student")
        learning = PARTS if len(self.assignments) == 1 else self.own
        learners = {"teacher": self.learner(teacher.learnable(learning))}
        if student is not None:
            learners["student"] = self.learner(student.learnable(self.own))

        def step(batch: KerasTensor, key: KerasTensor) -> list[KerasTensor]:
            images = teacher.to_floats(batch)
            losses = [descend(learners["teacher"], teacher, learning, images, fold(key, 0))]
            if student is not None:
                mixed = self.student_batch(images, fold(key, 1))
                losses.append(descend(learners["student"], student, self.own, mixed, fold(key, 2)))
            return losses

        return self.plan(np.concatenate([pixels, *self.replay(len(pixels))]), step, learners)

    def replay(self, task_size: int) -> list[np.ndarray]:
        """What a reused component generated before this task, in uint8 pieces."""
        snapshot = self.mixture.companions.get("snapshot")
        if snapshot is None:
            return []
        total = round(_REPLAY_IMAGES * min(1, task_size / _SMALLEST_PAPER_TASK))
        rng, pieces = self.rng("replay"), []
        for start in range(0, total, _REPLAY_AT_ONCE):
            count = min(_REPLAY_AT_ONCE, total - start)
            samples = self.inference.sample(snapshot, count, rng, self.recipe.sampling)
            pieces.append(as_pixels(snapshot, samples))
        return pieces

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

"""The baselines that train on the current task alone."""

import numpy as np
from keras import KerasTensor

from methods.method import Method, descend
from models.loop import Lesson
from models.networks import HEADS, PARTS, TRUNKS


class Finetune(Method):
    """One VAE that learns each task in turn: the floor that shows what forgetting costs."""

    @property
    def learning(self) -> tuple[str, ...]:
        return PARTS

    def begin_task(self, pixels: np.ndarray) -> None:
        if not self.mixture.components:
            self.mixture.grow()
        self.assignments.append(0)

    def lesson(self, pixels: np.ndarray) -> Lesson:
        component, learning = self.active, self.learning
        learner = self.learner(component.learnable(learning))

        def step(batch: KerasTensor, key: KerasTensor) -> list[KerasTensor]:
            return [descend(learner, component, learning, component.to_floats(batch), key)]

        return self.plan(pixels, step, {"teacher": learner})


class BatchEnsemble(Finetune):
    """The authors' BE: the first task's trunks, frozen, and new heads for every task."""

    task_known_at_test = True

    @property
    def learning(self) -> tuple[str, ...]:
        return PARTS if len(self.assignments) == 1 else HEADS

    def begin_task(self, pixels: np.ndarray) -> None:
        self.mixture.grow(self.active if self.assignments else None, shared=TRUNKS)
        self.assignments.append(len(self.assignments))

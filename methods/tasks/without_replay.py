"""The baselines that train on the current task alone."""

import numpy as np
from keras import KerasTensor

from methods.method import descend
from methods.tasks.task_method import TaskMethod
from models.backend import fold
from models.loop import Lesson
from models.networks import HEADS, PARTS, TRUNKS


class Finetune(TaskMethod):
    """One VAE that learns each task in turn: the floor that shows what forgetting costs."""

    @property
    def learning(self) -> tuple[str, ...]:
        return PARTS

    def begin(self, pixels: np.ndarray) -> None:
        if not self.mixture.components:
            self.mixture.grow()
        self.assignments.append(0)

    def lessons(self, pixels: np.ndarray) -> list[Lesson]:
        component, learning = self.active, self.learning
        learner = self.learner("teacher", component.learnable(learning))

        def step(key: KerasTensor, batch: KerasTensor) -> list[KerasTensor]:
            images = component.observe(batch, fold(key, 0))
            return [descend(learner, component, learning, images, fold(key, 1))]

        return self.plan(pixels, step, {"teacher": learner})


class BatchEnsemble(Finetune):
    """The authors' BE: the first task's trunks, frozen, and new heads for every task."""

    task_known_at_test = True

    @property
    def learning(self) -> tuple[str, ...]:
        return PARTS if self.stage == 0 else HEADS

    def begin(self, pixels: np.ndarray) -> None:
        self.mixture.grow(self.active if self.assignments else None, shared=TRUNKS)
        self.assignments.append(len(self.assignments))

"""What every task-by-task method has in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import keras
import numpy as np
from keras import KerasTensor

from data.randomness import generator
from methods.recipe import Recipe
from models.component import Component
from models.inference import Inference
from models.loop import Learner, Lesson
from models.mixture import Mixture


class Method(ABC):
    """A method's whole state is its mixture and its assignments, so a checkpoint can hold it.

    `begin_task` runs once a task and may change that state. `lesson` only reads it, and
    runs again when a run resumes in mid-task.
    """

    task_known_at_test = False

    def __init__(
        self, recipe: Recipe, mixture: Mixture, inference: Inference, assignments: list[int]
    ) -> None:
        self.recipe = recipe
        self.mixture = mixture
        self.inference = inference
        self.assignments = assignments
        """The component of each task begun so far."""

    @abstractmethod
    def begin_task(self, pixels: np.ndarray) -> dict[str, Any] | None:
        """Grows or takes a snapshot, and appends to `assignments`. May return a gate's record."""

    @abstractmethod
    def lesson(self, pixels: np.ndarray) -> Lesson:
        """How to train on the task that was begun last."""

    @property
    def active(self) -> Component:
        return self.mixture.components[self.assignments[-1]]

    def rng(self, *purpose: str | int) -> np.random.Generator:
        return generator(self.recipe.seed, len(self.assignments), *purpose)

    def learner(self, weights: list[keras.Variable]) -> Learner:
        adam = keras.optimizers.Adam(self.recipe.learning_rate, beta_1=0.5, epsilon=1e-8)
        return Learner(self.mixture, weights, adam)

    def plan(
        self,
        pixels: np.ndarray,
        step: Callable[[KerasTensor, KerasTensor], Sequence[KerasTensor]],
        learners: Mapping[str, Learner],
        generated: int = 0,
    ) -> Lesson:
        """`step` returns a loss for each learner, and makes `generated` of each batch itself."""
        return Lesson(
            pixels=pixels,
            images_per_step=self.recipe.batch_size - generated,
            steps_per_epoch=max(1, len(pixels) // self.recipe.batch_size),
            epochs=self.recipe.epochs,
            step=step,
            loss_names=tuple(learners),
            model_variables=self.mixture.variables,
            optimizer_variables=[each for one in learners.values() for each in one.variables],
        )


def descend(
    learner: Learner,
    component: Component,
    learning: Sequence[str],
    images: KerasTensor,
    key: KerasTensor,
) -> KerasTensor:
    """One step on a component's negative ELBO, from one draw of z."""
    noise = component.draw_codes(images.shape[0], key)
    return learner.descend(lambda: component(images, noise, learning=learning)[0])

"""What the task-by-task methods have in common."""

import numpy as np

from methods.method import Method
from methods.tasks.recipe import TaskRecipe
from models.component import Component
from models.inference import Inference
from models.loop import Learner, Lesson, Loop, Step
from models.mixture import Mixture


class TaskMethod(Method):
    recipe: TaskRecipe
    saved = ("assignments",)
    task_known_at_test = False

    def __init__(self, recipe: TaskRecipe, mixture: Mixture, inference: Inference) -> None:
        super().__init__(recipe, mixture, inference)
        self.assignments: list[int] = []
        """The component of each task begun so far. `begin` appends to it."""

    @property
    def active(self) -> Component:
        return self.mixture.components[self.assignments[-1]]

    def end(self) -> None:
        self.drop_learners()
        self.mixture.dismiss("snapshot")

    def typical_steps(self, images: int) -> int:
        return self.recipe.epochs * max(1, images // self.recipe.batch_size)

    def plan(
        self, pixels: np.ndarray, step: Step, learners: dict[str, Learner], generated: int = 0
    ) -> list[Lesson]:
        """`step` returns a loss for each learner, and makes `generated` of each batch itself."""
        steps = self.typical_steps(len(pixels))
        lesson = Lesson(
            Loop(step, self.mixture, learners),
            (pixels,),
            images_per_step=self.recipe.batch_size - generated,
            steps_per_epoch=steps // self.recipe.epochs,
            steps=steps,
            seed=self.lesson_seed(),
        )
        return [lesson]

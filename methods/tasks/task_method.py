"""What the task-by-task methods have in common."""

from abc import abstractmethod
from collections.abc import Collection
from functools import partial
from typing import ClassVar

from keras import KerasTensor

from data.examples import Examples
from methods.method import Method, Record
from methods.tasks.recipe import TaskRecipe
from models.backend import fold
from models.classifiers import Classifying
from models.component import Component, Goal
from models.inference import Inference
from models.loop import Learner, Lesson, Loop, Losses, Step
from models.mixture import Mixture
from models.networks import PARTS


class TaskMethod(Method[Examples]):
    """Unless it says otherwise, a method trains the task's component on that task alone."""

    recipe: TaskRecipe
    saved: ClassVar[tuple[str, ...]] = ("assignments",)
    task_known_at_test = False

    def __init__(self, recipe: TaskRecipe, mixture: Mixture, inference: Inference) -> None:
        super().__init__(recipe, mixture, inference)
        self.assignments: list[int] = []
        """The component of each task begun so far."""

    @property
    def active(self) -> Component:
        return self.mixture.components[self.assignments[-1]]

    @property
    def learning(self) -> Collection[str]:
        """The parts of the active component that this task trains."""
        return PARTS

    @abstractmethod
    def assign(self, task: Examples) -> Record | None:
        """Appends to `assignments`, after growing the mixture if need be."""

    def begin(self, task: Examples) -> Record | None:
        record = self.assign(task)
        if isinstance(self.active, Classifying) and task.given is not None:
            self.active.meet(task.given)
        return record

    def lessons(self, task: Examples) -> list[Lesson]:
        learners = self.learners()

        def step(key: KerasTensor, batch: KerasTensor, given: KerasTensor = None) -> Losses:
            return self.teach(self.active.observe(batch, fold(key, 0)), given, fold(key, 1))

        return self.plan(task, step, learners)

    def end(self, task: Examples) -> None:
        self.drop_learners()
        self.mixture.dismiss("snapshot")

    def goals(self) -> dict[str, Goal]:
        return self.active.goals(self.learning)

    def learners(self) -> dict[str, Learner]:
        return {name: self.learner(name, weights) for name, (weights, _) in self.goals().items()}

    def teach(self, images: KerasTensor, given: KerasTensor, key: KerasTensor) -> list[KerasTensor]:
        """One step of each goal's optimiser, on the same batch."""
        noise = self.active.draw_noise(images.shape[0], key)
        return [
            self.learner(name, weights).descend(partial(losses, images, noise, given=given))
            for name, (weights, losses) in self.goals().items()
        ]

    def typical_steps(self, images: int) -> int:
        return self.recipe.epochs * max(1, images // self.recipe.batch_size)

    def plan(
        self, examples: Examples, step: Step, learners: dict[str, Learner], generated: int = 0
    ) -> list[Lesson]:
        """`step` returns a loss for each learner, and makes `generated` of each batch itself."""
        steps = self.typical_steps(len(examples))
        lesson = Lesson(
            Loop(step, self.mixture, learners),
            examples.arrays,
            images_per_step=self.recipe.batch_size - generated,
            steps_per_epoch=steps // self.recipe.epochs,
            steps=steps,
            seed=self.lesson_seed(),
        )
        return [lesson]

"""What the task-by-task methods have in common."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from math import prod
from typing import TYPE_CHECKING, Any, ClassVar

from lifelong_vae.data.examples import Examples
from lifelong_vae.lazy import Tensor, np
from lifelong_vae.methods.method import Method
from lifelong_vae.methods.tasks.recipe import TaskRecipe
from lifelong_vae.models.network import DECODER, PARTS
from lifelong_vae.training.lesson import Lesson
from lifelong_vae.training.loop import padded
from lifelong_vae.training.observer import Record
from lifelong_vae.training.samples import LONGEST_BLOCK, Maker, Samples
from lifelong_vae.training.step import Batch, Step

if TYPE_CHECKING:
    from lifelong_vae.models.component import Component

_LARGEST_CACHE = 2**31
"""In bytes. It holds the trunk's outputs for a whole task of Permuted MNIST, and its replay."""


class TaskMethod(Method):
    """Unless it says otherwise, a method trains one model on each task in turn."""

    class Config(TaskRecipe):
        pass

    recipe: TaskRecipe
    saved: ClassVar[tuple[str, ...]] = ("assignments",)

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.assignments: list[int] = []
        """The component of each task begun so far."""
        self.heads: list[list[int]] = []
        """Under --multi_head, the outputs of each task begun so far."""
        self.largest_task = 0
        """In images. Columns of one length for all tasks let them share a compilation."""
        self.declare_state()

    @property
    def task_known_at_test(self) -> bool:
        return False

    @property
    def active(self) -> Component:
        return self.mixture.components[self.assignments[-1]]

    @property
    def trainable(self) -> Sequence[str]:
        """The parts of the active component that this task trains."""
        return PARTS

    def assign(self, task: Examples) -> Record | None:
        """Appends to `assignments`, after growing the mixture if need be."""
        if not self.mixture.components:
            self.mixture.grow()
        self.assignments.append(0)
        return None

    def begin(self, task: Examples) -> Record | None:
        record, every_class = self.assign(task), np.arange(self.network.classes)
        self.active.meet(every_class if self.recipe.draws_every_class else task.labels)
        if self.recipe.has_heads and task.labels is not None:
            self.heads.append(np.unique(task.labels).tolist())
        return record

    def head_mask(self, task: int) -> np.ndarray:
        return np.isin(np.arange(self.network.classes), self.heads[task]).astype(np.uint8)

    def with_head(self, examples: Examples) -> Examples:
        """Under --multi_head, with the column that keeps a step to this task's outputs."""
        if not self.heads:
            return examples
        if "head" in examples.columns:  # An earlier task's, when there may have been fewer outputs.
            new = self.network.classes - examples["head"].shape[1]
            return examples.with_columns(head=np.pad(examples["head"], [(0, 0), (0, new)]))
        return examples.with_columns(head=np.tile(self.head_mask(-1), (len(examples), 1)))

    def lessons(self, task: Examples) -> list[Lesson]:
        return [self.plan(task)]

    def end(self, task: Examples) -> Record | None:
        self.drop_optimizers(keeping=self.lasting_optimizers())
        self.mixture.dismiss("snapshot")
        return None

    def take_snapshot(self) -> Component:
        """A frozen copy of the active component, which lasts until the task ends."""
        return self.mixture.grow(self.active, copied=PARTS, companion="snapshot")

    @property
    def snapshot(self) -> Component | None:
        return self.mixture.companions.get("snapshot")

    def lasting_optimizers(self) -> list[str]:
        """The names of those that outlive a task."""
        return []

    @property
    def optimizer_name(self) -> str:
        return "{}"

    @property
    def capacity(self) -> int:
        """The most images that a lesson of this run is expected to hold."""
        return self.largest_task

    def samples(self, makers: Sequence[Maker], labelled: bool = False) -> Samples | None:
        """Fresh ones for the first rows of every batch, if there are any to make."""
        recipe, block = self.recipe, min(LONGEST_BLOCK, self.recipe.steps_on(self.largest_task))
        if not any(maker.rows for maker in makers):
            return None
        return Samples(self.inference, makers, recipe.batch_size, block, recipe.sampling, labelled)

    def plan(
        self, examples: Examples, samples: Samples | None = None, generated: int = 0
    ) -> Lesson:
        """Trains the active component. `retrieve` puts `generated` samples into each batch."""
        steps, capacity = self.recipe.steps_on(len(examples)), max(self.capacity, len(examples))
        if self._caches_trunk(capacity, examples):
            outputs = self.inference.trunk_outputs(self.active, examples.pixels)
            examples = examples.with_columns(trunk_outputs=outputs)
        return Lesson(
            self.loop(self.optimizer_name, self.active, self.trainable),
            self.with_head(examples),
            images_per_step=self.recipe.batch_size - generated,
            steps_per_epoch=steps // self.recipe.epochs,
            steps=steps,
            seed=self.lesson_seed(),
            capacity=capacity,
            extras={"rate": self._rates(steps)} if self.recipe.cosine_decay else {},
            supply=samples,
            generated=generated,
        )

    def _rates(self, steps: int) -> np.ndarray:
        shares = (1 + np.cos(np.pi * np.arange(steps) / steps)) / 2
        # A length that many tasks have in common lets them share a compilation.
        return padded(self.recipe.learning_rate * shares.astype("f4"), 2 ** steps.bit_length())

    def train_step(self, step: Step) -> list[Tensor]:
        batch = Batch(step.batch)
        if (rate := batch.pop("rate", None)) is not None:
            for optimizer in step.optimizers.values():
                optimizer.set_rate(rate)
        return super().train_step(replace(step, batch=batch))

    def _caches_trunk(self, images: int, examples: Examples) -> bool:
        """Whether to compute a frozen encoder trunk's outputs once, and not in every epoch."""
        may_alter_images = self.overrides("retrieve") or self.overrides("compute_loss")
        is_frozen = self.network.has_vae and "encoder_trunk" not in self.trainable
        if may_alter_images or not is_frozen or self.recipe.epochs == 1:
            return False
        costs = self.active.multiplications
        # The other parts also need gradients, so this saves at least a quarter of a step.
        if costs["encoder_trunk"] < sum(costs[name] for name in ("encoder_head", *DECODER)):
            return False
        one = self.inference.trunk_outputs(self.active, examples.pixels[:1])
        return 4 * images * prod(one.shape) <= _LARGEST_CACHE

"""What the stream methods have in common: two memories, and one step to train on them."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from keras import KerasTensor

from methods.method import Method, Record
from methods.streams.recipe import StreamRecipe
from models.backend import fold
from models.inference import Inference
from models.loop import Lesson, Loop
from models.mixture import Mixture
from models.networks import HEADS, PARTS


class StreamMethod(Method[np.ndarray]):
    """Unless it says otherwise, a method trains its newest component on both memories."""

    recipe: StreamRecipe
    saved: ClassVar[tuple[str, ...]] = ("short_term", "long_term", "peak")
    waits_for_buffer = False
    """There is no model until the short-term memory has filled once."""

    def __init__(self, recipe: StreamRecipe, mixture: Mixture, inference: Inference) -> None:
        super().__init__(recipe, mixture, inference)
        self.short_term = np.zeros((0, *mixture.network.image_shape), np.uint8)
        self.long_term = self.short_term
        self.peak = 0
        self._loops: dict[str, Loop] = {}

    @property
    def memory(self) -> np.ndarray:
        return np.concatenate([self.long_term, self.short_term])

    @property
    def capacity(self) -> int:
        """The most images that a lesson can hold."""
        return self.recipe.long_term_size + self.recipe.short_term_size + self.recipe.batch_size

    def mixture_weights(self) -> np.ndarray:
        return np.full(len(self.mixture.components), 1 / len(self.mixture.components))

    def remember(self, pixels: np.ndarray) -> None:
        self.short_term = np.concatenate([self.short_term, pixels])
        self.peak = max(self.peak, len(self.long_term) + len(self.short_term))

    def forget_short_term(self) -> None:
        self.short_term = self.short_term[:0]

    def begin(self, pixels: np.ndarray) -> Record | None:
        if not self.mixture.components:
            self.mixture.grow()
        self.remember(pixels)
        return None

    def lessons(self, pixels: np.ndarray) -> list[Lesson]:
        newest, memory = len(self.mixture.components) - 1, self.memory
        return [self.plan(newest, HEADS if newest else PARTS, memory, self.steps_on(len(memory)))]

    def steps_on(self, images: int) -> int:
        recipe = self.recipe
        steps_per_epoch = max(1, images // recipe.batch_size)
        return recipe.steps_per_batch or max(1, round(recipe.epochs * steps_per_epoch))

    def typical_steps(self, images: int) -> float:
        return self.steps_on(self.capacity // 2)

    def plan(
        self,
        number: int,
        learning: Sequence[str],
        pixels: np.ndarray,
        steps: int,
        weights: np.ndarray | None = None,
    ) -> Lesson:
        """Trains those parts of that component. `weights` scale the images' losses."""
        weights = np.ones(len(pixels)) if weights is None else weights
        return Lesson(
            self._loop(number, learning),
            (pixels, weights.astype(np.float32)),
            images_per_step=self.recipe.batch_size,
            steps_per_epoch=max(1, len(pixels) // self.recipe.batch_size),
            steps=steps,
            seed=self.lesson_seed(number),
            capacity=self.capacity,
        )

    def _loop(self, number: int, learning: Sequence[str]) -> Loop:
        name = " ".join([str(number), *learning])
        if name in self._loops:
            return self._loops[name]
        recipe, component = self.recipe, self.mixture.components[number]
        learner = self.learner(name, component.learnable(learning))

        def step(key: KerasTensor, batch: KerasTensor, weights: KerasTensor) -> list[KerasTensor]:
            images = component.observe(batch, fold(key, 0))
            noise = component.draw_noise(recipe.batch_size, fold(key, 1), recipe.draws)

            def losses() -> KerasTensor:
                return weights * component(images, noise, learning=learning, bound=recipe.bound)

            return [learner.descend(losses)]

        self._loops[name] = Loop(step, component, {"model": learner})
        return self._loops[name]

    def drop_learners(self) -> None:
        super().drop_learners()
        self._loops.clear()

"""What the stream methods have in common: two memories, and lessons on them."""

from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from numbers import Number
from typing import Any, ClassVar, TypeAlias

import numpy as np

from lifelong_vae.data.errors import InputError
from lifelong_vae.data.examples import Examples
from lifelong_vae.engine.lesson import ClosedForm, Lesson
from lifelong_vae.engine.records import Record
from lifelong_vae.experiments.stream_settings import StreamSettings
from lifelong_vae.lazy import Router, Tensor
from lifelong_vae.methods.method import Method

_CONTAINERS = (list, tuple, deque, Mapping)


class StreamMethod(Method):
    """Unless it says otherwise, a method trains its newest component on both memories."""

    Config: TypeAlias = StreamSettings
    recipe: StreamSettings
    saved: ClassVar[tuple[str, ...]] = ("short_term", "long_term", "peak")
    shares_classifier = False
    """All the components share one classifier, so routing by task would mean nothing."""
    knows_only_its_memory = False
    """The method can never predict a class of which it has kept no image."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        labels = np.zeros(0, np.int32) if self.network.classes or self.recipe.conditional else None
        pixels = np.zeros((0, *self.network.image_shape), self.network.pixel_dtype)
        self.short_term = Examples(pixels, labels)
        self.peak = 0
        self.declare_state()

    @cached_property
    def long_term(self) -> Examples:
        return self.short_term[:0]

    @property
    def memory(self) -> Examples:
        return self.long_term + self.short_term

    @property
    def images_held(self) -> int:
        """Counts the images in every `Examples` attribute, also inside lists and dicts."""
        return _images_in(vars(self))

    @property
    def capacity(self) -> int:
        return self.recipe.long_term_size + self.recipe.short_term_size + self.recipe.batch_size

    def check_can_learn(self) -> None:
        places, classes = self.recipe.long_term_size, self.network.classes
        if self.knows_only_its_memory and places < classes:
            flag = "long_term_size" if self.recipe.memory_budget is None else "memory_budget"
            raise InputError(
                f"{type(self).__name__} predicts only the classes in its memory, and {places:,} "
                f"places cannot hold {classes:,} classes; raise --{flag}"
            )

    def losses(self, pixels: np.ndarray) -> np.ndarray:
        """Negative ELBOs, shaped (images, components)."""
        rng, components = self.rng("losses"), self.mixture.components
        images = self.network.observe(pixels, rng)
        noise = components[0].host_noise(len(images), rng)
        return np.column_stack([self.inference.losses(vae, images, noise) for vae in components])

    def remember(self, examples: Examples) -> None:
        self.short_term += examples
        self.check_limits()

    def forget_short_term(self) -> None:
        self.short_term = self.short_term[:0]

    def check_limits(self) -> None:
        self.peak = max(self.peak, held := self.images_held)
        if held > (budget := self.recipe.memory_budget or np.inf):
            raise InputError(
                f"{type(self).__name__} holds {held:,} images, and --memory_budget is "
                f"{budget:,}. Keep its long_term to long_term_size and empty its short_term "
                "after each batch, or say in Config.most_waiting how many wait there"
            )

    def begin(self, batch: Examples) -> Record | None:
        if not self.mixture.components:
            self.mixture.grow()
        self.remember(batch)
        return None

    def lessons(self, batch: Examples) -> Sequence[Lesson | ClosedForm]:
        return [self.plan(self.memory)]

    def predict(self, images: Router) -> Tensor:
        return images.by_best_component(self.classify, self.recipe.test_draws)

    def _adapt_lesson(self, lesson: Lesson, parts: Sequence[str] | None) -> Lesson:
        """Every lesson gets `loss_weights`, so that a weighted one shares its compilation."""
        examples = lesson.examples
        weights = examples.columns.get("loss_weights", np.ones(len(examples))).astype(np.float32)
        return replace(lesson, examples=examples.with_columns(loss_weights=weights))


def _images_in(value: Any) -> int:
    if isinstance(value, Examples):
        return len(value)
    if not isinstance(value, _CONTAINERS):
        return 0
    if isinstance(value, Mapping):
        value = list(value.values())
    is_long_record = len(value) > 100 and isinstance(value[-1], Number)  # A log, not a memory.
    return 0 if is_long_record else sum(map(_images_in, value))

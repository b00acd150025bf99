"""Ours, and in neither paper: a component for each stretch of the stream that looks different."""

import numpy as np
from scipy.special import softmax

from data.examples import Examples
from methods.method import Record
from methods.streams.buffers import reservoir
from methods.streams.changes import summarise, surprise
from methods.streams.recipe import StreamRecipe
from methods.streams.stream_method import StreamMethod
from models.component import Component
from models.inference import Inference
from models.loop import Lesson
from models.mixture import Mixture
from models.networks import CLASSIFIER, PARTS, VAE

_FEWEST_TO_TEST = 8
"""One odd image can fail the test, and at the end of a stream no trial would undo that."""


class Shift(StreamMethod):
    """One companion, the trainee, takes every step. The active component is its running mean.

    The short-term memory holds the active component's latest images, and the long-term one is
    a reservoir of all the others. The components share one classifier.
    """

    saved = (*StreamMethod.saved, "active", "on_trial", "summaries", "counts", "owners")

    def __init__(self, recipe: StreamRecipe, mixture: Mixture, inference: Inference) -> None:
        super().__init__(recipe, mixture, inference)
        self.active = 0
        self.on_trial = False
        """The active component is new, and goes if its images turn out to be an older one's."""
        self.summaries: list[np.ndarray] = []
        self.counts: list[int] = []
        """How many images each component has been given."""
        self.owners = np.zeros(0, int)
        """The component of each image in the long-term memory."""

    @property
    def trainee(self) -> Component:
        return self.mixture.companions["trainee"]

    def mixture_weights(self) -> np.ndarray:
        return np.divide(self.counts, sum(self.counts))

    def begin(self, batch: Examples) -> Record | None:
        if not self.mixture.components:
            self.mixture.grow(self.add(None), copied=PARTS, companion="trainee")
        before = self.active
        self.follow(batch.pixels)
        self.counts[self.active] += len(batch)
        self.remember(batch)
        kept = self.on_trial and self.counts[self.active] >= self.recipe.trial_images
        self.on_trial &= not kept
        if kept or self.active != before:
            return {"event": "change", "component": self.active, "grew": kept}
        return None

    def follow(self, pixels: np.ndarray) -> None:
        """Makes active the component that will learn those images."""
        summary, own = summarise(pixels), self.summaries[self.active]
        left_over = len(pixels) < min(_FEWEST_TO_TEST, self.recipe.batch_size)
        suits = left_over or surprise(own, summary) <= self.recipe.change_threshold
        older = None
        if self.on_trial or not suits:
            older = self.recognise(own + summary if suits else summary)
        if older is not None:
            (self.hand_over if self.on_trial else self.turn_to)(older)
            self.summaries[older] += summary
        elif suits:
            own += summary
        elif self.on_trial:
            own.fill(0)
        elif self.may_grow:
            self.add(self.mixture.components[self.active])
            self.turn_to(len(self.counts) - 1)
            self.on_trial = True
        else:
            self.turn_to(int(self.losses(pixels).mean(axis=0).argmin()))

    def recognise(self, summary: np.ndarray) -> int | None:
        """The kept component that those images suit best, if they suit any."""
        kept = self.summaries[:-1] if self.on_trial else self.summaries
        surprises = [surprise(each, summary) for each in kept]
        found = self.recipe.revisit and min(surprises) <= self.recipe.change_threshold
        return int(np.argmin(surprises)) if found else None

    def add(self, parent: Component | None) -> Component:
        # The summary leaves out the batch that shows a change, which may hold both its sides.
        self.summaries.append(summarise(self.short_term.pixels[:0]))
        self.counts.append(0)
        return self.mixture.grow(parent, CLASSIFIER, VAE if self.recipe.warm_start else ())

    def turn_to(self, number: int) -> None:
        if number != self.active:
            self.retire(len(self.short_term))
            self.activate(number)

    def hand_over(self, number: int) -> None:
        """Removes the component on trial, and gives its images to that one."""
        self.mixture.components.pop()
        self.summaries.pop()
        self.counts[number] += self.counts.pop()
        self.owners[self.owners == self.active] = number
        self.on_trial = False
        self.activate(number)

    def activate(self, number: int) -> None:
        self.active = number
        self.trainee.approach(self.mixture.components[number], 1, VAE)

    def retire(self, count: int) -> None:
        """Offers the oldest so many images of the short-term memory to the reservoir."""
        pool, self.short_term = self.long_term + self.short_term[:count], self.short_term[count:]
        offered = sum(self.counts) - len(self.short_term)
        rows = reservoir(len(pool), self.recipe.long_term_size, offered, self.rng("keep", offered))
        self.long_term = pool[rows]
        self.owners = np.append(self.owners, np.full(count, self.active))[rows]

    def lessons(self, batch: Examples) -> list[Lesson]:
        own = self.long_term[self.owners == self.active] + self.short_term
        lessons = [self.plan("trainee", VAE, own, self.recipe.steps_on(len(own)))]
        memory, steps = self.memory, self.recipe.classifier_steps
        if memory.given is not None:
            # Each class comes equally often, although the latest fill the short-term memory.
            chances = 1 / np.bincount(memory.given)[memory.given]
            rows = self.rng("balance").choice(len(memory), len(memory), p=chances / chances.sum())
            lessons.append(self.plan("trainee", CLASSIFIER, memory[rows], steps))
        return lessons

    def end(self, batch: Examples) -> None:
        recipe = self.recipe
        batches = recipe.averaged_share * self.counts[self.active] / recipe.batch_size
        self.mixture.components[self.active].approach(self.trainee, 1 / max(1, batches))
        self.retire(max(0, len(self.short_term) - recipe.short_term_size))

    def route_chances(self) -> np.ndarray:
        memory = self.memory
        classes = np.eye(self.mixture.network.classes)[memory.given]
        routes = softmax(-self.losses(memory.pixels), axis=1)
        # Each class starts with one image, shared out evenly, so that no chance is 0.
        return (routes.T @ classes + 1 / len(self.counts)) / (classes.sum(axis=0) + 1)

"""Ours, and in neither paper: a component for each stretch of the stream that looks different."""

from typing import Any

import numpy as np
import scipy

from lifelong_vae.data.examples import Examples
from lifelong_vae.engine.buffer import reservoir
from lifelong_vae.engine.lesson import Lesson
from lifelong_vae.engine.records import Record
from lifelong_vae.experiments.flags import Values, setting
from lifelong_vae.lazy import Component, Router, Tensor, ops
from lifelong_vae.methods.changes import size, summarise, surprise
from lifelong_vae.methods.registries import STREAM_METHODS
from lifelong_vae.methods.streams.stream_method import StreamMethod
from lifelong_vae.models.network import CLASSIFIER, PARTS, VAE

_FEWEST_TO_TEST = 8
"""One odd image can fail the test, and at the end of a stream no trial would undo that."""


class ShiftMixture(StreamMethod):
    """Ours, and in neither paper: a component for each stretch that looks different.

    One companion, the trainee, takes every step, and the active component is its moving average.
    The short-term memory holds the active component's latest images, and the long-term one is
    a reservoir of all the others. The components share one classifier.
    """

    class Config(StreamMethod.Config):
        needs_gpu = False
        takes_labels = True
        remark = "our method, not the papers'"

        change_threshold: float = setting(
            7.0, "A batch is new if it differs by this many standard deviations.", above=0
        )
        trial_images: int = setting(
            512, "A new component is on trial for this many images.", at_least=0
        )
        revisit: bool = setting(True, "Go back to the component that a batch suits.")
        warm_start: bool = setting(True, "A new component starts as a copy of an old one.")
        averaged_share: float = setting(
            0.1, "A component's weights are a mean over this share of its life.", at_least=0
        )
        classifier_steps: int = setting(4, "The classifier's steps for each batch.", at_least=1)
        route_weight: float = setting(
            3.0, "The weight of an image's route. The classifier's weight is 1.", at_least=0
        )

        # It trains alike on every stream, and `small` only scores more cheaply.
        sampled_kl = False
        draws = 1
        beta_1 = 0.9
        learning_rate: float = 1e-3
        epochs = 4.0
        max_components = 30
        presets = {
            "density": {"memory_budget": 1700, "short_term_size": 831},
            "generation": {"kl_weight": 0.01, "epochs": 1.0, "memory_budget": 1000},
            "classification": {"kl_weight": 0.25, "short_term_size": 256},
            "generation|cifar10|cifar100": {"network": "shallow"},
            "grid": {"kl_weight": 1.0},
            "grid flow": {"memory_budget": 2000, "short_term_size": 511, "learning_rate": 3e-3},
            "tiny": {"memory_budget": 256, "trial_images": 128},
        }

        def derived(self, chosen: Values, preset: Values) -> Values:
            """A flow's learning rate is for batches of 32. Large images come in smaller ones."""
            values = dict(super().derived(chosen, preset))
            if self.has_grid and self.prior == "flow":
                slowing = float(np.clip(32 / self.batch_size, 1, 3))
                values["learning_rate"] = self.learning_rate / slowing
            return values

        def most_waiting(self, short_term_size: int) -> int:
            return short_term_size + self.batch_size

    recipe: Config
    saved = (*StreamMethod.saved, "active", "on_trial", "summaries", "counts", "owners", "untested")
    shares_classifier = True

    def declare_state(self) -> None:
        self.active = 0
        self.on_trial = False
        """The active component is new, and is removed if its images match an older one's."""
        self.summaries: list[np.ndarray] = []
        self.counts: list[int] = []
        """How many images each component has been given."""
        self.owners = np.zeros(0, int)
        """The component of each image in the long-term memory."""
        self.untested: Any = 0
        """The summary of the latest images, while they are too few to test."""
        self._routes: tuple[int, np.ndarray] | None = None

    @property
    def trainee(self) -> Component:
        return self.mixture.companions["trainee"]

    def _default_component(self) -> Component:
        return self.trainee

    def mixture_weights(self) -> np.ndarray:
        return np.divide(self.counts, sum(self.counts))

    def begin(self, batch: Examples) -> Record | None:
        if not self.mixture.components:
            self.mixture.grow(self.add_component(None), copied=PARTS, companion="trainee")
        before = self.active
        self.choose_component(batch.pixels)
        self.counts[self.active] += len(batch)
        self.remember(batch)
        kept = self.on_trial and self.counts[self.active] >= self.recipe.trial_images
        self.on_trial &= not kept
        if kept or self.active != before:
            return {"event": "change", "component": self.active, "grew": kept}
        return None

    def choose_component(self, pixels: np.ndarray) -> None:
        """Activates the component that will learn those images."""
        summary, current = self.untested + summarise(pixels), self.summaries[self.active]
        is_too_few = size(summary) < min(_FEWEST_TO_TEST, self.recipe.batch_size)
        self.untested = summary if is_too_few else 0
        if is_too_few:
            return
        suits = surprise(current, summary) <= self.recipe.change_threshold
        older = None
        if self.on_trial or not suits:
            older = self.best_match(current + summary if suits else summary)
        if older is not None:
            (self.merge_trial_into if self.on_trial else self.switch_to)(older)
            self.summaries[older] += summary
        elif suits:
            current += summary
        elif self.on_trial:
            current.fill(0)
        elif self.may_grow:
            self.add_component(self.mixture.components[self.active])
            self.switch_to(len(self.counts) - 1)
            self.on_trial = True
        else:
            self.switch_to(int(self.losses(pixels).mean(axis=0).argmin()))

    def best_match(self, summary: np.ndarray) -> int | None:
        """The kept component that those images suit best, if they suit any."""
        kept = self.summaries[:-1] if self.on_trial else self.summaries
        surprises = [surprise(earlier, summary) for earlier in kept]
        matches = self.recipe.revisit and min(surprises) <= self.recipe.change_threshold
        return int(np.argmin(surprises)) if matches else None

    def add_component(self, parent: Component | None) -> Component:
        # The summary leaves out the batch that shows a change, since it may hold both kinds.
        self.summaries.append(summarise(self.short_term.pixels[:0]))
        self.counts.append(0)
        return self.mixture.grow(parent, CLASSIFIER, VAE if self.recipe.warm_start else ())

    def switch_to(self, number: int) -> None:
        if number != self.active:
            self.offer_to_reservoir(len(self.short_term))
            self.activate(number)

    def merge_trial_into(self, number: int) -> None:
        """Removes the component on trial, and gives its images to component `number`."""
        self.mixture.components.pop()
        self.summaries.pop()
        self.counts[number] += self.counts.pop()
        self.owners[self.owners == self.active] = number
        self.on_trial = False
        self.activate(number)
        self.trainee.count_arrivals(self.short_term.labels)

    def activate(self, number: int) -> None:
        self.active = number
        self.trainee.update_ema(self.mixture.components[number], 1, VAE)

    def offer_to_reservoir(self, count: int) -> None:
        """Takes the oldest `count` images out of the short-term memory, for the reservoir."""
        pool, self.short_term = self.long_term + self.short_term[:count], self.short_term[count:]
        offered = sum(self.counts) - len(self.short_term)
        rows = reservoir(len(pool), self.recipe.long_term_size, offered, self.rng("keep", offered))
        self.long_term = pool[rows]
        self.owners = np.append(self.owners, np.full(count, self.active))[rows]

    def lessons(self, batch: Examples) -> list[Lesson]:
        active_images = self.long_term[self.owners == self.active] + self.short_term
        lessons = [self.plan(active_images, self.trainee, parts=VAE)]
        memory, steps = self.memory, self.recipe.classifier_steps
        if self.network.has_classifier:
            # Each class comes equally often, although the latest fill the short-term memory.
            shares = 1 / np.bincount(memory.labels)[memory.labels]
            rows = self.rng("balance").choice(len(memory), len(memory), p=shares / shares.sum())
            lessons.append(self.plan(memory[rows], self.trainee, steps, CLASSIFIER))
        return lessons

    def end(self, batch: Examples) -> None:
        recipe = self.recipe
        batches = recipe.averaged_share * self.counts[self.active] / recipe.batch_size
        self.mixture.components[self.active].update_ema(self.trainee, 1 / max(1, batches))
        self.offer_to_reservoir(max(0, len(self.short_term) - recipe.short_term_size))
        self._routes = None

    def predict(self, images: Router) -> Tensor:
        """Uses the shared classifier, with an image's route as further evidence."""
        elbos = -images.losses()  # Keras's softmax would warn if there is one component.
        routes = ops.exp(elbos - ops.logsumexp(elbos, axis=1, keepdims=True))
        evidence = ops.log(ops.matmul(routes, self.route_probabilities().astype(np.float32)))
        logits = ops.cast(self.classify(images, self.mixture.components[0]), "float32")
        return logits + self.recipe.route_weight * evidence

    def route_probabilities(self) -> np.ndarray:
        """P(component | class), shaped in that order. It is computed once in each stage."""
        if self._routes is None or self._routes[0] != self.stage:
            memory = self.memory
            classes = np.eye(self.network.classes)[memory.labels]
            routes = scipy.special.softmax(-self.losses(memory.pixels), axis=1)
            # Each class starts with one image, shared out evenly, so that no probability is 0.
            counts = routes.T @ classes + 1 / len(self.counts)
            self._routes = self.stage, counts / (classes.sum(axis=0) + 1)
        return self._routes[1]


STREAM_METHODS["shift"] = ShiftMixture

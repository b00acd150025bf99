"""Pairs real images with a model's samples, for the whole run and for each task.

A task's samples are drawn with its labels, and by its component, where the model has those. If
that cannot tell it from another task, the samples that look most like it are picked from many.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from lifelong_vae.data.randomness import generator
from lifelong_vae.evaluation.distances import squared_distances
from lifelong_vae.evaluation.neighbours import as_rows
from lifelong_vae.evaluation.scenario import Scenario
from lifelong_vae.evaluation.schedule import ScoredTask
from lifelong_vae.models.generating import Sampler
from lifelong_vae.models.routing import spread

_SPARE_CANDIDATES = 2


class TaskSamples:
    def __init__(
        self,
        scenario: Scenario,
        sampler: Sampler,
        tasks: Sequence[ScoredTask],
        assignments: Sequence[int] | None = None,
    ) -> None:
        """`tasks` are those learned so far. On tasks, `assignments` gives each one's component."""
        self._scenario, self._sampler, self._tasks = scenario, sampler, tasks
        self._assignments = assignments
        self._candidates: dict[object, tuple[np.ndarray, np.ndarray]] = {}

    def rng(self, *purpose: str | int) -> np.random.Generator:
        return generator(self._sampler.mixture.seed, "sample scores", *purpose)

    def overall(self, limit: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """As many test images, training images and samples, with the sources' shares of the run."""
        sources = self._scenario.sources
        shares: np.ndarray = np.ones(len(sources))
        if self._assignments is None:
            shares = np.bincount(self._scenario.training_order()[0], minlength=len(sources))
        test, training = [], []
        for number, share in enumerate(shares / shares.sum()):
            rows, train = self._test_rows(number), sources[number].train.pixels
            if count := min(round(limit * share), len(rows), len(train)):
                test.append(sources[number].test.pixels[rows[spread(len(rows), count)]])
                training.append(train[spread(len(train), count)])
        samples = self._sampler.draw(sum(map(len, test)), self.rng("overall"))
        return np.concatenate(test), np.concatenate(training), samples

    def _test_rows(self, source: int) -> np.ndarray:
        scenario = self._scenario
        return spread(len(scenario.sources[source].test.pixels), scenario.settings.sample_images)

    def real(self, number: int) -> np.ndarray:
        """The task's part of its source's `--sample_images` test images."""
        task = self._tasks[number]
        rows = np.intersect1d(task.rows, self._test_rows(task.source))
        return self._scenario.sources[task.source].test.pixels[rows]

    def drawn(self, number: int) -> np.ndarray:
        """As many samples of the task as `real` has images."""
        count, (component, classes) = len(self.real(number)), self._conditions[number]
        alike = [
            other
            for other, (other_component, other_classes) in enumerate(self._conditions)
            if other_component == component and len(self.real(other))
            if classes is None or other_classes is None or np.isin(other_classes, classes).any()
        ]
        if alike == [number]:
            return self._draw(count, number)
        key = (tuple(alike), None if classes is None else number)
        if key not in self._candidates:
            references = [as_rows(self._training_images(other)) for other in alike]
            total = _SPARE_CANDIDATES * sum(len(self.real(other)) for other in alike)
            rows = as_rows(candidates := self._draw(total, number))
            by_task = [squared_distances(rows, images).min(axis=1) for images in references]
            self._candidates[key] = candidates, np.column_stack(by_task)
        candidates, distances = self._candidates[key]
        # The first samples that are nearest to this task's images, and then the nearest misses.
        margins = distances[:, alike.index(number)] - distances.min(axis=1)
        return candidates[np.argsort(margins, kind="stable")[:count]]

    def _draw(self, count: int, number: int) -> np.ndarray:
        (component, classes), rng = self._conditions[number], self.rng("task", number)
        labels = None if classes is None else rng.choice(classes, count)
        return self._sampler.draw(count, rng, labels, component)

    def _training_rows(self, number: int) -> np.ndarray:
        task = self._tasks[number]
        source = self._scenario.sources[task.source]
        if len(task.rows) == len(source.test.pixels) or source.train.labels is None:
            return np.arange(len(source.train.pixels))
        return np.flatnonzero(
            np.isin(source.train.labels, np.asarray(source.test.labels)[task.rows])
        )

    def _training_images(self, number: int) -> np.ndarray:
        rows = self._training_rows(number)
        pixels = self._scenario.sources[self._tasks[number].source].train.pixels
        return pixels[rows[spread(len(rows), 256)]]

    @cached_property
    def _conditions(self) -> list[tuple[int | None, np.ndarray | None]]:
        """Each task's component, and the labels of its training images, or None for either."""
        conditions = []
        can_draw, labels = self._sampler.class_counts().any(axis=0), self._scenario.train_labels
        for number, task in enumerate(self._tasks):
            component = None if self._assignments is None else self._assignments[number]
            classes = labels[task.source][self._training_rows(number)] if labels else np.zeros(0)
            classes = classes[np.isin(classes, np.flatnonzero(can_draw))]
            conditions.append((component, classes if len(classes) else None))
        return conditions

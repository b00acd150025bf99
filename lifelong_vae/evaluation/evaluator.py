"""What is measured on tasks and on streams alike: each source's scores, forgetting and transfer.

An evaluator uses separate random numbers, so it never changes what the learner learns.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from lifelong_vae.engine.learner import Learner, Moment
from lifelong_vae.engine.records import Record, events
from lifelong_vae.evaluation import continual, feature_scores, neighbours
from lifelong_vae.evaluation.metrics import METRICS_BY_OBJECTIVE, means
from lifelong_vae.evaluation.scenario import Scenario
from lifelong_vae.evaluation.schedule import ScoredTask
from lifelong_vae.evaluation.score_cache import ScoreCache, Scores
from lifelong_vae.evaluation.scored_images import ScoredImages, likeliest
from lifelong_vae.evaluation.task_samples import TaskSamples
from lifelong_vae.models.mixture import Mixture

_IMAGES_FOR_COPYING = 256


class Evaluator(ABC):
    def __init__(
        self, scenario: Scenario, learner: Learner, auxiliaries: Mapping[str, Learner] | None = None
    ) -> None:
        self.scenario, self.learner, self.auxiliaries = scenario, learner, auxiliaries or {}
        self.settings, self.schedule = scenario.settings, scenario.schedule
        self.method: Any = learner.method
        self.mixture = learner.mixture
        self.metric = METRICS_BY_OBJECTIVE[self.settings.objective](self.method, scenario)
        self.cache = ScoreCache(self.mixture)
        self.final_scores: list[Scores] = []
        """Each source's scores, once `metrics` has run."""

    @abstractmethod
    def observe(self, moment: Moment) -> list[Record]:
        """The records for the log at that moment of training."""

    def next_look(self, stages: int) -> float:
        """After how many stages it next evaluates, when `stages` have been learned so far."""
        return stages + 1

    @abstractmethod
    def task_score(self, task: ScoredTask) -> float:
        """An entry of the forgetting matrix."""

    def images(self, pixels: np.ndarray, name: str | int, limit: int | None = None) -> ScoredImages:
        """The `name` seeds the noise with which the images are scored."""
        return ScoredImages(self.mixture, self.method.inference, pixels, name, limit)

    def test_images(
        self,
        source: int,
        rows: np.ndarray | slice = slice(None),
        name: str | None = None,
        limit: int | None = None,
        cached: bool = False,
    ) -> ScoredImages:
        """Call `cache.refresh()` before asking for `cached` images."""
        pixels = self.scenario.sources[source].test.pixels[rows]
        is_pair = self.settings.objective == "translation"
        images = self.images(pixels[..., 3:] if is_pair else pixels, name or source, limit)
        images.source = source
        if is_pair:
            images.targets = pixels[..., :3]
        elif self.scenario.test_labels:
            images.targets = self.scenario.test_labels[source][rows]
        if cached:
            images.use_cache(self.cache)
        return images

    def routes(self, source: int, images: ScoredImages) -> tuple[np.ndarray, int]:
        """The component for each of a source's images, and the best one for the whole set."""
        return images.routes()

    def source_scores(self, source: int) -> Scores:
        return self.metric.of_mixture(self.test_images(source))

    def task_samples(self, tasks: int) -> TaskSamples:
        """The model's samples as it is now, once it has learned so many tasks."""
        assignments = getattr(self, "assignments", None)
        learned = self.schedule.tasks[:tasks]
        return TaskSamples(self.scenario, self.method.sampler, learned, assignments)

    def task_end(self, number: int) -> Record:
        """A row of the forgetting matrix, and for forward transfer the next task's accuracy."""
        tasks = self.schedule.tasks
        scores = list(map(self.task_score, tasks[: number + 1]))
        record: Record = {"event": "task_end", self.metric.name: scores}
        is_before_next = number + 1 < len(tasks) and tasks[number].end < tasks[number + 1].end
        if self._measures_transfer and is_before_next:
            record["ahead"] = self.task_score(tasks[number + 1])
        if self.scenario.extractor and number + 1 < len(tasks):
            record |= feature_scores.when_learned(self, self.scenario.extractor, number)
        return record

    @property
    def _measures_transfer(self) -> bool:
        is_told_the_task = getattr(self.method, "task_known_at_test", False)
        has_classifier = self.mixture.network.has_classifier
        return has_classifier and self.schedule.is_abrupt and not is_told_the_task

    def metrics(self) -> dict[str, Any]:
        """The scores of `metrics.json`. A subclass adds those of its kind of scenario."""
        self.cache.refresh()
        numbers = range(len(self.scenario.sources))
        self.final_scores = list(map(self.source_scores, numbers))
        sizes = [len(source.test.pixels) for source in self.scenario.sources]
        trivial = self._overall(list(map(self.metric.trivial_score, numbers)), sizes)
        metrics = {
            **self.summary(self.final_scores),
            **self._forgetting_and_transfer(),
            "trivial": {"name": self.metric.trivial_guess, self.metric.name: trivial},
        }
        if self.scenario.can_sample and self.mixture.components[0].fitted_prior:
            test, _, samples = self.task_samples(0).overall(_IMAGES_FOR_COPYING)
            metrics["nearest_training_image"] = neighbours.copying(
                samples, test, self.scenario.sources
            )
        if self.scenario.extractor:
            feature_scores.add_feature_scores(metrics, self, self.scenario.extractor)
        return metrics

    def summary(self, scores: Sequence[Scores], names: Sequence[str] = ()) -> dict[str, Any]:
        """A row for each source, or for each of the `names`, and the overall means."""
        names = names or [source.name for source in self.scenario.sources]
        sizes = [len(task_scores[self.metric.name]) for task_scores in scores]
        rows = list(map(means, scores))
        return {
            "tasks": [
                {"name": name, "images": size, **row}
                for name, size, row in zip(names, sizes, rows, strict=True)
            ],
            "overall": {key: self._overall([row[key] for row in rows], sizes) for key in rows[0]},
        }

    def _overall(self, values: Sequence[float], sizes: Sequence[int]) -> float:
        """Every task counts equally, but on a stream every test image does."""
        return float(np.average(values, weights=None if self.learner.is_on_tasks else sizes))

    def _forgetting_and_transfer(self) -> dict[str, Any]:
        """These measures need a model to have been scored at the end of every task."""
        records, tasks = events(self.learner.progress.history, "task_end"), self.schedule.tasks
        if not self.schedule.has_ends or len(records) < len(tasks) - 1:
            return {}
        matrix = [record[self.metric.name] for record in records]
        if len(matrix) < len(tasks):  # A stream's last row comes with the final scores.
            matrix.append(list(map(self.task_score, tasks)))
        ahead = [record.get("ahead") for record in records[: len(tasks) - 1]]
        forward = {} if None in ahead else self._forward_transfer(ahead)
        return continual.summaries(matrix, self.metric.name) | forward

    def _forward_transfer(self, ahead: Sequence[Any]) -> dict[str, float]:
        """Against the first classifier's initial weights, on the tasks that bring no new class."""
        network, tasks = self.mixture.network, self.schedule.tasks
        before, untrained, classifier = [], [], None
        for previous, task, accuracy in zip(tasks, tasks[1:], ahead, strict=False):
            labels = self.scenario.test_labels[task.source][task.rows]
            if np.isin(labels, self.scenario.labels_seen(previous.end)).all():
                classifier = classifier or Mixture(network, self.mixture.seed).grow()
                logits = self.test_images(task.source, task.rows).logits(classifier)
                predictions = likeliest(logits[:, : network.classes])
                untrained.append(100 * float(np.mean(predictions == labels)))
                before.append(accuracy)
        return {"forward_transfer": continual.forward_transfer(before, untrained)} if before else {}

"""What only a run on a stream has: curves along it, anytime accuracy, and its memory's size."""

from functools import cached_property
from typing import Any

import numpy as np

from lifelong_vae.engine.learner import Moment
from lifelong_vae.engine.records import Record, events
from lifelong_vae.evaluation import continual
from lifelong_vae.evaluation.evaluator import Evaluator
from lifelong_vae.evaluation.metrics import means
from lifelong_vae.evaluation.schedule import ScoredTask
from lifelong_vae.evaluation.scored_images import ScoredImages
from lifelong_vae.models.routing import spread


class StreamEvaluator(Evaluator):
    @cached_property
    def stream(self) -> Any:
        return self.scenario.stages

    @property
    def _logs_each_batch(self) -> bool:
        """For `--transfer`, a run and its reference log each batch's ELBO."""
        return self.settings.transfer or self.scenario.is_auxiliary

    def next_look(self, stages: int) -> float:
        every = 1 if self._logs_each_batch else self.settings.evaluate_every
        looks = [*self.schedule.points, *self.schedule.ends, stages + every - stages % every]
        return min(look for look in looks if look > stages)

    def observe(self, moment: Moment) -> list[Record]:
        arrived, has_model = self.method.stage_in_run + 1, bool(self.mixture.components)
        records: list[Record] = []
        event = {Moment.BEFORE_STAGE: "before_batch", Moment.AFTER_LESSONS: "after_batch"}
        if moment in event and has_model and self._logs_each_batch:
            records.append({"event": event[moment], "elbo": self._batch_elbo(arrived - 1)})
        is_due = arrived % self.settings.evaluate_every == 0 or arrived == len(self.stream)
        if moment is Moment.AFTER_LESSONS and has_model and is_due:
            images = self.stream.images_by(arrived)
            records.append({"event": "curve", "images": images, **self.curve()})
        if moment is Moment.AFTER_END and arrived in (*self.schedule.points, *self.schedule.ends):
            if self.scenario.test_labels:
                self.cache.refresh()
            ended = [task for task, end in enumerate(self.schedule.ends[:-1]) if end == arrived]
            records += [self.task_end(task) for task in ended if has_model]
            if arrived in self.schedule.points and self.scenario.test_labels:
                records += self._anytime_point(arrived)
        return records

    @cached_property
    def _curve_sets(self) -> tuple[ScoredImages, ScoredImages]:
        """A few test images of all the sources, and a few images of the whole stream."""
        limit, scenario = self.settings.curve_images, self.scenario
        pixels = np.concatenate([source.test.pixels for source in scenario.sources])
        test = self.images(pixels, "test", limit)
        if scenario.test_labels:
            test.targets = np.concatenate(scenario.test_labels)
        training = self.stream.take(spread(self.stream.images, limit))
        return test, self.images(training.pixels, "training")

    def curve(self) -> dict[str, float]:
        test, training = self._curve_sets
        curve = means(self.metric.of_mixture(test, is_final=False))
        if self.mixture.network.has_vae:
            curve["elbo_on_stream"] = training.elbo()
            if len(memory := self.method.memory):
                remembered = self.images(memory.pixels, "memory", self.settings.curve_images)
                curve["elbo_on_memory"] = remembered.elbo()
        return curve

    def task_score(self, task: ScoredTask) -> float:
        """Accuracy uses all the task's test images. Any other score uses `--curve_images`."""
        if self.scenario.test_labels and self.final_scores:
            return float(self.final_scores[task.source]["accuracy"][task.rows].mean())
        limit = None if self.scenario.test_labels else self.settings.curve_images
        return self._score_of_rows(task, task.rows[spread(len(task.rows), limit)])

    def _score_of_rows(self, task: ScoredTask, rows: np.ndarray) -> float:
        if not (len(rows) and self.mixture.components):
            return 0.0
        # Routing asks every component about the same images again, and most of them are frozen.
        cached = bool(self.scenario.test_labels)
        images = self.test_images(task.source, rows, task.name, cached=cached)
        return float(self.metric.of_mixture(images, is_final=False)[self.metric.name].mean())

    def _anytime_point(self, arrived: int) -> list[Record]:
        """The accuracy on the classes seen so far, if any of them has test images."""
        seen, accuracies, weights = self.stream.classes_by(arrived), [], []
        for task in self.schedule.tasks:
            rows = task.rows[np.isin(self.scenario.test_labels[task.source][task.rows], seen)]
            sample = rows[spread(len(rows), self.settings.curve_images)]
            accuracies.append(self._score_of_rows(task, sample))
            weights.append(len(rows))
        if not any(weights):
            return []
        point = {
            "images": self.stream.images_by(arrived),
            "accuracy": float(np.average(accuracies, weights=weights)),
            "earlier_tasks": accuracies[: sum(end < arrived for end in self.schedule.ends)],
        }
        return [{"event": "anytime", **point}]

    def metrics(self) -> dict[str, Any]:
        metrics = super().metrics()
        metrics["memory"] = {"long_term": len(self.method.long_term), "peak": self.method.peak}
        has_classifiers = self.metric.scores_components and not self.method.shares_classifier
        if self.scenario.test_labels and has_classifiers and self.schedule.tasks:
            metrics["per_task_routing"] = self._per_task_routing()
        if self.auxiliaries:
            metrics["transfer"] = self.transfer(self.auxiliaries["reference"].progress.history)
        if "forgetting" in metrics:
            metrics["stream_tasks"] = [task.name for task in self.schedule.tasks]
        points = events(self.learner.progress.history, "anytime")
        if points and len(points) >= self._points_expected():
            metrics["anytime_accuracy"] = float(np.mean([point["accuracy"] for point in points]))
        if matrix := metrics.get("forgetting", {}).get("accuracy"):
            later = [point["earlier_tasks"] for point in points]
            metrics["worst_case_accuracy"] = continual.worst_case_accuracy(matrix, later)
        return metrics

    def _points_expected(self) -> int:
        """The anytime accuracy needs all its points. A mean over fewer would not be comparable."""
        tested = np.concatenate(self.scenario.test_labels)
        seen = map(self.stream.classes_by, self.schedule.points)
        return sum(bool(np.isin(classes, tested).any()) for classes in seen)

    def _per_task_routing(self) -> dict[str, Any]:
        """Sends all of a task's test images to the component with the best likelihood."""
        scores = []
        for number, task in enumerate(self.schedule.tasks):
            images = self.test_images(task.source, task.rows, f"task {number}")
            _, best = images.routes(self.settings.test_draws)
            scores.append(self.metric.of_component(images, self.mixture.components[best]))
        return self.summary(scores, [task.name for task in self.schedule.tasks])

    def _batch_elbo(self, number: int) -> float:
        return self.images(self.stream[number].pixels, f"batch {number}").elbo()

    def transfer(self, reference: list[Record]) -> dict[str, float]:
        """§E, Eq. 43–45, against the history of a VAE that remembered everything."""
        final = {number: self._batch_elbo(number) for number in range(len(self.stream))}
        ideal = batch_elbos(reference, "after_batch")
        before = batch_elbos(self.learner.progress.history, "before_batch")
        earlier = {number: elbo for number, elbo in final.items() if number < len(final) - 1}
        transfer = {"elbo_average": float(np.mean(list(final.values())))}
        for name, elbos in (("backward", earlier), ("forward", before)):
            if elbos:
                transfer[name] = float(np.mean(list(gaps(elbos, ideal).values())))
        return transfer


def batch_elbos(history: list[Record], event: str) -> dict[int, float]:
    return {record["stage"]: record["elbo"] for record in events(history, event)}


def gaps(elbos: dict[int, float], ideal: dict[int, float]) -> dict[int, float]:
    """Eq. 61–62: how far each batch's ELBO is from the reference's."""
    return {number: abs(elbo - ideal[number]) for number, elbo in elbos.items()}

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
from lifelong_vae.evaluation.task_groups import MOST_GROUPS, groups_of, split_like
from lifelong_vae.methods.streams.stream_method import StreamMethod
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
            vars(self).pop("_accuracies", None)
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
        if not self.mixture.components:
            return 0.0
        if self.scenario.test_labels:
            return float(self._accuracies_of(task, task.rows).mean())
        rows = task.rows[spread(len(task.rows), self.settings.curve_images)]
        images = self.test_images(task.source, rows, task.name)
        return float(self.metric.of_mixture(images, is_final=False)[self.metric.name].mean())

    @cached_property
    def _accuracies(self) -> list[np.ndarray]:
        """Each test image's accuracy at this point of the stream, or NaN until it is needed."""
        return [np.full(len(labels), np.nan) for labels in self.scenario.test_labels]

    def _accuracies_of(self, task: ScoredTask, rows: np.ndarray) -> np.ndarray:
        """For those rows of the task's source. The task's name seeds any noise."""
        known = self._accuracies[task.source]
        if (new := rows[np.isnan(known[rows])]).size and self.mixture.components:
            # Routing asks every component about the same images again, and most of them are frozen.
            images = self.test_images(task.source, new, task.name, cached=True)
            known[new] = self.metric.of_mixture(images, is_final=False)["accuracy"]
        return np.nan_to_num(known[rows])

    def _anytime_point(self, arrived: int) -> list[Record]:
        """The accuracy on the classes seen so far, if any of them has test images."""
        tasks, seen = self.schedule.tasks, self.stream.classes_by(arrived)
        is_seen = [np.isin(labels, seen) for labels in self.scenario.test_labels]
        limit = self.settings.curve_images
        limit = min(limit, max(1, MOST_GROUPS * limit // max(1, len(tasks))))
        accuracies, weights = list[float](), list[int]()
        for group in ([tasks[number] for number in numbers] for numbers in groups_of(tasks)):
            rows = [task.rows[is_seen[task.source][task.rows]] for task in group]
            samples = [of_task[spread(len(of_task), limit)] for of_task in rows]
            scores = split_like(self._accuracies_of(group[0], np.concatenate(samples)), samples)
            accuracies += [float(part.mean()) if part.size else 0.0 for part in scores]
            weights += map(len, rows)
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
        tasks, components = self.schedule.tasks, self.mixture.components
        if len(components) == 1 and not self.method.overrides("predict", StreamMethod):
            by_source = [scores["accuracy"] for scores in self.final_scores]
            accuracies = [by_source[task.source][task.rows] for task in tasks]
        else:
            accuracies = [part for group in groups_of(tasks) for part in self._routed_whole(group)]
        return self.summary(
            [{"accuracy": part} for part in accuracies], [task.name for task in tasks]
        )

    def _routed_whole(self, numbers: list[int]) -> list[np.ndarray]:
        rows = [self.schedule.tasks[number].rows for number in numbers]
        source = self.schedule.tasks[numbers[0]].source
        images = self.test_images(source, np.concatenate(rows), f"task {numbers[0]}")
        routes = np.zeros(len(images.pixels), int)
        if len(self.mixture.components) > 1:
            by_task = split_like(images.log_likelihoods(self.settings.test_draws), rows)
            routes = np.repeat(
                [part.mean(axis=0).argmax() for part in by_task], list(map(len, rows))
            )
        return split_like(images.routed(routes, self.metric.of_component)["accuracy"], rows)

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

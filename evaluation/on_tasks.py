"""Scores a task-by-task method's reconstructions, as it trains and at the end."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from data.tasks import Task
from evaluation.evaluator import Evaluator, Scores, means
from evaluation.observer import Observer, events
from methods.method import Record
from methods.tasks.task_method import TaskMethod


class TaskScorer(Observer):
    def __init__(
        self, method: TaskMethod, tasks: Sequence[Task], curve_images: int, evaluate_every: int
    ) -> None:
        self.method = method
        self.tasks = tasks
        self._curve_images = curve_images
        self._evaluate_every = evaluate_every

    def evaluator(self, task: int, images: int | None = None) -> Evaluator:
        """For all of a task's test images, or for so many spread evenly through them."""
        pixels = self.tasks[task].test.pixels
        return Evaluator(self.method.mixture, self.method.inference, pixels, task, images)

    def routes(self, task: int, evaluator: Evaluator) -> tuple[np.ndarray, int]:
        if not self.method.task_known_at_test:
            return evaluator.routes()
        assigned = self.method.assignments[task]
        return np.full(len(evaluator.pixels), assigned), assigned

    def after_epoch(self, epoch: int) -> list[Record]:
        """Fig. 2: the negative ELBO of every task so far, under the component that learned it."""
        if epoch % self._evaluate_every:
            return []
        mixture = self.method.mixture
        student = (
            {"student": mixture.companions["student"]} if "student" in mixture.companions else {}
        )
        curves: dict[str, list[float]] = {}
        for task, assigned in enumerate(self.method.assignments):
            models = {"teacher": mixture.components[assigned], **student}
            losses = self.evaluator(task, self._curve_images).losses(list(models.values()))
            for name, loss in zip(models, losses.mean(axis=0).tolist(), strict=True):
                curves.setdefault(name, []).append(loss)
        return [{"event": "test_loss", "epoch": epoch, **curves}]

    def after_lessons(self) -> list[Record]:
        errors = []
        for task in range(len(self.method.assignments)):
            evaluator = self.evaluator(task)
            scores = evaluator.routed(
                self.routes(task, evaluator)[0], evaluator.reconstruction_scores
            )
            errors.append(float(scores["mse"].mean()))
        return [{"event": "task_end", "mse": errors}]

    def metrics(self, history: list[Record]) -> dict[str, Any]:
        mixture = self.method.mixture
        per_image, per_task, student, routing = [], [], [], []
        for task in range(len(self.tasks)):
            evaluator = self.evaluator(task)
            routes, whole = self.routes(task, evaluator)
            per_image.append(evaluator.routed(routes, evaluator.reconstruction_scores))
            unanimous = (routes == whole).all()
            together = mixture.components[whole]
            per_task.append(
                per_image[-1] if unanimous else evaluator.reconstruction_scores(together)
            )
            if "student" in mixture.companions:
                student.append(evaluator.reconstruction_scores(mixture.companions["student"]))
            routing.append(np.bincount(routes, minlength=len(mixture.components)).tolist())
        return {
            "assignments": self.method.assignments,
            **self._summary(per_image),
            "per_task_routing": self._summary(per_task),
            **({"student": self._summary(student)} if student else {}),
            "routing": routing,
            "forgetting": {"mse": [record["mse"] for record in events(history, "task_end")]},
        }

    def _summary(self, scores: list[Scores]) -> dict[str, Any]:
        averages = [means(each) for each in scores]
        rows = [
            {"name": task.name, "images": len(each["mse"]), **average}
            for task, each, average in zip(self.tasks, scores, averages, strict=True)
        ]
        overall = {name: float(np.mean([row[name] for row in averages])) for name in averages[0]}
        return {"tasks": rows, "overall": overall}

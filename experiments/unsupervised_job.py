"""Task-by-task learning without labels: LIMix and its baselines."""

from collections.abc import Mapping

import numpy as np

from evaluation import pictures, plots
from evaluation.figures import COLUMNS
from evaluation.observer import events
from evaluation.on_tasks import TaskScorer
from experiments.job import Evaluation, Job
from experiments.unsupervised_settings import SUBSETS, UnsupervisedSettings
from methods.method import Record
from methods.tasks.registry import METHODS
from methods.tasks.task_method import TaskMethod
from models.networks import Network, limix_network


class UnsupervisedJob(Job):
    settings: UnsupervisedSettings
    settings_type = UnsupervisedSettings
    methods = METHODS
    unit = "task"

    @property
    def network(self) -> Network:
        settings = self.settings
        return limix_network(
            settings.image_size, settings.width, settings.batch_norm, settings.method
        )

    @property
    def subsets(self) -> Mapping[str, tuple[int, int]]:
        return SUBSETS.get(self.settings.tasks, {})

    def arrange(self) -> list[np.ndarray]:
        return [task.train.pixels for task in self.tasks]

    def observer(self, method: TaskMethod) -> TaskScorer:
        settings = self.settings
        return TaskScorer(method, self.tasks, settings.curve_images, settings.evaluate_every)

    def evaluate(
        self, method: TaskMethod, history: list[Record], reference: list[Record]
    ) -> Evaluation:
        settings, scorer, names = self.settings, self.observer(method), self.settings.sources
        shown = []
        for task, name in enumerate(names):
            evaluator = scorer.evaluator(task, COLUMNS)
            shown.append((name, evaluator, scorer.routes(task, evaluator)[0]))
        figures = {
            "reconstructions": pictures.reconstructions(shown),
            "samples": pictures.samples(method.mixture, method.inference, settings.sampling),
            "interpolations": pictures.interpolations(shown),
        }
        if events(history, "test_loss"):
            figures["learning_curves"] = plots.learning_curves(history, names, settings.epochs)
        if events(history, "gate"):
            figures["gate"] = plots.gate(history, names, settings.threshold)
        return scorer.metrics(history), figures

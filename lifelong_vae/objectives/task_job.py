"""What the task-by-task jobs have in common."""

from abc import abstractmethod
from typing import Any

from matplotlib.figure import Figure

from lifelong_vae.config.task_settings import TaskSettings
from lifelong_vae.evaluation import trivial
from lifelong_vae.evaluation.on_tasks import Schedule, TaskScorer
from lifelong_vae.methods.method import Method
from lifelong_vae.methods.tasks.limix import Limix
from lifelong_vae.methods.tasks.task_method import TaskMethod
from lifelong_vae.models.mixture import Mixture
from lifelong_vae.objectives.job import Evaluation, Job
from lifelong_vae.reports import pictures, plots
from lifelong_vae.reports.figures import COLUMNS
from lifelong_vae.training.observer import Record, events


class TaskJob(Job):
    settings: TaskSettings
    unit = "task"
    curve_label: str

    @property
    def schedule(self) -> Schedule:
        return Schedule(self.settings.evaluate_every, self.settings.curve_images)

    def method(self, mixture: Mixture | None = None) -> Method:
        method = super().method(mixture)
        if isinstance(method, TaskMethod):
            method.largest_task = max(self.sizes, default=0)
        return method

    @abstractmethod
    def observer(self, method: TaskMethod) -> TaskScorer: ...

    @abstractmethod
    def figures(self, scorer: TaskScorer) -> dict[str, Figure]:
        """Those that the objective adds, once the scorer has given its metrics."""

    def trivial(self) -> dict[str, Any]:
        return trivial.on_average([trivial.mean_image(task, self.network) for task in self.tasks])

    def shown(self, scorer: TaskScorer) -> pictures.Shown:
        shown = []
        for task, name in enumerate(self.settings.sources):
            evaluator = scorer.evaluator(task, COLUMNS)
            shown.append((name, evaluator, scorer.routes(task, evaluator)[0]))
        return shown

    def evaluate(self, method: TaskMethod, history: list[Record]) -> Evaluation:
        settings, scorer, names = self.settings, self.observer(method), self.settings.sources
        metrics, figures = scorer.metrics(history), self.figures(scorer)
        if points := events(history, scorer.curve_event):
            curves = plots.learning_curves(points, names, settings.epochs, self.curve_label)
            figures["learning_curves"] = curves
        if isinstance(method, Limix) and events(history, "gate"):
            recipe = method.recipe
            ours = {"ratio": recipe.max_ratio, "shift": recipe.change_threshold}
            limit = ours.get(recipe.gate, recipe.threshold)
            figures["gate"] = plots.gate(history, names, limit, recipe.gate)
        return metrics, figures

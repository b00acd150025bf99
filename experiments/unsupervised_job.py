"""Task-by-task learning without labels: LIMix and its baselines."""

from matplotlib.figure import Figure

from data.examples import Examples
from evaluation import pictures
from evaluation.on_tasks import TaskScorer
from experiments.task_job import TaskJob
from methods.tasks.registry import METHODS
from methods.tasks.task_method import TaskMethod
from models.networks import Network, limix_network


class UnsupervisedJob(TaskJob):
    methods = METHODS
    curve_label = "negative ELBO on test images"

    @property
    def network(self) -> Network:
        settings = self.settings
        return limix_network(
            settings.image_size, settings.width, settings.batch_norm, settings.method
        )

    def arrange(self) -> list[Examples]:
        return [Examples(task.train.pixels) for task in self.tasks]

    def observer(self, method: TaskMethod) -> TaskScorer:
        return TaskScorer(method, self.tasks, self.schedule)

    def figures(self, scorer: TaskScorer) -> dict[str, Figure]:
        method, shown = scorer.method, self.shown(scorer)
        return {
            "reconstructions": pictures.reconstructions(shown),
            "samples": pictures.samples(method.mixture, method.inference, self.settings.sampling),
            "interpolations": pictures.interpolations(shown),
        }

"""The baselines that train on the current task alone."""

from lifelong_vae.data.examples import Examples
from lifelong_vae.methods.registries import TASK_METHODS
from lifelong_vae.methods.tasks.task_method import TaskMethod
from lifelong_vae.models.network import TRUNKS, Variant


class Finetune(TaskMethod):
    """One model that learns each task in turn: the lower bound, which shows forgetting."""

    class Config(TaskMethod.Config):
        objectives = (*TaskMethod.Config.objectives, "translation")
        takes_labels = True
        unused = ("max_components",)


class BatchEnsemble(TaskMethod):
    """The authors' BE: the first task's trunks, frozen, and new heads for every task."""

    class Config(TaskMethod.Config):
        variant = Variant(deep_trunk=True)
        takes_labels = True
        unused = ("max_components",)

        @property
        def advantages(self) -> list[str]:
            return [*super().advantages, "given each test image's task"]

    task_known_at_test = True

    def assign(self, task: Examples) -> None:
        self.mixture.grow(self.active if self.assignments else None, shared=TRUNKS)
        self.assignments.append(len(self.assignments))


TASK_METHODS.update(finetune=Finetune, be=BatchEnsemble)

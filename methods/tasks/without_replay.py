"""The baselines that train on the current task alone."""

from data.examples import Examples
from methods.tasks.task_method import TaskMethod
from models.networks import HEADS, PARTS, TRUNKS


class Finetune(TaskMethod):
    """One model that learns each task in turn: the floor that shows what forgetting costs."""

    def assign(self, task: Examples) -> None:
        if not self.mixture.components:
            self.mixture.grow()
        self.assignments.append(0)


class BatchEnsemble(TaskMethod):
    """The authors' BE: the first task's trunks, frozen, and new heads for every task."""

    task_known_at_test = True

    @property
    def learning(self) -> tuple[str, ...]:
        return PARTS if len(self.assignments) == 1 else HEADS

    def assign(self, task: Examples) -> None:
        self.mixture.grow(self.active if self.assignments else None, shared=TRUNKS)
        self.assignments.append(len(self.assignments))

"""The settings of the task-by-task methods. The defaults are the authors' for `msfir`."""

from dataclasses import dataclass

from methods.recipe import Recipe, setting


@dataclass(frozen=True, kw_only=True)
class TaskRecipe(Recipe):
    epochs: int = setting(20, "Passes over each task.", at_least=1)
    gate: str = setting(
        "threshold",
        "LIMix: the rule of the authors' scripts, or the paper's Dirichlet process.",
        choices=("threshold", "dirichlet"),
    )
    threshold: float = setting(
        200.0, "LIMix: V, the distance beyond which a task gets a new component.", at_least=0
    )
    concentration: float = setting(0.0, "LIMix: the Dirichlet gate's a.", at_least=0)
    copy_heads: bool = setting(
        False, "LIMix: start a new component from the nearest one, not from random weights."
    )
    share_trunks: bool = setting(True, "LIMix: share the trunks, frozen after the first task.")

    @property
    def has_student(self) -> bool:
        return False

"""The settings of the task-by-task methods. The defaults are the authors' for `msfir`."""

from dataclasses import dataclass

from methods.recipe import Recipe, setting


@dataclass(frozen=True, kw_only=True)
class TaskRecipe(Recipe):
    epochs: int = setting(20, "Passes over each task.", at_least=1)
    gate: str = setting(
        "threshold",
        "LIMix: the rule of the authors' scripts, the paper's Dirichlet process, or our ratio of "
        "losses. A list of sources takes ratio, unless --threshold is given.",
        choices=("threshold", "dirichlet", "ratio"),
    )
    threshold: float = setting(
        200.0, "LIMix: V, the distance beyond which a task gets a new component.", at_least=0
    )
    max_ratio: float = setting(
        1.6, "LIMix: the ratio gate adds a component if every ratio exceeds this.", above=0
    )
    concentration: float = setting(0.0, "LIMix: the Dirichlet gate's a.", at_least=0)
    copy_heads: bool = setting(
        False, "LIMix: start a new component from the nearest one, not from random weights."
    )
    share_trunks: bool = setting(
        True, "LIMix: share the trunks, frozen after the first task.", of="model"
    )

    @property
    def has_student(self) -> bool:
        return False

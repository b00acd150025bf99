"""The settings of the task-by-task methods. The defaults are the authors' for `msfir`."""

from dataclasses import dataclass

from methods.recipe import Recipe, setting


@dataclass(frozen=True, kw_only=True)
class TaskRecipe(Recipe):
    epochs: int = setting(20, "Passes over each task.", at_least=1)
    sampling: str = setting(
        "uniform",
        "Where z comes from for the gate, replay and the student: the Uniform(-1, 1) of the "
        "authors' scripts, or the Gaussian prior.",
        choices=("uniform", "gaussian"),
    )
    gate: str = setting(
        "threshold",
        "LIMix: the rule of the authors' scripts, or the paper's Dirichlet process.",
        choices=("threshold", "dirichlet"),
    )
    threshold: float = setting(
        200.0, "LIMix: V, the distance beyond which a task gets a new component.", at_least=0
    )
    concentration: float = setting(0.0, "LIMix: the Dirichlet gate's a.", at_least=0)
    gate_images: int = setting(960, "LIMix: images that the gate looks at.", at_least=2)
    max_components: int | None = setting(
        None, "LIMix: at this many components, always reuse the nearest.", at_least=1
    )
    copy_heads: bool = setting(
        False, "LIMix: start a new component from the nearest one, not from random weights."
    )
    share_trunks: bool = setting(True, "LIMix: share the trunks, frozen after the first task.")
    student: bool = setting(True, "LIMix: train the student beside the teacher.")

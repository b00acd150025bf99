"""The settings that the task-by-task methods share."""

from typing import ClassVar

from lifelong_vae.methods.flags import setting
from lifelong_vae.methods.recipe import Recipe, Sampling


class TaskRecipe(Sampling, Recipe):
    objectives: ClassVar[tuple[str, ...]] = ("reconstruction", "classification")
    generator: ClassVar[str] = "scripts"
    """What goes beside a classifier: the VAE of LIMix's `scripts`, whose loss reaches the
    classifier; a `vae` whose loss does not; or a `gan`."""
    replays_snapshot: ClassVar[bool] = False
    """`--analysis` measures that replay."""

    epochs: int = setting(20, "Passes over each task.", at_least=1)
    cosine_decay: bool = setting(False, "Within each task, the rate falls to 0 along a cosine.")

    def steps_on(self, images: int) -> int:
        """For a task of so many images."""
        return self.epochs * max(1, images // self.batch_size, self.min_updates // self.epochs)

    @property
    def has_heads(self) -> bool:
        return getattr(self, "multi_head", False)

    @property
    def advantages(self) -> list[str]:
        return [*super().advantages, *["given the task for per_task_routing"] * self.has_heads]

    @property
    def draws_every_class(self) -> bool:
        return False

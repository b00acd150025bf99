"""The settings and scales that the two LIMix scripts share."""

from collections.abc import Mapping
from typing import ClassVar

from lifelong_vae.config.settings import SMALLEST_FOR_SSIM, Settings, listed
from lifelong_vae.data.errors import InputError
from lifelong_vae.methods.flags import Values, setting
from lifelong_vae.methods.registries import TASK_METHODS
from lifelong_vae.methods.tasks.recipe import TaskRecipe
from lifelong_vae.models.network import NETWORKS

_SHORT: Values = {"batch_norm": True, "learning_rate": 1e-3}
_SMALL: Values = {
    **_SHORT,
    "width": 1 / 8,
    "epochs": 4,
    "train_images": 4000,
    "test_images": 1000,
    "curve_images": 128,
    "sampling": "gaussian",
}
_TINY: Values = {
    **_SHORT,
    "width": 1 / 64,
    "epochs": 1,
    "train_images": 128,
    "test_images": 32,
    "curve_images": 16,
}


class TaskSettings(Settings, TaskRecipe):
    sources_flag = "tasks"
    methods = TASK_METHODS
    experiments: ClassVar[Mapping[str, Values]]
    scaled: ClassVar[Mapping[tuple[str, str], Values]]
    """What an experiment changes at one scale."""

    tasks: str
    method: str = setting("limix", "One of those listed above.", of="model")
    network: str = setting(
        "convolutional",
        "LIMix's VAE, one of OCM's, our sharp grids, or a network of your own.",
        choices=NETWORKS,
        of="model",
    )
    width: float = setting(
        1.0, "The convolutions' width, as a share of the paper's.", above=0, of="model"
    )
    batch_norm: bool = setting(
        False,
        "Normalise by batch statistics. The authors' layers only scale and shift.",
        of="model",
    )
    evaluate_every: int = setting(1, "Epochs between points of the learning curves.", at_least=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.image_size < SMALLEST_FOR_SSIM:
            raise InputError(f"--image_size must be at least {SMALLEST_FOR_SSIM}, for SSIM")

    def experiment_presets(self) -> list[Values]:
        small = _SMALL if self.is_light else {}
        own = self.scaled.get(("small" if self.is_light else self.scale, self.stand_in), {})
        return [self.experiments.get(self.stand_in, {}), small, own]

    def tiny_preset(self) -> Values:
        return {**_TINY, **self.scaled.get(("tiny", self.stand_in), {})}

    @property
    def stand_in(self) -> str:
        return self.tasks if self.tasks in self.named else ""

    @property
    def sources(self) -> list[str]:
        return listed(self.named.get(self.tasks, self.tasks))

"""The settings that every method reads, and what a method's `Config` may declare."""

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any, ClassVar

from lifelong_vae.methods.flags import Flags, Values, setting
from lifelong_vae.models.network import Variant


class Recipe(Flags):
    """A method's `Config` adds flags with `setting`, and may assign any other a default."""

    objectives: ClassVar[tuple[str, ...]]
    """Those that the method serves. The first is its default."""
    presets: ClassVar[Mapping[str, Values]] = {}
    """Further defaults. Each applies to a run that all the words of its key describe, and a later
    one beats an earlier one. `a|b` is either word. `Settings.words` lists a run's."""
    generative: ClassVar[bool] = True
    """Otherwise, to classify, the method needs no VAE."""
    suits_grid: ClassVar[bool] = True
    """It needs neither good samples nor a loss in the papers' units. `--scale=auto` may then give
    it the grid VAE."""
    variant: ClassVar[Variant] = Variant()
    needs_gpu: ClassVar[bool] = True
    """At the paper's scale."""
    remark: ClassVar[str] = ""
    """For the title of its results."""

    seed: int = setting(0, "Decides the weights, the batches, the noise and the caps.", at_least=0)
    image_size: int = setting(32, "The side to which images are resized.", at_least=2, of="model")
    batch_size: int = setting(64, "Images in a training step.", at_least=1, of="model")
    optimizer: str = setting("adam", "Adam, or plain SGD.", choices=("adam", "sgd"))
    learning_rate: float = setting(2e-4, "The optimiser's rate.", above=0)
    beta_1: float = setting(0.5, "Adam's first decay rate.", at_least=0, below=1)
    min_updates: int = setting(
        0,
        "However few the images, take at least so many steps on each task, or on the whole "
        "stream. --epochs or --steps_per_batch lifts it.",
        at_least=0,
    )
    max_components: int | None = setting(
        None, "At this many components, the mixture stops growing.", at_least=1
    )

    if TYPE_CHECKING:

        @property
        def objective(self) -> str: ...

    @property
    def training_images(self) -> int | None:
        """About how many there are in all, if the run's scale has looked."""
        return None

    @property
    def unused(self) -> Collection[str]:
        """Inherited settings that the method never reads."""
        return ()

    @property
    def advantages(self) -> list[str]:
        """What it is given that other methods are not. Every table of its results says so."""
        return []

    def implied(self, chosen: Values) -> Values:
        """What choosing those flags changes besides, even in a run that carries on from another."""
        return {}

    def derived(self, chosen: Values, preset: Values) -> Values:
        """Settings that follow from the others, once those are resolved."""
        return self.implied(chosen)

    def warnings(self, usual: Any) -> list[str]:
        """`usual` holds the same experiment's settings without any further flag."""
        return []


class Sampling(Flags):
    sampling: str = setting(
        "uniform",
        "Where z comes from for the gate, replay and the student: the Uniform(-1, 1) of the "
        "authors' scripts, or the Gaussian prior.",
        choices=("uniform", "gaussian"),
    )

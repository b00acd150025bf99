"""The settings that the stream methods share, and how their memories divide a budget."""

from math import ceil
from typing import ClassVar

from lifelong_vae.data.errors import InputError
from lifelong_vae.methods.flags import Values, setting
from lifelong_vae.methods.recipe import Recipe

BOUNDS = ("elbo", "iwae")


class StreamRecipe(Recipe):
    objectives: ClassVar[tuple[str, ...]] = ("density", "generation", "classification")

    needs_boundaries: ClassVar[bool] = False
    """No batch then holds two tasks, and `begin_task` and `end_task` are called."""

    epochs: float = setting(100.0, "Passes over the memory for each arriving batch.", above=0)
    steps_per_batch: int | None = setting(
        None, "Take this many steps for each arriving batch, whatever --epochs says.", at_least=1
    )
    draws: int = setting(50, "Draws of z for each image in training.", at_least=1)
    bound: str = setting(
        "elbo", "The training objective. IWVAE50 is iwae with 50 draws.", choices=BOUNDS
    )
    sampled_kl: bool = setting(
        False, "Estimate the training ELBO's KL from the draws of z, and not by its formula."
    )
    test_draws: int = setting(
        1000, "Draws of z behind a likelihood, which also picks an image's classifier.", at_least=1
    )
    memory_budget: int | None = setting(
        None,
        "A hard limit on both memories together, from which their sizes follow.",
        at_least=2,
        of="model",
    )
    short_term_size: int = setting(
        512,
        "The short-term memory is flushed when it holds more images than this.",
        at_least=1,
        of="model",
    )
    long_term_size: int = setting(
        1600, "The most images in the long-term memory.", at_least=1, of="model"
    )

    @property
    def shuffled_passes(self) -> int:
        """For a ceiling: in place of the stream, it gets so many shuffles of all the images."""
        return 0

    @property
    def advantages(self) -> list[str]:
        given = {
            "given task boundaries": self.needs_boundaries,
            "given all the tasks shuffled together": self.shuffled_passes,
        }
        return [*super().advantages, *(words for words, holds in given.items() if holds)]

    @property
    def training_bound(self) -> str:
        return "sampled_elbo" if self.sampled_kl and self.bound == "elbo" else self.bound

    def steps_on(self, images: int) -> int:
        """For one arriving batch, on a memory of so many images."""
        steps_per_epoch = max(1, images // self.batch_size)
        batches = ceil((self.training_images or 0) / self.batch_size)
        own = self.steps_per_batch or max(1, round(self.epochs * steps_per_epoch))
        return max(own, batches and ceil(self.min_updates / batches))

    def most_waiting(self, short_term_size: int) -> int:
        """The most images that the short-term memory ever holds: here, the arriving batch."""
        return self.batch_size

    def short_term_share(self, budget: int, preset: Values) -> int:
        """Half of the budget in whole batches, or a preset's size if that is less."""
        half = max(1, budget // 2 // self.batch_size * self.batch_size - 1)
        return min(preset.get("short_term_size", half), half)

    def derived(self, chosen: Values, preset: Values) -> Values:
        """Under a budget, the long-term memory gets what the other leaves. A chosen size stays."""
        if (budget := self.memory_budget) is None:
            return self.implied(chosen)
        short = chosen.get("short_term_size", self.short_term_share(budget, preset))
        sizes, peak = {"short_term_size": short}, self.most_waiting(short)
        if "long_term_size" not in self.unused:
            sizes["long_term_size"] = chosen.get("long_term_size", max(1, budget - peak))
            peak += sizes["long_term_size"]
        if (peak := max(peak, self.batch_size)) > budget:
            raise InputError(
                f"the memories would hold {peak} images, with batches of {self.batch_size}, and "
                f"--memory_budget is {budget}; raise it, or lift it with --memory_budget=none"
            )
        return {**self.implied(chosen), **sizes}


class HoldsItsTask(StreamRecipe):
    """The short-term memory holds the current task, or under a budget its latest images."""

    needs_boundaries = True
    memory_budget: int | None = None
    short_term_size: int = 20_000

    def most_waiting(self, short_term_size: int) -> int:
        return short_term_size

    def short_term_share(self, budget: int, preset: Values) -> int:
        return budget if "long_term_size" in self.unused else budget // 2

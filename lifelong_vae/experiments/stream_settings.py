"""The settings of a run on a stream, for `train_ocm.py`."""

from dataclasses import replace
from math import ceil
from typing import ClassVar

from lifelong_vae.data.catalogue import CATALOGUE, EMBEDDED
from lifelong_vae.data.errors import InputError
from lifelong_vae.experiments import ocm_recipes
from lifelong_vae.experiments.flags import Values, setting
from lifelong_vae.experiments.settings import (
    EXTRACTOR_HELP,
    SMALLEST_FOR_SSIM,
    Recipe,
    Settings,
    listed,
)
from lifelong_vae.models.network import NETWORKS

BOUNDS = ("elbo", "iwae")
_GREY_SETS = (*EMBEDDED, "mnist", "fashion_mnist", "omniglot")


class StreamSettings(Settings):
    sources_flag = "stream"
    recipes_by_objective = ocm_recipes.STREAMS
    objectives: ClassVar[tuple[str, ...]] = ("density", "generation", "classification")
    needs_boundaries: ClassVar[bool] = False
    """If so, no batch holds two tasks, and `begin_task` and `end_task` are called."""
    shuffled_passes: ClassVar[int] = 0
    """For an i.i.d. upper bound: how many shuffled passes over all images replace the stream."""
    live_defaults: ClassVar[Values] = {}
    """Defaults for a `Model` in memory, whose first batch says nothing of the stream's length."""

    stream: str = setting("split_mnist", "A named experiment, or a list of SOURCE[+transform].")
    objective: str = setting(
        "density",
        "What to learn. Without this flag, it is the method's first that has the named stream.",
        choices=objectives,
        of="model",
    )
    method: str = setting("ocm", "One of those listed above.", of="model")

    class_order: tuple[int, ...] = setting(
        (), "The classes that come first. The rest follow in order.", of="data"
    )
    file_order: bool = setting(
        False,
        "Within a class, the images arrive in their source's order, and not in a random one.",
        of="data",
    )
    drop_remainder: int | None = setting(
        None,
        "Drop the images at the stream's end that do not fill a batch of this size. It does not "
        "follow --batch_size, so that every method sees the same images.",
        at_least=1,
        of="data",
    )
    passes: int = setting(
        1,
        "Number of passes over the classes. Each image still arrives only once.",
        at_least=1,
        of="data",
    )
    fade: int = setting(0, "Images over which a class fades into the next.", at_least=0, of="data")
    task_images: int | None = setting(
        None,
        "An imbalanced stream: the most images of each task but the large one.",
        at_least=1,
        of="data",
    )
    large_task: int = setting(
        1, "Which task is the large one, counted from 1.", at_least=1, of="data"
    )
    large_task_images: int | None = setting(
        None, "The most images of the large task.", at_least=1, of="data"
    )
    from_disk: bool = setting(
        False, "Decode each batch as it arrives, for a set too big to hold.", of="data"
    )

    network: str = setting(
        "grey",
        "The VAE: the paper's dense ones for grey and for colour images, LIMix's convolutional "
        "one, our shallow one for colour images on a CPU, our sharp grids, or one of your own.",
        choices=NETWORKS,
        of="model",
    )
    kl_weight: float = setting(1.0, "β, the KL's weight in the ELBO.", above=0, of="model")
    classifier_layers: str = setting(
        "dense_400",
        "Two hidden layers of that size, none, or the slim ResNet-18.",
        choices=("dense_400", "dense_100", "linear", "resnet"),
        of="model",
    )
    classifier_width: float = setting(1.0, "As --width, for the ResNet.", above=0, of="model")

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
        1000, "Draws of z for a likelihood, which also picks an image's classifier.", at_least=1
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

    evaluate_every: int = setting(18, "Arriving batches between points of the curves.", at_least=1)
    measure_points: int = setting(
        20,
        "Evenly spaced evaluations for anytime_accuracy. With 0, no measure is taken along the "
        "stream, not even at a task's end.",
        at_least=0,
    )
    transfer: bool = setting(
        False,
        "Also train a VAE that remembers everything, and measure transfer against it.",
        of="data",
    )
    extractor: str = setting("inception", EXTRACTOR_HELP)
    extracted_sources: int | None = setting(
        None,
        "Generation: inception_score and fid cover only this many sources, from the first.",
        at_least=1,
        of="data",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.objective == "density" and not self.network_type.has_density:
            raise InputError(f"--network={self.network} has no density; try --objective=generation")
        if self.needs_boundaries and self.fade:
            raise InputError(
                f"--method={self.method} needs task boundaries, and --fade leaves none"
            )
        if self.bound == "iwae" and self.kl_weight != 1:
            raise InputError("--bound=iwae has no KL term to weigh; it needs --kl_weight=1")
        served = [name for name, streams in ocm_recipes.STREAMS.items() if self.stream in streams]
        if served and self.objective not in served:
            raise InputError(
                f"{self.stream} is a stream for --objective={' or '.join(served)}; for "
                f"{self.objective}, list its sources in --stream"
            )
        if self.objective == "generation" and self.image_size < SMALLEST_FOR_SSIM:
            raise InputError(f"SSIM needs an --image_size of at least {SMALLEST_FOR_SSIM}")
        if self.objective == "classification" and self.transfer:
            raise InputError("--transfer does not apply to classification")

    @property
    def advantages(self) -> list[str]:
        given = {
            "given task boundaries": self.needs_boundaries,
            "given all the tasks shuffled together": self.shuffled_passes,
        }
        return [*(words for words, holds in given.items() if holds), *super().advantages]

    @property
    def uses_extractor(self) -> bool:
        """The papers score samples only for generation. Any learned prior is for samples too."""
        is_generator = self.objective == "generation" or self.prior != "gaussian"
        return super().uses_extractor and is_generator

    def implied(self, chosen: Values) -> Values:
        """`--epochs` lifts the number of steps that `--scale=auto` gives a flow."""
        lifts = self.scale == "auto" and self.prior == "flow" and "epochs" in chosen
        return {"steps_per_batch": None} if lifts else {}

    @property
    def training_bound(self) -> str:
        return "sampled_elbo" if self.sampled_kl and self.bound == "elbo" else self.bound

    def steps_on(self, images: int) -> int:
        """The training steps for one arriving batch, on a memory of that many images."""
        steps_per_epoch = max(1, images // self.batch_size)
        steps = self.steps_per_batch or max(1, round(self.epochs * steps_per_epoch))
        if not self.shape:
            return steps
        limit = len(self.sources) * (self.train_images or self.shape.images)
        batches = ceil(min(self.shape.images, limit) / self.batch_size)
        return max(steps, ceil(self.min_updates / batches))

    def most_waiting(self, short_term_size: int) -> int:
        """The most images that the short-term memory ever holds: here, the arriving batch."""
        return self.batch_size

    def short_term_share(self, budget: int, preset: Values) -> int:
        """Half of the budget in whole batches, or a preset's size if that is less."""
        half = max(1, budget // 2 // self.batch_size * self.batch_size - 1)
        return min(preset.get("short_term_size", half), half)

    def derived(self, chosen: Values, preset: Values) -> Values:
        """The long-term memory gets the rest of `--memory_budget`, unless its size was chosen."""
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
                f"--memory_budget is {budget}; raise it, lower --batch_size, or lift it with "
                "--memory_budget=none"
            )
        return {**self.implied(chosen), **sizes}

    @property
    def base_experiment(self) -> str:
        """A list of sources takes the first stream's recipe, or CIFAR's to classify in colour."""
        if self.stream in self.named_recipes:
            return self.stream
        names = [source.partition("+")[0] for source in self.sources]
        is_colour = any(name in CATALOGUE and name not in _GREY_SETS for name in names)
        is_colour |= bool(self.shape and self.shape.channels > 1)
        has_our_recipe = self.scale == "auto" or self.has_features
        if self.objective == "classification" and is_colour and not has_our_recipe:
            return "split_cifar100" if names[0] == "cifar100" else "split_cifar10"
        return next(iter(self.named_recipes))

    def recipes(self) -> list[Recipe]:
        stream = self.named_recipes[self.base_experiment]
        if self.stream not in self.named_recipes:  # The authors' order is for their own streams.
            stream = replace(stream, paper={})
        return [ocm_recipes.EVERY_EXPERIMENT, ocm_recipes.OBJECTIVES[self.objective], stream]

    @property
    def words(self) -> set[str]:
        """Adds the base experiment's data set, which the baselines' presets ask for."""
        sources = self.named_recipes[self.base_experiment].sources
        data_set = listed(sources)[0].partition("+")[0]
        return super().words if self.has_features else {*super().words, data_set}

    @property
    def family(self) -> str:
        has_classifier = self.objective == "classification" and self.discriminative
        return "vae_with_classifier" if has_classifier else "vae"

    @property
    def fills_gpu(self) -> bool:
        is_large = self.network == "convolutional" or self.classifier_layers == "resnet"
        return super().fills_gpu and is_large


class WholeTaskMemory(StreamSettings):
    """The short-term memory holds the current task, or under a budget its latest images."""

    needs_boundaries = True
    memory_budget: int | None = None
    short_term_size: int = 20_000

    def most_waiting(self, short_term_size: int) -> int:
        return short_term_size

    def short_term_share(self, budget: int, preset: Values) -> int:
        return budget if "long_term_size" in self.unused else budget // 2

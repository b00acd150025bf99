"""The settings that every run has. A method's `Config` is a subclass, which adds its own flags."""

import re
from collections.abc import Collection, Mapping
from dataclasses import Field, dataclass, field, fields
from typing import Any, ClassVar, NamedTuple

from lifelong_vae.data.catalogue import CATALOGUE, EMBEDDED
from lifelong_vae.data.errors import InputError
from lifelong_vae.data.names import as_text
from lifelong_vae.data.selection import Selection
from lifelong_vae.experiments.flags import Flags, Unknown, Values, setting
from lifelong_vae.models.architectures import OnFeatures, OnVectors
from lifelong_vae.models.network import NETWORKS, PRIORS, Network, Variant

SCALES = ("paper", "small", "tiny")
"""The scales at which the papers' experiments run."""
SMALLEST_FOR_SSIM = 11
GRIDS = ("grid", "grey_grid")
FITTED_PRIORS = ("fitted", "flow")
EXTRACTOR_HELP = (
    "The network whose features give FID, KID, precision and recall: inception, which is looked "
    "for in --data_dir; a SavedModel's folder; hf://OWNER/MODEL; random; or none."
)
_HUB_MODEL = r"hf://[\w.-]+/[\w.-]+"


@dataclass(frozen=True)
class Recipe:
    """The form in which `limix_recipes.py` and `ocm_recipes.py` give each experiment.

    Each table maps flags to values. A nested table is only for the method that it names.
    """

    sources: str = ""
    every_scale: Values = field(default_factory=dict)
    paper: Values = field(default_factory=dict)
    small: Values = field(default_factory=dict)
    """`--scale=auto` starts from this too."""
    tiny: Values = field(default_factory=dict)
    on_pixels: Values = field(default_factory=dict)
    """Values that would not suit the features of a `--backbone`."""
    subsets: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    """For a source that the experiment uses only in part: its training and test image counts."""


class DataShape(NamedTuple):
    """The size of the data, which is all that the settings know about it."""

    images: int
    """The training images of all the sources together."""
    side: int
    channels: int


class Settings(Flags):
    """Everything that decides a run's result. `config.json` holds it.

    `TaskSettings` and `StreamSettings` each add their own flags, `recipes()` and `family`. A
    `Config` adds flags with `setting`, and may assign a default to any flag that it inherits.
    """

    objectives: ClassVar[tuple[str, ...]]
    """The objectives that the method can learn. The first is its default."""
    presets: ClassVar[Mapping[str, Values]] = {}
    """Further defaults. A preset applies if all the words of its key are among the run's `words`,
    and a later one overrides an earlier one. `a|b` means either word."""
    recipe_section: ClassVar[str] = ""
    """The name under which the papers' recipes hold this method's own values."""
    generative: ClassVar[bool] = True
    """Whether its components have a VAE even when they classify."""
    discriminative: ClassVar[bool] = True
    """Whether its components have a classifier when the objective is classification."""
    suits_grid: ClassVar[bool] = True
    """Whether `--scale=auto` may give it the grid VAE: it needs neither good samples nor a loss in
    the papers' units."""
    takes_labels: ClassVar[bool] = False
    """Whether it can train a generator with labels, under `--conditional`."""
    variant: ClassVar[Variant] = Variant()
    needs_gpu: ClassVar[bool] = True
    """Whether the paper's scale is too slow for a CPU."""
    remark: ClassVar[str] = ""
    """A note for the title of its results."""
    sources_flag: ClassVar[str]
    recipes_by_objective: ClassVar[Mapping[str, Mapping[str, Recipe]]]

    method: str
    objective: str
    network: str
    seed: int = setting(0, "Seeds the weights, batches, noise and image subsets.", at_least=0)
    image_size: int = setting(32, "The side to which images are resized.", at_least=2, of="model")
    batch_size: int = setting(64, "Images in a training step.", at_least=1, of="model")
    width: float = setting(
        1.0, "A convolutional or colour VAE's width, relative to the paper's.", above=0, of="model"
    )
    batch_norm: bool = setting(
        False,
        "The convolutional networks use batch statistics. LIMix's authors' layers only scale and "
        "shift. A stream with the ResNet always uses them.",
        of="model",
    )
    optimizer: str = setting("adam", "Adam, or plain SGD.", choices=("adam", "sgd"))
    learning_rate: float = setting(2e-4, "The optimiser's learning rate.", above=0)
    beta_1: float = setting(0.5, "Adam's first decay rate.", at_least=0, below=1)
    min_updates: int = setting(
        0,
        "However few the images, take at least this many steps on each task, or on the whole "
        "stream. --epochs or --steps_per_batch lifts it.",
        at_least=0,
    )
    max_components: int | None = setting(
        None, "At this many components, the mixture stops growing.", at_least=1
    )
    scale: str = setting(
        "paper",
        "paper: the published recipe, for a GPU. small: minutes on a laptop. tiny: for tests. "
        "auto: our recipe, fitted to the data, and the default for images of your own.",
        choices=(*SCALES, "auto"),
        of="model",
    )
    data_shape: tuple[int, ...] = setting(
        (),
        "The number of training images, their side and their channels, to which auto and small "
        "fit themselves. It is read from the data.",
        of="data",
    )
    inputs: str = setting(
        "images",
        "What rows of numbers are. Without this flag it is read from the data, and a doubt stops "
        "the run.",
        choices=("images", "vectors"),
        of="model",
    )
    backbone: str = setting(
        "none",
        "To classify: a frozen trunk in front of the method. patches, which is made from the "
        "first images; hf://OWNER/MODEL; or a network of your own.",
        of="model",
    )
    patches: int = setting(128, "Filters, each of which gives 18 features.", at_least=1, of="model")
    mirror_patches: str = setting(
        "auto",
        "Whether most features are the same for an image's mirror. auto: if the first images of "
        "each class face both ways alike.",
        choices=("auto", "yes", "no"),
        of="model",
    )
    continue_from: str | None = setting(
        None, "A finished run to continue. It keeps its settings, and trains on the new data alone."
    )
    train_images: int | None = setting(None, "Training images per source, at most.", at_least=1)
    test_images: int | None = setting(None, "Test images per source, at most.", at_least=1)
    validation: bool = setting(
        False, "Score on held-out training images, to choose settings without the test set."
    )
    skip_unreadable: bool = setting(
        False, "Leave out, and name, the image files that cannot be decoded."
    )
    resize: str = setting(
        "crop",
        "How your own images become square. They are stretched unless you choose; pad adds black "
        "margins, and crop keeps the centre. Named sets always keep their own crops.",
        choices=("crop", "stretch", "pad"),
    )
    curve_images: int = setting(512, "Images scored for each point of a curve.", at_least=1)
    extractor: str = setting("none", EXTRACTOR_HELP)
    sample_images: int = setting(
        1000,
        "The samples, and the test images of each source, that sample_fid and the like compare.",
        at_least=2,
    )
    precision: str = setting(
        "float32",
        "mixed_bfloat16 runs the layers in bfloat16. Weights, sums and likelihoods stay float32.",
        choices=("float32", "mixed_bfloat16"),
        of="model",
    )
    likelihood: str = setting(
        "squared_error",
        "The reconstruction loss, except for a density: the papers' summed squared error, a "
        "Gaussian of variance 1, or one calibrated to each image's error, which is sharper.",
        choices=("squared_error", "gaussian", "calibrated"),
        of="model",
    )
    prior: str = setting(
        "gaussian",
        "Each component's p(z): the standard normal; a Gaussian that is fitted to the codes; a "
        "flow that corrects that Gaussian, and draws the best samples; or a prior of your own.",
        choices=PRIORS,
        of="model",
    )
    conditional: bool = setting(
        False,
        "Give a fitted or flow prior the labels of any images that have them, so that it can "
        "draw a chosen class.",
        of="model",
    )
    flow_width: int = setting(80, "The channels of the flow's network.", at_least=1, of="model")
    block_latents: int | None = setting(
        None,
        "The grid VAE's latents for each 4×4 block. With none, 6 for colour and 2 for grey.",
        at_least=1,
        of="model",
    )
    deterministic: bool = setting(False, "Make a GPU repeat its results exactly, more slowly.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.data_shape and (len(self.data_shape) != 3 or min(self.data_shape) < 1):
            raise InputError("--data_shape takes three numbers above 0: images, side and channels")
        known = ("none", "patches", *NETWORKS)
        if self.backbone not in known and not re.fullmatch(_HUB_MODEL, self.backbone):
            raise Unknown("backbone", self.backbone, (*known, "hf://OWNER/MODEL"))
        if self.has_backbone and self.objective != "classification":
            raise InputError(f"--backbone is for classification, and not for {self.objective}")
        for name in ("augment", "thresholded", "grey"):
            if self.has_features and getattr(self, name, False):
                raise InputError(f"--{name} is for pixels, and {self.why_no_pixels}")
        if self.has_vectors and self.has_backbone:
            raise InputError("--backbone is for images, and these are vectors")
        if self.has_vectors and self.objective in ("generation", "translation"):
            raise InputError(f"{self.objective} is for images; vectors take --objective=density")
        if self.conditional and self.prior not in FITTED_PRIORS:
            raise InputError("--conditional needs --prior=fitted or --prior=flow")
        if self.conditional and not self.takes_labels:
            raise InputError(f"--method={self.method} keeps no labels, so cannot be --conditional")
        if not (self.generative or self.discriminative):
            raise InputError("a Config must be generative, discriminative or both")

    # What a method's Config may override.

    @property
    def unused(self) -> Collection[str]:
        """Inherited settings that the method never reads."""
        return ()

    @property
    def advantages(self) -> list[str]:
        """What the method is given that others are not. Every table of its results says so."""
        given = {
            f"given a pretrained backbone, {self.backbone}": self.is_pretrained,
            "given any class labels": self.conditional and self.objective != "classification",
        }
        return [words for words, holds in given.items() if holds]

    def implied(self, chosen: Values) -> Values:
        """Other settings that the chosen flags imply. They also apply under `--continue_from`."""
        return {}

    def derived(self, chosen: Values, preset: Values) -> Values:
        """The settings that follow from the others, once those are resolved."""
        return self.implied(chosen)

    def warnings(self, usual: Any) -> list[str]:
        """Warnings to print before training. `usual` holds the experiment's default settings."""
        return []

    # What follows from the settings.

    @property
    def kind(self) -> str:
        """The training script that the run belongs to."""
        if self.sources_flag == "stream":
            return "stream"
        return "unsupervised" if self.objective == "reconstruction" else "supervised"

    @property
    def named_recipes(self) -> Mapping[str, Recipe]:
        return self.recipes_by_objective[self.objective]

    @property
    def base_experiment(self) -> str:
        """The named experiment whose recipe this run takes, even if it lists its own sources."""
        raise NotImplementedError

    @property
    def stored(self) -> dict[str, Any]:
        """The settings for which the run's script has flags. `config.json` holds these."""
        return {flag.name: getattr(self, flag.name) for flag in self.flags_of(self.kind)}

    @classmethod
    def flags_of(cls, kind: str) -> list[Field[Any]]:
        return [flag for flag in fields(cls) if flag.metadata.get("only_for", kind) == kind]

    @property
    def in_effect(self) -> dict[str, Any]:
        unused = self.unused
        return {name: value for name, value in self.stored.items() if name not in unused}

    @property
    def words(self) -> set[str]:
        """The words that describe this run, which the keys of `presets` are matched against."""
        conditions = {
            "small": self.is_light,
            "named": self.follows_a_protocol,
            "list": not self.follows_a_protocol,
            "backbone": self.has_features,
            "vectors": self.has_vectors,
            "grid": self.has_grid,
            "flow": self.prior == "flow",
            "few_images": self.shape and self.shape.images < 10_000,
        }
        always = {self.sources_flag, self.objective, self.scale, self.base_experiment}
        return always | {word for word, holds in conditions.items() if holds}

    @property
    def experiment(self) -> str:
        """A named experiment, or a list of sources."""
        return getattr(self, self.sources_flag)

    @property
    def follows_a_protocol(self) -> bool:
        """A named experiment's networks and thresholds are for pixels, and not for features."""
        return self.experiment in self.named_recipes and not self.has_features

    @property
    def sources(self) -> list[str]:
        recipe = self.named_recipes.get(self.experiment)
        return listed(recipe.sources if recipe else self.experiment)

    @property
    def has_own_sources(self) -> bool:
        """Whether any source is not a data set that we know by name."""
        known = (*CATALOGUE, *EMBEDDED)
        return any(name.partition("+")[0] not in known for name in self.sources)

    @property
    def subsets(self) -> Mapping[str, tuple[int, int]]:
        return self.named_recipes.get(self.experiment, Recipe()).subsets

    @property
    def shape(self) -> DataShape | None:
        return DataShape(*self.data_shape) if self.data_shape else None

    @property
    def has_backbone(self) -> bool:
        return self.backbone != "none"

    @property
    def has_vectors(self) -> bool:
        return self.inputs == "vectors"

    @property
    def has_features(self) -> bool:
        """Whether the method sees features, a backbone's or the user's, in place of pixels."""
        return self.has_backbone or self.has_vectors

    @property
    def why_no_pixels(self) -> str:
        return "these are vectors" if self.has_vectors else "--backbone leaves only features"

    @property
    def is_pretrained(self) -> bool:
        return is_pretrained(self.backbone)

    @property
    def sampling_of_prior(self) -> str:
        """How to draw z for a sample. A stream's model is trained on the Gaussian prior alone."""
        return "gaussian" if self.kind == "stream" else self.stored["sampling"]

    @property
    def uses_extractor(self) -> bool:
        return self.extractor != "none"

    @property
    def has_grid(self) -> bool:
        return self.network in GRIDS and self.objective != "density"

    @property
    def is_light(self) -> bool:
        """Whether the run takes the small scale's recipe."""
        return self.scale in ("small", "auto")

    @property
    def network_type(self) -> type[Network]:
        if self.has_vectors:
            return OnVectors
        return OnFeatures if self.has_backbone else NETWORKS[self.network]

    def selection(self) -> Selection:
        """The settings that decide which images are loaded, and in what form."""
        names = [flag.name for flag in fields(Selection) if hasattr(self, flag.name)]
        shared = {name: getattr(self, name) for name in names}
        pictures = 2 if self.objective == "translation" else 1
        shared["channels"] = pictures * self.network_type.channels
        return Selection(**shared, classifies=self.objective == "classification")

    @property
    def title(self) -> str:
        run = f"{self.method} on {as_text(self.experiment)} ({self.scale} scale, seed {self.seed})"
        behind = f"behind {self.backbone}" if self.has_backbone and not self.is_pretrained else ""
        remarks = "; ".join(filter(None, [self.remark, behind, *self.advantages]))
        return f"{run}: {remarks}" if remarks else run

    @property
    def wants_gpu(self) -> bool:
        return self.scale == "paper" and self.needs_gpu

    @property
    def fills_gpu(self) -> bool:
        """Whether the run needs a GPU to itself. Smaller runs can share one."""
        return self.scale == "paper"


class Sampling(Flags):
    sampling: str = setting(
        "uniform",
        "Where z comes from for the gate, replay and the student: the Uniform(-1, 1) of the "
        "authors' scripts, or the Gaussian prior.",
        choices=("uniform", "gaussian"),
    )


def is_pretrained(backbone: str) -> bool:
    return NETWORKS[backbone].pretrained if backbone in NETWORKS else backbone.startswith("hf://")


def listed(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]

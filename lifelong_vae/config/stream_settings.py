"""The settings of `train_ocm.py`."""

from lifelong_vae.config.named_streams import OBJECTIVES, PAPER, SMALL
from lifelong_vae.config.settings import SMALLEST_FOR_SSIM, Settings, listed
from lifelong_vae.data.errors import InputError
from lifelong_vae.methods.flags import Values, setting
from lifelong_vae.methods.registries import STREAM_METHODS
from lifelong_vae.methods.streams.recipe import StreamRecipe
from lifelong_vae.models.network import NETWORKS

_NAMES = {name: None for objective in OBJECTIVES.values() for name in objective.streams}


class StreamSettings(Settings, StreamRecipe):
    kind = "stream"
    script = "train_ocm.py"
    sources_flag = "stream"
    methods = STREAM_METHODS
    named = _NAMES

    stream: str = setting("split_mnist", f"{', '.join(_NAMES)}, or a list of SOURCE[+transform].")
    objective: str = setting(
        "density",
        "What to learn. Without this flag, it is the method's first that has the named stream.",
        choices=tuple(OBJECTIVES),
        of="model",
    )
    method: str = setting("ocm", "One of those listed above.", of="model")

    class_order: tuple[int, ...] = setting(
        (), "The classes that pass first. The rest ascend.", of="data"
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
    fade: int = setting(
        0, "A class gives way to the next over so many images.", at_least=0, of="data"
    )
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
        None, "The most images of that task.", at_least=1, of="data"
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
    width: float = setting(
        1.0,
        "The colour or convolutional VAE's width, as a share of the paper's.",
        above=0,
        of="model",
    )
    batch_norm: bool = setting(
        False,
        "The convolutional VAE uses batch statistics. Beside the ResNet it always does.",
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

    evaluate_every: int = setting(18, "Arriving batches between points of the curves.", at_least=1)
    measure_points: int = setting(
        20,
        "Evenly spaced points behind anytime_accuracy. With 0, no measure is taken along the "
        "stream, not even at a task's end.",
        at_least=0,
    )
    transfer: bool = setting(
        False,
        "Also train a VAE that remembers everything, and measure transfer against it.",
        of="data",
    )
    extractor: str = setting(
        "inception",
        "Generation: the network behind inception_score and fid. inception, which is looked for "
        "in --data_dir; a SavedModel's folder; hf://OWNER/MODEL; random; or none.",
    )
    extracted_sources: int | None = setting(
        None,
        "Generation: those two scores cover only the first so many sources.",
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
        owners = [name for name, each in OBJECTIVES.items() if self.stream in each.streams]
        if owners and self.objective not in owners:
            raise InputError(
                f"{self.stream} is a stream for --objective={' or '.join(owners)}; for "
                f"{self.objective}, list its sources in --stream"
            )
        if self.objective == "generation" and self.image_size < SMALLEST_FOR_SSIM:
            raise InputError(f"SSIM needs an --image_size of at least {SMALLEST_FOR_SSIM}")
        if self.objective == "classification" and self.transfer:
            raise InputError("--transfer does not apply to classification")

    @classmethod
    def completed(cls, chosen: Values, objectives: tuple[str, ...]) -> Values:
        if chosen.get("backbone", "none") != "none":
            objectives = ("classification",)
        named = (name for name in objectives if chosen.get("stream") in OBJECTIVES[name].streams)
        objective = chosen.get("objective", next(named, objectives[0]))
        first = next(iter(OBJECTIVES.get(objective, OBJECTIVES["density"]).streams))
        return {"objective": objective, "stream": first, **chosen}

    def experiment_presets(self) -> list[Values]:
        objective = OBJECTIVES[self.objective]
        small = [objective.small, SMALL.get(self.stand_in, {})] if self.is_light else []
        is_published = self.scale == "paper" and self.stream in objective.streams
        order = [objective.published_order] if is_published else []
        return [PAPER, objective.paper, objective.streams[self.stand_in][1], *order, *small]

    def tiny_preset(self) -> Values:
        return OBJECTIVES[self.objective].tiny

    @property
    def stand_in(self) -> str:
        named = OBJECTIVES[self.objective].streams
        return self.stream if self.stream in named else next(iter(named))

    @property
    def words(self) -> set[str]:
        sources, _ = OBJECTIVES[self.objective].streams[self.stand_in]
        first = listed(sources)[0].partition("+")[0]
        return {*super().words, *[first] * (not self.has_backbone)}

    @property
    def sources(self) -> list[str]:
        named = OBJECTIVES[self.objective].streams
        return listed(named[self.stream][0] if self.stream in named else self.stream)

    @property
    def fills_gpu(self) -> bool:
        is_large = self.network == "convolutional" or self.classifier_layers == "resnet"
        return super().fills_gpu and is_large

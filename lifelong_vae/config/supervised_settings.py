"""The settings, named experiments and scales of `train_supervised.py`."""

from lifelong_vae.config import unsupervised_settings
from lifelong_vae.config.auto import GRIDS
from lifelong_vae.config.task_settings import TaskSettings
from lifelong_vae.data.errors import InputError
from lifelong_vae.methods.flags import Values, setting
from lifelong_vae.models.architectures import GreyLimixVae, TranslationUNet
from lifelong_vae.models.network import Network

_MSFIR = unsupervised_settings.TASKS["msfir"]
_CIFAR100 = [f"cifar100+classes={first}-{first + 9}+relabel" for first in range(0, 50, 10)]
TASKS = {
    "msfirc": f"{_MSFIR},cifar10",
    "msfirrc": f"{_MSFIR},fashion_mnist+mirror,cifar10",
    "split_mnist": ",".join(f"mnist+classes={first}-{first + 1}" for first in range(0, 10, 2)),
    "permuted_mnist": ",".join(f"mnist+permute={number}" for number in range(10)),
    "split_cifar": ",".join(["cifar10", *_CIFAR100]),
    "itoi": "maps,facades,edges2shoes",
}

_GREY: Values = {"image_size": 28, "grey": True}
EXPERIMENTS: dict[str, Values] = {
    "msfirrc": {"classifier_layers": "pooled_2", "epochs": 100},
    "split_mnist": {**_GREY, "classifier_layers": "dense_256"},
    "permuted_mnist": {**_GREY, "classifier_layers": "dense_100"},
    "split_cifar": {"classifier_layers": "pooled_4", "epochs": 200, "learning_rate": 1e-4},
    "itoi": {"image_size": 64, "epochs": 200, "batch_size": 16},
}
SCALED: dict[tuple[str, str], Values] = {
    ("small", "msfirrc"): {"classifier_width": 1 / 4},
    ("small", "split_mnist"): {"width": 1 / 4, "train_images": None, "test_images": None},
    ("small", "permuted_mnist"): {"train_images": 20_000, "epochs": 3},
    ("small", "split_cifar"): {
        "classifier_width": 1 / 4,
        "train_images": 10_000,
        "test_images": 2000,
    },
    ("small", "itoi"): {"width": 1 / 4, "epochs": 6, "batch_norm": False, "kl_weight": 100.0},
    **{("tiny", name): {"classifier_width": 1 / 64} for name in TASKS},
    ("tiny", "split_cifar"): {"classifier_width": 1 / 64, "test_images": 128},
}


class SupervisedSettings(TaskSettings):
    kind = "supervised"
    script = "train_supervised.py"
    named = TASKS
    experiments = EXPERIMENTS
    scaled = SCALED

    tasks: str = setting("msfirc", f"{', '.join(TASKS)}, or a list of SOURCE[+transform].")
    objective: str = setting(
        "classification",
        "What to learn. Without this flag, it is translation if the first task holds pairs.",
        choices=("classification", "translation"),
        of="model",
    )
    classifier: str = setting(
        "separate",
        "A classifier beside the VAE, as in the authors' scripts, or the paper's Eq. 52-53.",
        choices=("separate", "cvae"),
        of="model",
    )
    classifier_layers: str = setting(
        "strided",
        "The classifier of msfirc, msfirrc, split_cifar, split_mnist or permuted_mnist, "
        "those of FROMP on CIFAR and of VCL, or one with no hidden layer.",
        choices=(
            "strided",
            "pooled_2",
            "pooled_4",
            "dense_256",
            "dense_100",
            "dropout",
            "dense_200",
            "linear",
        ),
        of="model",
    )
    classifier_width: float = setting(1.0, "As --width, for the classifier.", above=0, of="model")
    grey: bool = setting(
        False, "Classify grey images, with the small decoder of split_mnist.", of="model"
    )
    exact_layers: bool = setting(
        False,
        "The scripts' layers in every detail: one leaky hidden layer, noise inputs to a dense "
        "classifier, batch statistics in a pooled one, and a grey decoder normalised by unit.",
        of="model",
    )
    label_gradient: bool = setting(
        False, "The generator's loss also trains the classifier, through y.", of="model"
    )
    joint_loss: bool = setting(
        False, "The generator's loss, and so the gate, include the cross-entropy.", of="model"
    )
    replay_classes: str = setting(
        "met",
        "The classes that a component draws for replay and the gate: those that it has met, or "
        "all.",
        choices=("met", "all"),
        of="data",
    )
    kl_weight: float = setting(
        1.0,
        "The KL's weight. In a translation, more gives closer outputs, and less variety.",
        above=0,
        of="model",
    )
    analysis: bool = setting(
        False,
        "Also measure the source risk and the discrepancies, which trains more classifiers.",
        of="data",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("analysis", "grey", "network"):
            if self.objective == "translation" and vars(self)[name] != getattr(type(self), name):
                raise InputError(f"--{name} does not apply to translation")
        if self.grey and self.network != "convolutional":
            raise InputError(f"--network={self.network} decides its own channels; add --nogrey")
        if self.classifier == "cvae" and self.network in GRIDS:
            raise InputError(f"--classifier=cvae cannot hand its class to --network={self.network}")
        if self.analysis and not self.replays_snapshot:
            raise InputError("--analysis needs a method that replays a snapshot, such as replay")
        if self.classifier == "cvae" and (self.generator == "gan" or not self.generative):
            raise InputError(f"--classifier=cvae needs a VAE, and {self.method} has none")
        for name in ("label_gradient", "joint_loss"):
            if getattr(self, name) and not self.has_scripts_losses:
                raise InputError(
                    f"--{name} is for the separate classifier of a method with the scripts' "
                    "losses, such as limix"
                )

    @property
    def has_scripts_losses(self) -> bool:
        separate = (self.objective, self.classifier) == ("classification", "separate")
        return separate and self.generative and self.generator == "scripts"

    @property
    def draws_every_class(self) -> bool:
        return self.replay_classes == "all"

    @property
    def stand_in(self) -> str:
        return "itoi" if self.objective == "translation" else super().stand_in or "msfirc"

    @property
    def network_type(self) -> type[Network]:
        if self.objective == "translation":
            return TranslationUNet
        return GreyLimixVae if self.grey else super().network_type

    def experiment_presets(self) -> list[Values]:
        """With the graph of the authors' scripts. The small scale is ours, with plainer layers."""
        presets = super().experiment_presets()
        if self.network != "convolutional" or self.has_backbone:
            presets.append({"grey": False})
        if self.is_light or self.has_backbone or self.objective == "translation":
            return presets
        graph = {
            "exact_layers": True,
            "label_gradient": self.has_scripts_losses,
            "joint_loss": self.has_scripts_losses and self.tasks in ("msfirrc", "split_cifar"),
        }
        return [*presets, graph]

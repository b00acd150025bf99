"""The named streams of `train_ocm.py`, and what each objective and scale changes."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from lifelong_vae.methods.flags import Values


@dataclass(frozen=True)
class Objective:
    streams: Mapping[str, tuple[str, Values]]
    """Each one's sources and settings. A list of sources takes the settings of the first."""
    paper: Values
    small: Values
    tiny: Values
    published_order: Values = field(default_factory=dict)
    """How the authors' script delivers a named stream. Only `--scale=paper` follows it."""


PAPER: Values = {"image_size": 28, "learning_rate": 1e-4, "max_components": 30}
_SHORT: Values = {"draws": 1, "beta_1": 0.9}
_SMALL: Values = {**_SHORT, "sampled_kl": False, "curve_images": 256}
_TINY: Values = {
    **_SHORT,
    "learning_rate": 1e-3,
    "epochs": 1.0,
    "train_images": 960,
    "test_images": 32,
    "test_draws": 4,
    "curve_images": 16,
    "evaluate_every": 4,
}
_TINY_MEMORIES: Values = {**_TINY, "short_term_size": 128, "long_term_size": 128}

_LONG: Values = {"long_term_size": 2000, "max_components": 10}
DENSITY = Objective(
    streams={
        "split_mnist": ("mnist", {}),
        "split_fashion": ("fashion_mnist", {"max_components": 10}),
        "split_mnist_fashion": ("mnist,fashion_mnist", _LONG),
        "cross_domain": ("mnist,fashion_mnist,omniglot+shuffle", _LONG),
    },
    paper={"sampled_kl": True},
    small={**_SMALL, "learning_rate": 3e-4, "epochs": 2.0, "test_images": 1000, "test_draws": 200},
    tiny=_TINY_MEMORIES,
    published_order={"file_order": True, "drop_remainder": 64},
)

_COLOUR: Values = {"network": "colour", "image_size": 32}
_CIFAR10, _TINY_IMAGENET = "cifar10+together=2", "tiny_imagenet+together=20"
_IMAGENET: Values = {
    "network": "convolutional",
    "image_size": 64,
    "kl_weight": 0.01,
    "epochs": 5.0,
    "long_term_size": 2560,
    "evaluate_every": 360,
    "from_disk": True,
}
GENERATION = Objective(
    streams={
        "split_cifar10": (_CIFAR10, {}),
        "split_tiny_imagenet": (_TINY_IMAGENET, {}),
        "ctc": (
            f"{_CIFAR10},{_TINY_IMAGENET},celeba+shuffle",
            {"long_term_size": 2000, "max_components": 20, "extracted_sources": 2},
        ),
        "imagenet": ("imagenet", _IMAGENET),
    },
    paper={**_COLOUR, "learning_rate": 5e-5, "draws": 1, "long_term_size": 500},
    small={
        **_SMALL,
        "network": "shallow",
        "kl_weight": 0.01,
        "learning_rate": 5e-4,
        "epochs": 1.0,
        "evaluate_every": 36,
        "test_images": 1000,
        "extractor": "hf://timm/resnet18.a1_in1k",
    },
    tiny={**_TINY_MEMORIES, "width": 1 / 64, "extractor": "random"},
)
SMALL: dict[str, Values] = {
    "imagenet": {
        "network": "convolutional",
        "width": 1 / 8,
        "batch_norm": True,
        "train_images": 10_000,
    }
}

_MNIST, _CIFAR100 = "mnist+together=2", "cifar100+together=5"
_ON_CIFAR10: Values = {**_COLOUR, "classifier_layers": "resnet", "memory_budget": 1000}
_ON_CIFAR100: Values = {**_ON_CIFAR10, "memory_budget": 5000}


def _imbalanced(large: int, others: int) -> Values:
    return {"large_task_images": large, "task_images": others}


CLASSIFICATION = Objective(
    streams={
        "split_mnist": (_MNIST, {}),
        "split_fashion": ("fashion_mnist+together=2", {}),
        "split_cifar10": (_CIFAR10, _ON_CIFAR10),
        "split_cifar100": (_CIFAR100, _ON_CIFAR100),
        "imbalanced_mnist": (
            _MNIST,
            {"classifier_layers": "dense_100", "memory_budget": 300, **_imbalanced(2000, 200)},
        ),
        "imbalanced_cifar10": (_CIFAR10, {**_ON_CIFAR10, **_imbalanced(4000, 400)}),
        "imbalanced_cifar100": (_CIFAR100, {**_ON_CIFAR100, **_imbalanced(2500, 1000)}),
    },
    paper={
        **_SHORT,
        "memory_budget": 2000,
        "learning_rate": 1e-3,
        "epochs": 2.0,
        "test_draws": 20,
        "evaluate_every": 36,
        "curve_images": 256,
    },
    small={**_SMALL, "width": 1 / 4, "learning_rate": 2e-3, "epochs": 0.5, "test_draws": 10},
    tiny={**_TINY, "memory_budget": 256, "width": 1 / 64, "classifier_width": 1 / 10},
)

OBJECTIVES = {"density": DENSITY, "generation": GENERATION, "classification": CLASSIFICATION}

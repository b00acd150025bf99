"""The settings, named streams and scales of `train_ocm.py`."""

from dataclasses import dataclass

from experiments.settings import Settings, Values, listed
from methods.recipe import setting
from methods.streams.recipe import StreamRecipe

STREAMS = {
    "split_mnist": "mnist",
    "split_fashion": "fashion_mnist",
    "split_mnist_fashion": "mnist,fashion_mnist",
    "cross_domain": "mnist,fashion_mnist,omniglot+shuffle",
}

_LONG: Values = {"long_term_size": 2000, "max_components": 10}
EXPERIMENTS: dict[str, Values] = {
    "split_fashion": {"max_components": 10},
    "split_mnist_fashion": _LONG,
    "cross_domain": {**_LONG, "expansion_threshold": 0.5, "check_every": 31},
}

_WAITING: Values = {"short_term_size": 2000, "max_components": 30}
METHODS: dict[str, Values] = {
    "dynamic_ocm": {"long_term_size": 2560},
    "random": {"long_term_size": 3000},
    "limix": _WAITING,
    "cndpm": _WAITING,
}

_SHORT: Values = {"draws": 1, "learning_rate": 1e-3, "beta_1": 0.9, "settle_checks": 1}
SCALES: dict[str, Values] = {
    "paper": {},
    "small": {
        **_SHORT,
        "learning_rate": 3e-4,
        "epochs": 2.0,
        "expansion_bound": "elbo",
        "buffer_steps": 1000,
        "test_images": 1000,
        "test_draws": 200,
        "curve_images": 256,
    },
    "tiny": {
        **_SHORT,
        "epochs": 1.0,
        "expansion_draws": 4,
        "buffer_steps": 8,
        "short_term_size": 128,
        "long_term_size": 128,
        "gate_images": 64,
        "train_images": 960,
        "test_images": 32,
        "test_draws": 4,
        "curve_images": 16,
        "evaluate_every": 4,
    },
}

# One VAE overfits its memory with more training, but a new component starts from nothing.
SMALL_MIXTURES: dict[str, Values] = {
    "dynamic_ocm": {"learning_rate": 1e-3, "epochs": 4.0},
    "limix": {"learning_rate": 1e-3},
    "cndpm": {"learning_rate": 1e-3},
}


@dataclass(frozen=True, kw_only=True)
class StreamSettings(Settings, StreamRecipe):
    kind = "stream"

    stream: str = setting(
        "split_mnist", f"{', '.join(STREAMS)}, or a list of SOURCE[+invert][+mirror][+shuffle]."
    )
    objective: str = setting("density", "What to learn.", choices=("density",))
    method: str = setting(
        "ocm", "ocm, dynamic_ocm, random, reservoir, recent, finetune, limix or cndpm."
    )
    class_order: tuple[int, ...] = setting((), "The classes that pass first. The rest ascend.")
    image_size: int = setting(28, "The side to which images are resized.", at_least=2)
    max_components: int | None = setting(30, "The most components of a mixture.", at_least=1)
    test_draws: int = setting(1000, "Draws of z behind each image's likelihood.", at_least=1)
    evaluate_every: int = setting(18, "Arriving batches between points of the curves.", at_least=1)
    transfer: bool = setting(
        False, "Also train a VAE that remembers everything, and measure transfer against it."
    )

    def presets(self) -> list[Values]:
        return [
            EXPERIMENTS.get(self.stream, {}),
            METHODS.get(self.method, {}),
            SCALES[self.scale],
            SMALL_MIXTURES.get(self.method, {}) if self.scale == "small" else {},
        ]

    @property
    def experiment(self) -> str:
        return self.stream

    @property
    def sources(self) -> list[str]:
        return listed(STREAMS.get(self.stream, self.stream))

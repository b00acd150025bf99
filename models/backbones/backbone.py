"""The base class of backbones, which turn each image into features of one byte each."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import keras
import numpy as np
from keras import KerasTensor, ops

from lifelong_vae.data.errors import InputError, warn
from lifelong_vae.data.progress import image_bar
from lifelong_vae.models import backend, flops
from lifelong_vae.models.architectures import OnFeatures
from lifelong_vae.models.backbones.dead_leaves import dead_leaves
from lifelong_vae.models.inference import in_batches
from lifelong_vae.models.networks import seeded

FIRST_IMAGES = 512
_MADE_UP_IMAGES = 32
_FARTHEST_IN_DEVIATIONS = 3.3
"""Past this, features begin to clip. After one class of CIFAR10, SVHN, MNIST or Fashion, the
made-up images' features lie 1.5 to 2.8 deviations from its mean. After noise, 8 or more."""
_MOST_CLIPPED = 0.02
Arrays = Mapping[str, np.ndarray]


class Backbone(ABC):
    """As bytes, features go wherever pixels do: into memories, buffers and generative replay."""

    batch_size = 16
    saw_too_little = False
    """Whether it was fitted to blank frames or noise, so other images' features would clip."""
    warns_of_clipping = True

    def __init__(self, image_size: int) -> None:
        self.image_shape = image_size, image_size, 3
        self.centre = self.step = np.zeros(0, np.float32)
        """A feature's byte b stands for the value `centre + (b − 128) * step`."""

    @property
    @abstractmethod
    def layer(self) -> keras.Layer:
        """A built layer that maps colour pixels, as floats from 0 to 255, to feature vectors."""

    @property
    def width(self) -> int:
        return len(self.centre) or self.layer(KerasTensor((None, *self.image_shape))).shape[1]

    @property
    def is_fitted(self) -> bool:
        return bool(len(self.centre))

    @property
    def summary(self) -> str:
        return f"{self.width:,} features for each image"

    @property
    def facts(self) -> dict[str, Any]:
        """The entries that describe this backbone in a run's configuration."""
        return {"features": self.width}

    def fit(self, pixels: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Fits the layer and the quantisation to a run's first images. Returns their features."""
        values = self.first_values(pixels, labels)
        self.centre = values.mean(axis=0)
        varied = self.values(dead_leaves(_MADE_UP_IMAGES, self.image_shape[0]))
        distance = np.sqrt(np.mean(np.square(varied - self.centre)))
        self.saw_too_little = distance >= _FARTHEST_IN_DEVIATIONS * np.std(values - self.centre)
        # First images that are much alike must leave room for the later ones.
        spread = max(np.std(values - self.centre), np.sqrt(np.mean(values**2)) / 4, 1e-6)
        self.step = np.array(spread / OnFeatures.steps_per_deviation, np.float32)
        return self._as_bytes(values)

    def adapt(self, pixels: np.ndarray) -> None:  # noqa: B027 (Most need not.)
        """Sees all the training inputs, in their order, before their features are used."""

    def first_values(self, pixels: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return self.values(pixels)

    def values(self, pixels: np.ndarray, size: int | None = None) -> np.ndarray:
        """The layer's outputs, before quantisation, in batches of that size."""
        with flops.counted_by(None):
            return in_batches(self._forward, size or self.batch_size, pixels)

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        """Returns uint8 features, shaped (images, 1, 1, features)."""
        features, block = np.empty((len(pixels), 1, 1, self.width), np.uint8), 16 * self.batch_size
        size = 1 if len(pixels) == 1 else self.batch_size
        with image_bar("backbone", total=len(pixels), disable=len(pixels) <= FIRST_IMAGES) as bar:
            for start in range(0, len(pixels), block):
                images = pixels[start : start + block]
                features[start : start + block] = self._as_bytes(self.values(images, size))
                bar.update(len(images))
        return features

    def on_tensors(self, pixels: KerasTensor) -> KerasTensor:
        """Computes the same quantised features with Keras operations, as floats."""
        pixels = ops.reshape(ops.cast(pixels, "float32"), (-1, *self.image_shape))
        return self._levels(self.layer(pixels, training=False), ops)

    def _as_bytes(self, values: np.ndarray) -> np.ndarray:
        levels = self._levels(values, np).astype(np.uint8)
        clipped = np.mean((levels == 0) | (levels == 255))
        if clipped > _MOST_CLIPPED and self.warns_of_clipping:
            self.warns_of_clipping = False
            warn(
                f"{clipped:.0%} of some images' features are clipped, because they are far from "
                "those of the first images; put typical images first, with --class_order"
            )
        return levels

    def _levels(self, values: Any, library: Any) -> Any:
        levels = library.round((values - self.centre) / self.step) + 128
        return library.clip(levels, 0, 255)[:, None, None]

    @cached_property
    def _compiled(self) -> Callable[..., Any]:
        layer = self.layer
        return backend.compile_reader(lambda images: layer(images, training=False), layer.variables)

    def _forward(self, pixels: np.ndarray) -> Any:
        values = [variable.value for variable in self.layer.variables]
        return self._compiled(values, pixels.astype(np.float32))

    def flops_per_image(self) -> int:
        with flops.counted_by(meter := flops.Meter()):
            self._forward(np.zeros((self.batch_size, *self.image_shape)))
        return meter.total // self.batch_size

    def stored_bytes(self) -> int:
        return sum(array.nbytes for array in (*self.layer.get_weights(), self.centre, self.step))

    def get_state(self) -> Arrays:
        weights = {f"weight {i}": weight for i, weight in enumerate(self.layer.get_weights())}
        return {"centre": self.centre, "step": self.step, **weights}

    def set_state(self, state: Arrays) -> None:
        self.centre, self.step = state["centre"], state["step"]
        self.set_layer(state)

    def set_layer(self, state: Arrays) -> None:
        self.layer.set_weights([state[f"weight {i}"] for i in range(len(self.layer.weights))])


class Registered(Backbone):
    """The `backbone` of a network in `NETWORKS`, with the weights that it is built with."""

    def __init__(self, network: Any, seed: int) -> None:
        super().__init__(network.image_size)
        self._network, self._seed = network, seed

    @cached_property
    def layer(self) -> keras.Layer:
        network, inputs = self._network, keras.Input(self.image_shape)
        low, high = network.pixel_range
        images = inputs * ((high - low) / 255) + low
        if network.channels == 1:
            images = ops.sum(images * np.array([0.299, 0.587, 0.114], "f4"), axis=3, keepdims=True)
        with seeded(self._seed):
            outputs = network.backbone()(images)
        if not isinstance(outputs, KerasTensor):
            raise InputError(f"the backbone of {type(network).__name__} must give one tensor")
        return keras.Model(inputs, keras.layers.Flatten()(outputs))

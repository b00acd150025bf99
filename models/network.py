"""The architecture of a mixture's components. Importing this module loads no backend."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from lifelong_vae.lazy import networks

TRUNKS = ("encoder_trunk", "decoder_trunk", "classifier_trunk")
OPTIONAL = ("prior", "likelihood")
"""A learned p(z), and for vectors a learned p(x|z)."""
HEADS = ("encoder_head", "decoder_head", *OPTIONAL, "classifier_head", "known_classes")
ENCODER = ("encoder_trunk", "encoder_head")
DECODER = ("decoder_trunk", "decoder_head")
GENERATOR = DECODER + OPTIONAL
CLASSIFIER = ("classifier_trunk", "classifier_head", "known_classes")
VAE = ENCODER + GENERATOR
PARTS = VAE + CLASSIFIER
"""A network need not have every part. The names of those that it lacks are ignored."""

Layer = Any
PartNames = Collection[str]

NETWORKS: dict[str, type[Network]] = {}
"""The choices of `--network`."""
PRIORS: dict[str, Callable[[Network], Layer] | None] = {"gaussian": None}
"""The choices of `--prior`. Each makes a layer with `log_prob` and `sample` methods."""

_POOLED = {"pooled_2": (64, 128), "pooled_4": (64, 128, 256, 512)}
_DENSE = {"dense_100": 100, "dense_200": 200, "dense_256": 256, "dense_400": 400}
FLAT_CLASSIFIERS = (*_DENSE, "linear")
_NOISE_INPUTS = 100


@dataclass(frozen=True)
class Variant:
    """How a baseline of LIMix's alters the networks of Appendix K."""

    wider_at_32: int = 1
    """A factor on the encoder's dense layer and on the decoder."""
    wider_at_64: int = 1
    """A factor on the encoder."""
    deep_trunk: bool = False
    """More of the decoder belongs to its trunk."""


@dataclass(frozen=True, kw_only=True)
class Network:
    """Each method that is named after a part returns a new `keras.Layer` for it.

    Components share their trunks, and each has heads of its own. Unless a subclass says
    otherwise, the VAE's trunks do nothing and its heads are one dense layer each.
    """

    channels: ClassVar[int] = 3
    has_density: ClassVar[bool] = True
    """Whether the decoder ends in `output_activation`, and so can give Bernoulli logits."""
    pretrained: ClassVar[bool] = False
    """Whether `backbone` was trained on other images. Every result then says so."""
    spread: ClassVar[str] = "softplus"
    """The function that makes σ from the encoder's output: `softplus` or `exp`."""
    pixel_dtype: ClassVar[str] = "uint8"
    """How inputs are stored in memories and buffers."""

    image_size: int
    width: float = 1.0
    batch_norm: bool = False
    """If false, the papers' normalisation layers only scale and shift."""
    variant: Variant = Variant()
    likelihood: str = "squared_error"
    """A key of `RECONSTRUCTION_LOSSES`. `bernoulli` takes logits and binarised images."""
    kl_weight: float = 1.0
    precision: str = "float32"
    """Keras's dtype policy within each part. A part's outputs are cast to float32."""
    family: str = "vae"
    """The components' class, by its name in `mixture.py`."""
    has_vae: bool = True
    prior: str = "gaussian"
    flow_width: int = 80
    block_latents: int | None = None
    """The grid VAE's number of latents for each block of pixels, if it is not the usual one."""
    recipe: Any = field(default=None, compare=False, repr=False)
    """The run's settings, so that a user's network or prior can read a flag of their method."""

    features: int = 0
    """The number of features that a backbone, if there is one, gives for each image."""
    classes: int = 0
    classifier_layers: str = "strided"
    classifier_width: float = 1.0
    embedding: int = 0
    """If set, the classifier outputs an embedding of this size in place of class logits."""
    cosine_scale: float = 0
    """If set, the logits are this multiple of the cosines of the features and the last weights."""
    thresholded: bool = False
    """Whether the network sees every pixel as black or white."""
    exact_layers: bool = False
    """Whether the classifier's layers match those of LIMix's scripts in every detail."""
    label_gradient: bool = False
    """The generator's loss also trains the classifier, through the y that the decoder reads."""
    joint_loss: bool = False
    """The generator's loss includes the cross-entropy."""

    @property
    def latent(self) -> int:
        return 50

    @property
    def grid(self) -> tuple[int, int, int]:
        """The latents' rows, columns and channels. A dense VAE's lie at a single place."""
        return 1, 1, self.latent

    @property
    def pixel_range(self) -> tuple[float, float]:
        return 0.0, 1.0

    def encoder_trunk(self) -> Layer:
        return networks.Stack()

    def encoder_head(self) -> Layer:
        """The head outputs μ, followed by the pre-activations of σ."""
        return networks.DenseBlock(2 * self.latent, initializer="glorot")

    def decoder_trunk(self) -> Layer:
        return networks.Stack()

    def decoder_head(self) -> Layer:
        side, channels = self.image_size, self.channels
        return networks.GridBlock(side, channels, self.output_activation, initializer="glorot")

    def classifier_trunk(self) -> Layer:
        layers, width = self.classifier_layers, self.classifier_width
        if self._has_unshared_classifier or layers in FLAT_CLASSIFIERS:
            return networks.Stack()
        if layers == "strided":
            return networks.classifiers.StridedTrunk(width, self.norm)
        if layers == "dropout":
            return networks.classifiers.DropoutTrunk(width)
        return networks.classifiers.PooledTrunk(self._pooled_channels, self.norm, self.exact_layers)

    def classifier_head(self) -> Layer:
        layers, exact = self.classifier_layers, self.exact_layers
        if layers == "linear":
            return networks.Stack([self.output_layer()])
        if layers == "resnet":
            outputs = self.embedding or self.classes
            return networks.resnet.SlimResNet18(outputs, self.classifier_width, self.cosine_scale)
        if layers == "dropout":
            return networks.classifiers.DropoutHead(self.classes)
        if self._has_unshared_classifier:
            mlp = networks.blocks.mlp([_DENSE[layers]] * 2, "relu")
            return networks.Stack([mlp, self.output_layer()])
        hidden = [_DENSE.get(layers, 1024)]
        if layers in _DENSE and layers != "dense_200" and not exact:
            hidden *= 2  # LIMix's paper has two hidden layers where its scripts have one.
        activation = "leaky_relu" if exact or layers == "strided" else "relu"
        standardised = self._pooled_channels if exact else []
        return networks.classifiers.ClassifierHead(self.classes, hidden, activation, standardised)

    @property
    def _has_unshared_classifier(self) -> bool:
        """In OCM (§H.2), each component has a whole classifier, which is therefore all head."""
        return self.family == "vae_with_classifier"

    @property
    def _pooled_channels(self) -> list[int]:
        channels = _POOLED.get(self.classifier_layers, ())
        return [networks.blocks.scaled(count, self.classifier_width) for count in channels]

    def output_layer(self) -> Layer:
        """The last layer of a classifier's head."""
        return networks.classifiers.output_block(self.embedding or self.classes, self.cosine_scale)

    def backbone(self) -> Layer:
        """The layer that `--backbone` freezes and uses as a feature extractor."""
        return self.encoder_trunk()

    def known_classes(self) -> Layer:
        return networks.KnownClasses(self.classes)

    def part(self, name: str) -> Layer:
        if name == "prior" and (make_prior := PRIORS[self.prior]):
            return make_prior(self)
        return networks.Stack() if name in VAE and not self.has_vae else getattr(self, name)()

    def part_after(self, name: str, earlier: Sequence[Layer]) -> Layer:
        """Override this if a part has lateral connections from the `earlier` components' parts."""
        return self.part(name)

    @property
    def parts(self) -> tuple[str, ...]:
        is_learned = {"prior": self.prior != "gaussian", "likelihood": self.pixel_dtype != "uint8"}
        vae = ENCODER + DECODER + tuple(filter(is_learned.get, OPTIONAL if self.has_vae else ()))
        if not self.has_classifier:
            return vae
        return vae + (CLASSIFIER[:2] if self._has_unshared_classifier else CLASSIFIER)

    @property
    def is_density(self) -> bool:
        """Whether p(x|z) is normalised, so that the model has a likelihood."""
        return self.likelihood == "bernoulli" or "likelihood" in self.parts

    @property
    def has_classifier(self) -> bool:
        return self.family not in ("vae", "translator")

    @property
    def label_inputs(self) -> int:
        """The length of the class vector that the decoder reads beside z."""
        return self.classes if "known_classes" in self.parts else 0

    @property
    def image_shape(self) -> tuple[int, int, int]:
        return self.image_size, self.image_size, self.channels

    @property
    def norm(self) -> str:
        return "batch" if self.batch_norm else "frozen"

    @property
    def output_activation(self) -> str:
        return "linear" if self.likelihood == "bernoulli" else "sigmoid"

    @property
    def classifier_noise(self) -> int:
        """The number of Uniform(−1, 1) noise inputs that the classifier's head also reads."""
        is_exact_mlp = self.exact_layers and self.classifier_layers in _DENSE
        return _NOISE_INPUTS if is_exact_mlp and self.family != "cvae" else 0

    def stored(self) -> dict[str, Any]:
        """The fields that a checkpoint stores. The run's settings give the rest."""
        return {"classes": self.classes, **({"features": self.features} if self.features else {})}

    def from_pixels(self, pixels: Any) -> Any:
        """Rescales floats from 0 to 255 to the network's range."""
        low, high = self.pixel_range
        pixels = 255 * (pixels // 128) if self.thresholded else pixels
        return pixels * ((high - low) / 255) + low

    def as_floats(self, images: np.ndarray) -> np.ndarray:
        return self.from_pixels(images.astype(np.float32)) if images.dtype == np.uint8 else images

    def as_pixels(self, images: np.ndarray) -> np.ndarray:
        low, high = self.pixel_range
        return np.rint((images.clip(low, high) - low) * (255 / (high - low))).astype(np.uint8)

    def observe(self, pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Pixels as the network is scored on them: binarised for a Bernoulli decoder."""
        if self.likelihood != "bernoulli":
            return pixels
        return (rng.integers(255, size=pixels.shape, dtype=np.uint8) < pixels) * np.uint8(255)

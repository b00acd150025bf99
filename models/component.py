"""One VAE: an encoder and a decoder, each a trunk and a head."""

from collections.abc import Collection, Iterable, Mapping
from math import prod
from typing import Any

import keras
from keras import KerasTensor, ops

from models.backend import distributions
from models.networks import DECODER, ENCODER, PARTS, Network
from models.part import Part, Shape

Distribution = Any

_SMALLEST_SCALE = 1e-6  # A softplus can round to 0, where the KL is infinite.


class Component(keras.layers.Layer):
    """A view of four parts, any of which other components may hold too.

    Images here are floats in the network's pixel range. `learning` names the parts that
    the caller is training: only those use, and move, batch statistics. All randomness
    comes in as arguments.
    """

    def __init__(self, network: Network, parts: Mapping[str, Part], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.network = network
        self.parts = {name: parts[name] for name in PARTS}
        self._build_parts(ENCODER, (None, *network.image_shape))
        self._build_parts(DECODER, (None, network.latent))
        self.built = True

    def _build_parts(self, names: Iterable[str], shape: Shape) -> None:
        for name in names:
            if not self.parts[name].built:
                self.parts[name].build(shape)
            shape = self.parts[name].compute_output_shape(shape)

    def apply(self, name: str, inputs: KerasTensor, learning: Collection[str] = ()) -> KerasTensor:
        return self.parts[name](inputs, training=self.network.batch_norm and name in learning)

    def encode(self, images: KerasTensor, learning: Collection[str] = ()) -> Distribution:
        """q(z|x)."""
        features = self.apply("encoder_trunk", images, learning)
        return posterior_from(self.apply("encoder_head", features, learning))

    def decode(self, codes: KerasTensor, learning: Collection[str] = ()) -> KerasTensor:
        features = self.apply("decoder_trunk", codes, learning)
        height, width, _ = self.network.image_shape
        # Doubling overshoots a size that is no multiple of the strides.
        return self.apply("decoder_head", features, learning)[:, :height, :width]

    def call(
        self, images: KerasTensor, noise: KerasTensor, learning: Collection[str] = ()
    ) -> tuple[KerasTensor, KerasTensor]:
        """Each image's loss and reconstruction, from one draw of z."""
        return self.explain(images, self.encode(images, learning), noise, learning)

    def explain(
        self,
        images: KerasTensor,
        posterior: Distribution,
        noise: KerasTensor,
        learning: Collection[str] = (),
    ) -> tuple[KerasTensor, KerasTensor]:
        """As `call`, for a given posterior."""
        reconstructions = self.decode(posterior.loc + posterior.scale * noise, learning)
        return negative_elbo(images, reconstructions, posterior), reconstructions

    def draw_codes(self, count: int, key: KerasTensor, sampling: str = "gaussian") -> KerasTensor:
        """Codes from the prior, or from the Uniform(−1, 1) of the authors' scripts."""
        source = distributions.Uniform(-1.0, 1.0) if sampling == "uniform" else _prior()
        return source.sample((count, self.network.latent), seed=key)

    def to_floats(self, pixels: KerasTensor) -> KerasTensor:
        low, high = self.network.pixel_range
        return ops.cast(pixels, "float32") * ((high - low) / 255) + low

    def learnable(self, names: Iterable[str] = PARTS) -> list[keras.Variable]:
        return [weight for name in names for weight in self.parts[name].trainable_weights]


def posterior_from(outputs: KerasTensor) -> Distribution:
    """The diagonal Gaussian that an encoder head's outputs describe."""
    mean, spread = ops.split(outputs, 2, axis=-1)
    return distributions.Normal(mean, ops.softplus(spread) + _SMALLEST_SCALE)


def divergence(posterior: Distribution, other: Distribution) -> KerasTensor:
    """KL(posterior ‖ other) for each image."""
    return ops.sum(distributions.kl_divergence(posterior, other), axis=-1)


def negative_elbo(
    images: KerasTensor, reconstructions: KerasTensor, posterior: Distribution
) -> KerasTensor:
    """Squared error summed over each image, plus KL(q(z|x) ‖ N(0, I))."""
    error = ops.sum(ops.square(images - reconstructions), axis=(1, 2, 3))
    return error + divergence(posterior, _prior())


def count_parameters(components: Iterable[Component]) -> int:
    """Trainable weights, with shared ones counted once."""
    weights = {id(weight): weight for each in components for weight in each.learnable()}
    return sum(prod(weight.shape) for weight in weights.values())


def _prior() -> Distribution:
    return distributions.Normal(0.0, 1.0)

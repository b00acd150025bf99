"""One VAE: an encoder and a decoder, each a trunk and a head."""

from collections.abc import Collection, Iterable, Mapping
from math import log, prod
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
    comes in as arguments; `noise` is standard normal, shaped (images, draws of z, latent).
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
        return self.posterior_from(self.apply("encoder_head", features, learning))

    def posterior_from(self, outputs: KerasTensor) -> Distribution:
        """The diagonal Gaussian that an encoder head's outputs describe."""
        mean, spread = ops.split(outputs, 2, axis=-1)
        positive = ops.exp if self.network.spread == "exp" else ops.softplus
        return distributions.Normal(mean, positive(spread) + _SMALLEST_SCALE)

    def decode(self, codes: KerasTensor) -> KerasTensor:
        """The mean of p(x|z)."""
        outputs = self._decoder_outputs(codes)
        return ops.sigmoid(outputs) if self.network.likelihood == "bernoulli" else outputs

    def reconstruct(self, images: KerasTensor, noise: KerasTensor) -> KerasTensor:
        return self.decode(_codes(self.encode(images), noise)[0])

    def _decoder_outputs(self, codes: KerasTensor, learning: Collection[str] = ()) -> KerasTensor:
        features = self.apply("decoder_trunk", codes, learning)
        height, width, _ = self.network.image_shape
        # Doubling overshoots a size that is no multiple of the strides.
        return self.apply("decoder_head", features, learning)[:, :height, :width]

    def call(
        self,
        images: KerasTensor,
        noise: KerasTensor,
        learning: Collection[str] = (),
        bound: str = "elbo",
    ) -> KerasTensor:
        """Each image's loss: the negative of its `elbo`, or of its `iwae` bound."""
        return self.explain(images, self.encode(images, learning), noise, learning, bound)

    def explain(
        self,
        images: KerasTensor,
        posterior: Distribution,
        noise: KerasTensor,
        learning: Collection[str] = (),
        bound: str = "elbo",
    ) -> KerasTensor:
        """As `call`, for a given posterior."""
        codes = _codes(posterior, noise)
        draws, count, latent = codes.shape
        outputs = self._decoder_outputs(ops.reshape(codes, (-1, latent)), learning)
        outputs, targets = (
            ops.reshape(outputs, (draws, count, -1)),
            ops.reshape(images, (count, -1)),
        )
        if self.network.likelihood == "bernoulli":
            misfit = ops.sum(_softplus(outputs) - targets * outputs, axis=-1)
        else:
            misfit = ops.sum(ops.square(outputs - targets), axis=-1)
        if bound == "elbo":
            return ops.mean(misfit, axis=0) + divergence(posterior, _prior())
        log_ratio = ops.sum(_prior().log_prob(codes) - posterior.log_prob(codes), axis=-1)
        return log(draws) - ops.logsumexp(log_ratio - misfit, axis=0)

    def draw_codes(self, count: int, key: KerasTensor, sampling: str = "gaussian") -> KerasTensor:
        """Codes from the prior, or from the Uniform(−1, 1) of the authors' scripts."""
        source = distributions.Uniform(-1.0, 1.0) if sampling == "uniform" else _prior()
        return source.sample((count, self.network.latent), seed=key)

    def draw_noise(self, count: int, key: KerasTensor, draws: int = 1) -> KerasTensor:
        return _prior().sample((count, draws, self.network.latent), seed=key)

    def observe(self, pixels: KerasTensor, key: KerasTensor) -> KerasTensor:
        """Training images from uint8 pixels, binarised afresh for a Bernoulli decoder."""
        images = self.network.from_pixels(ops.cast(pixels, "float32"))
        if self.network.likelihood != "bernoulli":
            return images
        chance = distributions.Uniform(0.0, 1.0).sample(tuple(images.shape), seed=key)
        return ops.cast(chance < images, "float32")

    def learnable(self, names: Iterable[str] = PARTS) -> list[keras.Variable]:
        return [weight for name in names for weight in self.parts[name].trainable_weights]


def divergence(posterior: Distribution, other: Distribution) -> KerasTensor:
    """KL(posterior ‖ other) for each image."""
    return ops.sum(distributions.kl_divergence(posterior, other), axis=-1)


def count_parameters(components: Iterable[Component]) -> int:
    """Trainable weights, with shared ones counted once."""
    weights = {id(weight): weight for each in components for weight in each.learnable()}
    return sum(prod(weight.shape) for weight in weights.values())


def _softplus(logits: KerasTensor) -> KerasTensor:
    """XLA fuses this form with the decoder on a CPU, and not the library's `log1p`."""
    size = ops.abs(logits)
    return (logits + size) / 2 + ops.log(1 + ops.exp(-size))


def _prior() -> Distribution:
    return distributions.Normal(0.0, 1.0)


def _codes(posterior: Distribution, noise: KerasTensor) -> KerasTensor:
    """Shaped (draws, images, latent)."""
    return posterior.loc + posterior.scale * ops.transpose(noise, (1, 0, 2))

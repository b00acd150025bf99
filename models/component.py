"""One VAE: an encoder and a decoder, each a trunk and a head."""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from itertools import chain
from math import log, prod
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import KerasTensor, ops

from lifelong_vae.lazy import Tensor
from lifelong_vae.models.backend import distributions, fold, fused, normal, uniform
from lifelong_vae.models.likelihood import RECONSTRUCTION_LOSSES
from lifelong_vae.models.network import DECODER, ENCODER, PARTS, VAE, Network, PartNames
from lifelong_vae.models.networks import sizes
from lifelong_vae.models.networks.blocks import Shape
from lifelong_vae.models.priors.gaussian import FittedGaussian

Distribution = Any
Objective = tuple[tuple[str, ...], Callable[..., Tensor]]
"""The parts to train, and a function from (images, noise, trainable, labels) to image losses."""

_SMALLEST_SCALE = 1e-6  # A softplus can round to 0, where the KL is infinite.


class PriorInputs(NamedTuple):
    """What a fitted prior needs from a training step, besides the codes."""

    labels: Tensor
    weights: Tensor
    key: Tensor


class Component(keras.layers.Layer):
    """A VAE made of named parts, any of which it may share with other components.

    Images here are floats in the network's pixel range. `trainable` names the parts that
    the caller is training: only those run in training mode. All randomness comes in as
    arguments; `noise` is standard normal, shaped (images, draws, `noise_width`).
    A subclass may make a `condition` for its decoder, perhaps from the `labels` of training.
    A caller that already has the encoder trunk's outputs may pass them as `trunk_outputs`.
    """

    simultaneous = False
    """Whether all the objectives' gradients are computed before any of them is applied."""

    def __init__(
        self, network: Network, parts: Mapping[str, keras.layers.Layer], **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.network = network
        self.parts = {name: parts[name] for name in network.parts}
        self.build_parts()
        if "prior" in self.parts and not self.parts["prior"].built:
            self.parts["prior"].build((None, network.latent))
        self.built = True

    def build_parts(self) -> None:
        self.build_chain(ENCODER, (None, *self.network.image_shape))
        self.build_chain(DECODER, (None, self.network.latent + self.network.label_inputs))

    def build_chain(self, names: Iterable[str], shape: Shape) -> Shape:
        """Builds parts that feed one another, and returns the last one's output shape."""
        for name in filter(self.parts.__contains__, names):
            shape = self.parts[name](KerasTensor(shape)).shape
        return shape

    @cached_property
    def multiplications(self) -> dict[str, int]:
        """The number of multiplications in each part, for one image."""
        return {name: sizes.multiplications(part) for name, part in self.parts.items()}

    @cached_property
    def activations(self) -> int:
        return sum(map(sizes.activations, self.parts.values()))

    @cached_property
    def convolutional(self) -> bool:
        return any(len(weight.shape) == 4 for weight in self.weights)

    @cached_property
    def variables_read(self) -> list[keras.Variable]:
        """This component's variables, and any of other components that its parts read."""
        borrowed = (getattr(part, "borrowed", ()) for part in self.parts.values())
        return list(chain(self.variables, *borrowed))

    @cached_property
    def has_statistics(self) -> bool:
        """Whether it has batch normalisation, or the like."""
        parts = (part for part in self.parts.values() if part is not self.fitted_prior)
        return any(part.non_trainable_weights for part in parts)

    @property
    def fitted_prior(self) -> FittedGaussian | None:
        """A prior that is fitted to the codes. The ELBO's KL then stays that from N(0, I)."""
        prior = self.parts.get("prior")
        return prior if isinstance(prior, FittedGaussian) else None

    @property
    def noise_width(self) -> int:
        return self.network.latent

    def objectives(self) -> dict[str, Objective]:
        """The training objectives by name. Each gets an optimiser of its own."""
        return {"model": (VAE, self)}

    def weights_by_objective(self, trainable: PartNames) -> dict[str, list[keras.Variable]]:
        """The weights that each objective trains in those parts. One with none is left out."""
        weights = {
            name: self.trainable_weights_of(part for part in parts if part in trainable)
            for name, (parts, _) in self.objectives().items()
        }
        return {name: trained for name, trained in weights.items() if trained}

    def apply(self, name: str, inputs: Tensor, trainable: PartNames = (), **options: Any) -> Tensor:
        outputs = self.parts[name](inputs, training=name in trainable, **options)
        return keras.tree.map_structure(lambda output: ops.cast(output, "float32"), outputs)

    def register_classes(self, labels: np.ndarray) -> None:
        """Tells a class-conditional generator that its samples may be of these classes too."""

    def count_arrivals(self, labels: np.ndarray | None) -> None:
        """A fitted prior draws each class as often as its images have arrived."""
        if self.fitted_prior and labels is not None:
            self.fitted_prior.count(labels)

    def class_counts(self) -> np.ndarray | None:
        """How much it has learned of each class, or None if it cannot draw a chosen class."""
        return self.fitted_prior.class_counts.numpy()[1:] if self.fitted_prior else None

    def condition(self, images: Tensor, noise: Tensor, labels: Tensor = None) -> Tensor:
        return None

    def features(self, trunk_outputs: Tensor, condition: Tensor = None) -> Tensor:
        """The inputs of the encoder's head."""
        return trunk_outputs

    def encode(
        self,
        images: Tensor,
        trainable: PartNames = (),
        condition: Tensor = None,
        trunk_outputs: Tensor = None,
    ) -> Distribution:
        """q(z|x)."""
        if "likelihood" in self.parts:
            images = self.apply("likelihood", images, trainable)
        if trunk_outputs is None:
            trunk_outputs = self.apply("encoder_trunk", images, trainable)
        features = self.features(trunk_outputs, condition)
        return self.posterior_from(self.apply("encoder_head", features, trainable))

    def posterior_from(self, outputs: Tensor) -> Distribution:
        """The diagonal Gaussian that an encoder head's outputs describe."""
        mean, spread = ops.split(outputs, 2, axis=-1)
        positive = ops.exp if self.network.spread == "exp" else ops.softplus
        return distributions.Normal(mean, positive(spread) + _SMALLEST_SCALE)

    def decode(self, codes: Tensor, condition: Tensor = None) -> Tensor:
        """The mean of p(x|z)."""
        outputs = self.decoder_outputs(codes, (), condition)
        return ops.sigmoid(outputs) if self.network.likelihood == "bernoulli" else outputs

    def codes(self, images: Tensor, noise: Tensor) -> Tensor:
        """The inputs of `decode`: posterior means, and any condition that the decoder reads."""
        condition = self.condition(images, noise)
        mean = self.encode(images, (), condition).loc
        return mean if condition is None else ops.concatenate([mean, condition], axis=1)

    def reconstruct(self, images: Tensor, noise: Tensor) -> Tensor:
        condition = self.condition(images, noise)
        return self.decode(draw_from(self.encode(images, (), condition), noise)[0], condition)

    def decoder_outputs(
        self, codes: Tensor, trainable: PartNames = (), condition: Tensor = None
    ) -> Tensor:
        features = self.apply("decoder_trunk", codes, trainable)
        outputs = self.cropped(self.apply("decoder_head", features, trainable))
        return self.parts["likelihood"].restored(outputs) if "likelihood" in self.parts else outputs

    def cropped(self, outputs: Tensor) -> Tensor:
        """Upsampling overshoots an image size that is not a multiple of the strides."""
        height, width, _ = self.network.image_shape
        return outputs if outputs.shape[1] == height else outputs[:, :height, :width]

    def call(
        self,
        images: Tensor,
        noise: Tensor,
        trainable: PartNames = (),
        bound: str = "elbo",
        labels: Tensor = None,
        trunk_outputs: Tensor = None,
        for_prior: PriorInputs | None = None,
    ) -> Tensor:
        """Each image's loss: the negative of its `elbo`, `sampled_elbo` or `iwae` bound.

        The first has the analytic KL, and the second estimates it from the draws of z.
        """
        condition = self.condition(images, noise, labels)
        posterior = self.encode(images, trainable, condition, trunk_outputs)
        return self.negative_elbo(images, posterior, noise, trainable, bound, condition, for_prior)

    def gate_losses(self, images: Tensor, noise: Tensor, labels: Tensor = None) -> Tensor:
        """The loss by which LIMix's gate scores each image."""
        return self(images, noise)

    def negative_elbo(
        self,
        images: Tensor,
        posterior: Distribution,
        noise: Tensor,
        trainable: PartNames = (),
        bound: str = "elbo",
        condition: Tensor = None,
        for_prior: PriorInputs | None = None,
    ) -> Tensor:
        """The loss of `call`, for a given posterior. A condition allows only one draw of z.

        With `for_prior`, the fitted prior learns the codes too, and its own loss is added.
        """
        codes = draw_from(posterior, noise)
        draws, count, latent = ops.shape(codes)
        outputs = self.decoder_outputs(ops.reshape(codes, (-1, latent)), trainable, condition)
        size = prod(self.network.image_shape)
        outputs = ops.reshape(outputs, (draws, count, size))
        targets = ops.reshape(images, (count, size))
        if "likelihood" in self.parts:
            reconstruction_loss = self.parts["likelihood"].losses_of(outputs, targets)
        else:
            reconstruction_loss = RECONSTRUCTION_LOSSES[self.network.likelihood](outputs, targets)
        beta = self.network.kl_weight
        if bound == "elbo":
            losses = ops.mean(reconstruction_loss, axis=0) + beta * self.kl(posterior, codes)
        elif bound == "sampled_elbo":
            losses = ops.mean(reconstruction_loss - beta * self.log_ratio(posterior, codes), axis=0)
        else:
            log_ratio = self.log_ratio(posterior, codes, is_likelihood=not trainable)
            losses = log(draws) - ops.logsumexp(log_ratio - reconstruction_loss, axis=0)
        if self.fitted_prior and for_prior:
            # A flow draws better images from the means. A density needs the codes' true spread.
            fitted = codes[0] if self.network.is_density else posterior.loc
            losses += self.fitted_prior.update(ops.stop_gradient(fitted), *for_prior)
        return losses

    @property
    def _elbo_trains_prior(self) -> bool:
        return "prior" in self.parts and not self.fitted_prior

    def log_ratio(
        self, posterior: Distribution, codes: Tensor, is_likelihood: bool = False
    ) -> Tensor:
        """log p(z) − log q(z|x) for codes shaped (draws, images, latent).

        A fitted prior is p(z) only in a likelihood, and takes no part in training the VAE.
        """
        if not (self._elbo_trains_prior or (self.fitted_prior and is_likelihood)):
            return ops.sum(prior().log_prob(codes) - posterior.log_prob(codes), axis=-1)
        log_prior = self.parts["prior"].log_prob(ops.reshape(codes, (-1, self.network.latent)))
        log_posterior = ops.sum(posterior.log_prob(codes), axis=-1)
        return ops.reshape(log_prior, ops.shape(log_posterior)) - log_posterior

    def kl(self, posterior: Distribution, codes: Tensor) -> Tensor:
        """Each image's KL in the ELBO. For a prior that the ELBO trains, the codes estimate it."""
        if self._elbo_trains_prior:
            return -ops.mean(self.log_ratio(posterior, codes), axis=0)
        return divergence(posterior, prior())

    def draw_codes(
        self, count: int, key: Tensor, sampling: str = "gaussian", labels: Tensor = None
    ) -> Tensor:
        """Codes from the prior, or from the Uniform(−1, 1) of the authors' scripts."""
        shape = (count, self.network.latent)
        if "prior" in self.parts:
            noise = normal(fold(key, 0), shape), uniform(fold(key, 1), (count,))
            further = (labels, fold(key, 2)) if self.fitted_prior else ()
            return self.parts["prior"].sample(*noise, *further)
        if sampling == "uniform":
            return 2 * uniform(key, shape) - 1
        return normal(key, shape)

    def interpolate(self, ends: Tensor, shares: Tensor) -> Tensor:
        """Codes that lie those shares of the way from one of the two `ends` to the other."""
        line, latent = ends[:1] + shares[:, None] * (ends[1:] - ends[:1]), self.network.latent
        if not self.fitted_prior:
            return line
        path = self.fitted_prior.interpolate(ends[:, :latent], shares)
        return ops.concatenate([path, line[:, latent:]], axis=1)

    def draw_noise(self, count: int, key: Tensor, draws: int = 1) -> Tensor:
        return normal(key, (count, draws, self.noise_width))

    def host_noise(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """One draw of noise for each image, from NumPy."""
        return rng.standard_normal((count, 1, self.noise_width), np.float32)

    def observe(self, pixels: Tensor, key: Tensor) -> Tensor:
        """Training images from uint8 pixels, binarised afresh for a Bernoulli decoder."""
        if self.network.likelihood == "bernoulli":
            return _binarise(pixels, uniform(key, tuple(pixels.shape)))
        return self.network.from_pixels(ops.cast(pixels, "float32"))

    def update_ema(self, other: "Component", share: float, names: Iterable[str] = PARTS) -> None:
        """Moves the named parts' weights `share` of the way to those of `other`.

        A fitted prior's statistics are copied, because eigenvectors cannot be averaged.
        """
        statistics = set(map(id, self.fitted_prior.statistics if self.fitted_prior else ()))
        for name in filter(self.parts.__contains__, names):
            for ema, goal in zip(self.parts[name].weights, other.parts[name].weights, strict=True):
                moved = ops.array(1 if id(ema) in statistics else share, "float32")
                ema.assign(_interpolate(ema.value, goal.value, moved))

    def trainable_weights_of(self, names: Iterable[str] = PARTS) -> list[keras.Variable]:
        parts = [self.parts[name] for name in names if name in self.parts]
        return [weight for part in parts for weight in part.trainable_weights]


def divergence(posterior: Distribution, other: Distribution) -> Tensor:
    """KL(posterior ‖ other) for each image."""
    return ops.sum(distributions.kl_divergence(posterior, other), axis=-1)


def count_parameters(components: Iterable[Component]) -> int:
    """Counts the trainable parameters. A shared one counts once."""
    weights = chain.from_iterable(component.trainable_weights_of() for component in components)
    return sum({id(weight): prod(weight.shape) for weight in weights}.values())


@fused
def _binarise(pixels: Tensor, uniforms: Tensor) -> Tensor:
    return ops.cast(255 * uniforms < ops.cast(pixels, "float32"), "float32")


@fused
def _interpolate(start: Tensor, end: Tensor, share: Tensor) -> Tensor:
    return (1 - share) * start + share * end


def prior() -> Distribution:
    return distributions.Normal(0.0, 1.0)


def draw_from(posterior: Distribution, noise: Tensor) -> Tensor:
    """Reparameterised draws of z, shaped (draws, images, latent)."""
    epsilon = noise[..., : posterior.loc.shape[-1]]
    return posterior.loc + posterior.scale * ops.transpose(epsilon, (1, 0, 2))

"""The components that also classify: OCM's, LIMix's two forms (§J), and the GAN baseline's."""

from functools import partial
from math import prod

import numpy as np
from keras import ops

from lifelong_vae.lazy import Tensor
from lifelong_vae.models.backend import categorical, fold, input_gradient
from lifelong_vae.models.component import (
    Component,
    Objective,
    PriorInputs,
    divergence,
    draw_from,
    prior,
)
from lifelong_vae.models.network import CLASSIFIER, DECODER, ENCODER, PARTS, VAE, PartNames

_TEMPERATURE = 0.1
_PENALTY_WEIGHT = 10
ON_BATCH_STATISTICS = ("classifier_head",)
"""Pass this as `trainable` to make a standardised trunk use batch statistics, and nothing else."""


class VaeWithClassifier(Component):
    """OCM's component: a VAE and a classifier that are independent of each other."""

    def build_parts(self) -> None:
        super().build_parts()
        self.build_beside(CLASSIFIER, self.network.classifier_noise)

    def build_beside(self, names: tuple[str, ...], extra: int) -> None:
        """Builds a trunk, and a head that reads the trunk's outputs and `extra` more inputs."""
        features = self.build_chain(names[:1], (None, *self.network.image_shape))
        self.build_chain(names[1:], (None, prod(features[1:]) + extra) if extra else features)

    @property
    def noise_width(self) -> int:
        return self.network.latent + self.network.classifier_noise

    def objectives(self) -> dict[str, Objective]:
        return {**super().objectives(), "classifier": (CLASSIFIER, self.classifier_losses)}

    def classifier_features(self, images: Tensor, trainable: PartNames) -> Tensor:
        """The trunk's outputs. The head keeps any statistics, and so decides which are used."""
        standardisers = [
            partial(statistics.standardise, training="classifier_head" in trainable)
            for statistics in getattr(self.parts["classifier_head"], "statistics", ())
        ]
        options = {"standardisers": standardisers} if standardisers else {}
        return self.apply("classifier_trunk", images, trainable, **options)

    def head_inputs(self, images: Tensor, noise: Tensor, trainable: PartNames) -> Tensor:
        features = self.classifier_features(images, trainable)
        if count := self.network.classifier_noise:
            features = _beside(features, 2 * prior().cdf(noise[:, 0, -count:]) - 1)
        return features

    def logits(self, images: Tensor, noise: Tensor, trainable: PartNames = ()) -> Tensor:
        return self.apply("classifier_head", self.head_inputs(images, noise, trainable), trainable)

    def penultimate(self, images: Tensor, noise: Tensor) -> Tensor:
        return self.features_and_logits(images, noise)[0]

    def features_and_logits(
        self, images: Tensor, noise: Tensor, trainable: PartNames = ()
    ) -> tuple[Tensor, Tensor]:
        """The features are the inputs of the head's last layer, or of a head that is no stack."""
        features, head = self.head_inputs(images, noise, trainable), self.parts["classifier_head"]
        *hidden, last = getattr(head, "stack", getattr(head, "layers", [head]))
        for layer in hidden:
            features = layer(features, training="classifier_head" in trainable)
        flat = ops.reshape(features, (-1, prod(features.shape[1:])))
        return ops.cast(flat, "float32"), ops.cast(last(features), "float32")

    def predict(self, images: Tensor, noise: Tensor, trainable: PartNames = ()) -> Tensor:
        return ops.argmax(self.logits(images, noise, trainable), axis=-1)

    def classifier_losses(
        self,
        images: Tensor,
        noise: Tensor,
        trainable: PartNames,
        labels: Tensor,
    ) -> Tensor:
        return self.cross_entropy(self.logits(images, noise, trainable), labels)

    def cross_entropy(self, logits: Tensor, labels: Tensor) -> Tensor:
        return -ops.sum(self.one_hot(labels) * ops.log_softmax(logits), axis=-1)

    def one_hot(self, labels: Tensor) -> Tensor:
        return ops.one_hot(labels, self.network.classes)


class ClassConditionalVae(VaeWithClassifier):
    """As in LIMix's scripts: a VAE whose decoder reads [z, y], beside a classifier.

    y is a Gumbel-softmax sample of the classifier's output, so scoring needs no label.
    """

    simultaneous = True

    @property
    def noise_width(self) -> int:
        return super().noise_width + self.network.classes

    def objectives(self) -> dict[str, Objective]:
        reached = PARTS if self.network.label_gradient or self.network.joint_loss else VAE
        return {**super().objectives(), "model": (reached, self.generator_losses)}

    def generator_losses(
        self,
        images: Tensor,
        noise: Tensor,
        trainable: PartNames,
        labels: Tensor,
        trunk_outputs: Tensor = None,
        for_prior: PriorInputs | None = None,
    ) -> Tensor:
        network = self.network
        if not (network.label_gradient or network.joint_loss):
            given = {"labels": labels, "trunk_outputs": trunk_outputs, "for_prior": for_prior}
            return self(images, noise, trainable=trainable, **given)
        logits = self.logits(images, noise, trainable)
        y = self.gumbel_softmax(logits, noise)
        y = y if network.label_gradient else ops.stop_gradient(y)
        posterior = self.encode(images, trainable, trunk_outputs=trunk_outputs)
        losses = self.negative_elbo(images, posterior, noise, trainable, "elbo", y, for_prior)
        return losses + self.cross_entropy(logits, labels) if network.joint_loss else losses

    def gate_losses(self, images: Tensor, noise: Tensor, labels: Tensor = None) -> Tensor:
        """The generator's loss, as training would see it."""
        labels = labels if self.network.joint_loss else None
        return self.generator_losses(images, noise, ON_BATCH_STATISTICS, labels)

    def spare_noise(self, noise: Tensor) -> Tensor:
        """The part of each image's standard normal noise that z does not use."""
        return noise[:, 0, self.network.latent :]

    def condition(self, images: Tensor, noise: Tensor, labels: Tensor = None) -> Tensor:
        return self.gumbel_softmax(self.logits(images, noise), noise)

    def gumbel_softmax(self, logits: Tensor, noise: Tensor) -> Tensor:
        gumbel = -ops.log(-prior().log_cdf(self.spare_noise(noise)[:, : self.network.classes]))
        return ops.softmax((logits + gumbel) / _TEMPERATURE)

    def decoder_outputs(
        self, codes: Tensor, trainable: PartNames = (), condition: Tensor = None
    ) -> Tensor:
        """Without a condition, `codes` end with their y."""
        whole = codes if condition is None else _beside(codes, condition)
        return super().decoder_outputs(whole, trainable)

    def register_classes(self, labels: np.ndarray) -> None:
        (known,) = self.parts["known_classes"].weights
        known.assign(np.maximum(known.numpy(), np.isin(np.arange(self.network.classes), labels)))

    def class_counts(self) -> np.ndarray:
        return self.parts["known_classes"].weights[0].numpy()

    def draw_codes(
        self, count: int, key: Tensor, sampling: str = "gaussian", labels: Tensor = None
    ) -> Tensor:
        """Draws z, and without `labels`, a class uniformly from those that it has seen."""
        (known,) = self.parts["known_classes"].weights
        labels = categorical(fold(key, 0), known, count) if labels is None else labels
        codes = super().draw_codes(count, fold(key, 1), sampling, labels)
        return _beside(codes, self.one_hot(labels))


class Cvae(ClassConditionalVae):
    """Eq. 52–53: q(z|x, y), p(x|y, z) and p(y|x, z). It predicts with z from the prior."""

    simultaneous = False

    def build_parts(self) -> None:
        network = self.network
        self.build_chain(DECODER, (None, network.latent + network.classes))
        self.build_beside(ENCODER, network.classes)
        self.build_beside(CLASSIFIER, network.latent)

    @property
    def noise_width(self) -> int:
        return 2 * self.network.latent

    def objectives(self) -> dict[str, Objective]:
        classifier = (ENCODER + CLASSIFIER, self.classifier_losses)
        return {**super().objectives(), "classifier": classifier}

    def head_inputs(self, images: Tensor, noise: Tensor, trainable: PartNames) -> Tensor:
        return _beside(self.classifier_features(images, trainable), self.spare_noise(noise))

    def classifier_losses(
        self,
        images: Tensor,
        noise: Tensor,
        trainable: PartNames,
        labels: Tensor,
    ) -> Tensor:
        posterior = self.encode(images, trainable, self.one_hot(labels))
        features = self.classifier_features(images, trainable)
        inputs = _beside(features, draw_from(posterior, noise)[0])
        logits = self.apply("classifier_head", inputs, trainable)
        return self.cross_entropy(logits, labels) + divergence(posterior, prior())

    def condition(self, images: Tensor, noise: Tensor, labels: Tensor = None) -> Tensor:
        """y is the true label if it is given, as in training, and otherwise the prediction."""
        return self.one_hot(self.predict(images, noise) if labels is None else labels)

    def features(self, trunk_outputs: Tensor, condition: Tensor = None) -> Tensor:
        return _beside(trunk_outputs, condition)


class Gan(ClassConditionalVae):
    """A class-conditional WGAN-GP with an auxiliary classifier. The encoder is its critic."""

    simultaneous = False

    def objectives(self) -> dict[str, Objective]:
        generator, critic = (DECODER, self.adversarial_losses), (ENCODER, self.critic_losses)
        return {**super().objectives(), "model": generator, "critic": critic}

    def critic(self, images: Tensor) -> Tensor:
        return self.apply("encoder_head", self.apply("encoder_trunk", images))[:, 0]

    def fakes(self, noise: Tensor, trainable: PartNames, labels: Tensor) -> Tensor:
        codes = noise[:, 0, : self.network.latent]
        return self.decoder_outputs(codes, trainable, self.one_hot(labels))

    def adversarial_losses(
        self,
        images: Tensor,
        noise: Tensor,
        trainable: PartNames,
        labels: Tensor,
    ) -> Tensor:
        fakes = self.fakes(noise, trainable, labels)
        return self.cross_entropy(self.logits(fakes, noise), labels) - self.critic(fakes)

    def critic_losses(
        self,
        images: Tensor,
        noise: Tensor,
        trainable: PartNames,
        labels: Tensor,
    ) -> Tensor:
        fakes = self.fakes(noise, trainable, labels)
        share = prior().cdf(self.spare_noise(noise)[:, :1, None, None])
        gradients = input_gradient(self.critic, fakes + share * (images - fakes))
        # The square root has no gradient at 0.
        gradient_norm = ops.sqrt(ops.sum(ops.square(gradients), axis=(1, 2, 3)) + 1e-12)
        penalty = _PENALTY_WEIGHT * ops.square(gradient_norm - 1)
        return self.critic(fakes) - self.critic(images) + penalty

    def draw_codes(
        self, count: int, key: Tensor, sampling: str = "gaussian", labels: Tensor = None
    ) -> Tensor:
        """`sampling` is ignored, because the generator was trained only on Gaussian codes."""
        return super().draw_codes(count, key, "gaussian", labels)


def _beside(features: Tensor, vectors: Tensor) -> Tensor:
    return ops.concatenate([ops.reshape(features, (-1, prod(features.shape[1:]))), vectors], -1)

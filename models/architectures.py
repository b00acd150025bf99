"""The papers' networks and ours, made of the layers in `networks/`. Importing loads no backend."""

from collections.abc import Sequence
from math import prod
from typing import Any, ClassVar

from lifelong_vae.lazy import keras, networks
from lifelong_vae.models.network import NETWORKS, PRIORS, Layer, Network


class LimixVae(Network):
    """LIMix's Appendix K.1: the 32×32 network, or from 64×64 up, the large one."""

    has_density = False

    @property
    def is_large(self) -> bool:
        """LIMix's classifying models use the 32×32 network at any image size."""
        return self.image_size >= 64 and self.family in ("vae", "vae_with_classifier")

    @property
    def latent(self) -> int:
        return 256 if self.is_large else 100

    @property
    def pixel_range(self) -> tuple[float, float]:
        return -1.0 if self.is_large else 0.0, 1.0

    def encoder_trunk(self) -> Layer:
        if self.is_large:
            return networks.limix.EncoderTrunk64(self.width * self.variant.wider_at_64, self.norm)
        # A GAN's encoder is its critic, whose gradient penalty rules out normalisation.
        norm = None if self.family == "gan" else self.norm
        return networks.limix.EncoderTrunk32(self.width, norm)

    def encoder_head(self) -> Layer:
        if self.family == "gan":
            return networks.DenseBlock(1)
        if self.is_large:
            hidden, width = 1024 * self.variant.wider_at_64, self.width * self.variant.wider_at_64
            return networks.limix.EncoderHead64(self.latent, hidden, width, self.norm)
        return networks.limix.EncoderHead32(self.latent, 1024 * self.variant.wider_at_32)

    @property
    def decoder_width(self) -> float:
        return self.width * (1 if self.is_large else self.variant.wider_at_32)

    def decoder_trunk(self) -> Layer:
        trunk = networks.limix.DecoderTrunk64 if self.is_large else networks.limix.DecoderTrunk32
        return trunk(self.image_size, self.decoder_width, self.norm, self.variant.deep_trunk)

    def decoder_head(self) -> Layer:
        head = networks.limix.DecoderHead64 if self.is_large else networks.limix.DecoderHead32
        return head(self.decoder_width, self.norm, self.variant.deep_trunk)


class GreyLimixVae(LimixVae):
    """The VAE of LIMix's Split and Permuted MNIST."""

    channels = 1

    def decoder_trunk(self) -> Layer:
        return networks.limix.GreyDecoderTrunk(self.decoder_width, self.norm)

    def decoder_head(self) -> Layer:
        size, width = self.image_size, self.decoder_width
        return networks.limix.GreyDecoderHead(size, width, self.norm, by_unit=self.exact_layers)


class TranslationUNet(Network):
    """Both encoders are shared trunks, except for the layer that gives μ and σ. If that were
    frozen, a later task's codes would lie far from the prior, from which test time draws them.
    """

    latent = 8
    pixel_range = (-1.0, 1.0)

    def encoder_trunk(self) -> Layer:
        return networks.unet.TargetEncoder(self.image_size, self.width, self.norm)

    def encoder_head(self) -> Layer:
        return networks.DenseBlock(2 * self.latent)

    def decoder_trunk(self) -> Layer:
        return networks.unet.UNetDown(self.image_size, self.width)

    def decoder_head(self) -> Layer:
        return networks.unet.UNetUp(self.image_size, self.width, self.norm)


class DensityVae(Network):
    """OCM's §H.1: the VAE for grey images, with two hidden layers of 200 on each side."""

    channels = 1
    spread = "exp"

    def encoder_trunk(self) -> Layer:
        return networks.blocks.mlp([200], "tanh")

    def encoder_head(self) -> Layer:
        return networks.Stack([networks.blocks.mlp([200], "tanh"), super().encoder_head()])

    def decoder_trunk(self) -> Layer:
        return networks.blocks.mlp([200], "tanh")

    def decoder_head(self) -> Layer:
        return networks.Stack([networks.blocks.mlp([200], "relu"), super().decoder_head()])


class ColourVae(Network):
    """OCM's §H.1: the dense VAE for colour images. `width` scales its layers, to 200 at least."""

    has_density = False
    latent = 200

    def mlp(self, *units: int) -> Layer:
        scaled = [max(self.latent, round(size * self.width)) for size in units]
        return networks.blocks.mlp(scaled, "leaky_relu")

    def encoder_trunk(self) -> Layer:
        return self.mlp(2000, 1500, 1000)

    def encoder_head(self) -> Layer:
        return networks.Stack([self.mlp(600, 300, 200), super().encoder_head()])

    def decoder_trunk(self) -> Layer:
        return self.mlp(200, 300, 600)

    def decoder_head(self) -> Layer:
        return networks.Stack([self.mlp(1000, 1500, 2000), super().decoder_head()])


class ShallowVae(Network):
    """Our colour VAE for a CPU. It has one hidden layer on each side, where OCM's has six."""

    has_density = False
    latent = 200

    def encoder_trunk(self) -> Layer:
        centring = keras.layers.Rescaling(1.0, offset=-0.5)
        return networks.Stack([centring, networks.blocks.mlp([300], "leaky_relu")])

    def decoder_trunk(self) -> Layer:
        return networks.blocks.mlp([300], "leaky_relu")


class GridVae(Network):
    """Our VAE for sharp reconstructions at any size. Each 4×4 block of pixels has a few latents."""

    @property
    def grid(self) -> tuple[int, int, int]:
        """Unless `block_latents` is set, the latents number at most 1/8 of an image's values."""
        side = -(-self.image_size // 4)
        return side, side, self.block_latents or max(1, prod(self.image_shape) // 8 // side**2)

    @property
    def latent(self) -> int:
        return prod(self.grid)

    def encoder_trunk(self) -> Layer:
        return networks.grid.GridEncoderTrunk(self.width)

    def encoder_head(self) -> Layer:
        return networks.grid.GridEncoderHead(self.grid[2], self.width)

    def decoder_trunk(self) -> Layer:
        return networks.grid.GridDecoderTrunk(self.grid, self.width)

    def decoder_head(self) -> Layer:
        return networks.grid.GridDecoderHead(self.channels, self.width, self.output_activation)


class GreyGridVae(GridVae):
    channels = 1


class OnFeatures(Network):
    """A linear VAE of a backbone's features, which come as images of one pixel."""

    has_density = False
    latent = 32
    steps_per_deviation: ClassVar[int] = 12
    """A feature is quantised to a byte, with this many levels to a standard deviation."""

    @property
    def image_shape(self) -> tuple[int, int, int]:
        return 1, 1, self.features

    @property
    def pixel_range(self) -> tuple[float, float]:
        """Feature vectors of any length get a norm near 16, so that learning rates carry over."""
        step = 16 / self.features**0.5 / self.steps_per_deviation
        return -128 * step, 127 * step

    def decoder_head(self) -> Layer:
        return networks.GridBlock(1, self.features, initializer="glorot")


class OnVectors(Network):
    """For a user's vectors, which come standardised and shaped as images of one pixel.

    Its trunks do nothing, so every component has its own layers and its own running statistics.
    """

    pixel_dtype = "float32"
    pixel_range = (-4.0, 4.0)
    """Only for a method that needs bounds. The network itself has none."""

    @property
    def image_shape(self) -> tuple[int, int, int]:
        return 1, 1, self.features

    @property
    def latent(self) -> int:
        return min(32, self.features)

    def encoder_head(self) -> Layer:
        return networks.Stack([networks.blocks.mlp([128], "tanh"), super().encoder_head()])

    def decoder_head(self) -> Layer:
        outputs = networks.GridBlock(1, self.features, initializer="glorot")
        return networks.Stack([networks.blocks.mlp([128], "leaky_relu"), outputs])

    def part(self, name: str) -> Layer:
        if name == "likelihood":
            return networks.vectors.GaussianLikelihood(self.features, self.likelihood == "gaussian")
        return super().part(name)

    def classifier_head(self) -> Layer:
        head = super().classifier_head()
        if self.classifier_layers == "linear":  # A discriminant sets its weights in closed form.
            return head
        # As behind a backbone, a row's length is at most about 16, so that rates carry over.
        gain = min(1, 16 / self.features**0.5)
        return networks.Stack([networks.vectors.RunningStandardisation(gain), *head.stack])

    def from_pixels(self, pixels: Any) -> Any:
        return pixels

    def as_pixels(self, images: Any) -> Any:
        return images


class CnDpmExpert(Network):
    """CN-DPM's expert for grey images. A later expert is narrow, and also reads earlier ones."""

    channels = 1
    latent = 16
    spread = "exp"

    def part_after(self, name: str, earlier: Sequence[Layer]) -> Layer:
        outputs = {"encoder_head": 2 * self.latent, "classifier_head": self.classes}
        return self.column(name, outputs[name], earlier) if name in outputs else self.part(name)

    def column(self, name: str, outputs: int, earlier: Sequence[Layer]) -> Layer:
        return networks.lateral.dense_column(16 if earlier else 64, outputs, earlier)

    def decoder_head(self) -> Layer:
        hidden = [networks.DenseBlock(64, "relu", initializer="fan_in") for _ in range(2)]
        picture = networks.GridBlock(self.image_size, 1, self.output_activation, None, "fan_in")
        return networks.Stack([*hidden, picture])


class ColourCnDpmExpert(CnDpmExpert):
    channels = 3
    latent = 64

    def column(self, name: str, outputs: int, earlier: Sequence[Layer]) -> Layer:
        if name == "encoder_head":
            return networks.lateral.convolutional_column(4 if earlier else 32, outputs, earlier)
        return networks.lateral.residual_column(4 if earlier else 20, outputs, earlier)

    def decoder_head(self) -> Layer:
        doubling: dict[str, Any] = {"stride": 2, "kernel": 4, "initializer": "fan_in"}
        stack = [
            networks.DenseBlock(128, "relu", initializer="fan_in"),
            networks.GridBlock(-(-self.image_size // 4), 64, "relu", initializer="fan_in"),
            networks.DeconvBlock(32, "relu", **doubling),
            networks.DeconvBlock(3, self.output_activation, **doubling),
        ]
        return networks.Stack(stack)


def fitted_gaussian(network: Network) -> Layer:
    from lifelong_vae.models.priors.gaussian import FittedGaussian

    return FittedGaussian(network)


def flow(network: Network) -> Layer:
    from lifelong_vae.models.priors.flow import Flow

    return Flow(network)


PRIORS.update(fitted=fitted_gaussian, flow=flow)
NETWORKS.update(grid=GridVae, grey_grid=GreyGridVae)
NETWORKS.update(cndpm=CnDpmExpert, cndpm_colour=ColourCnDpmExpert)
NETWORKS.update(grey=DensityVae, colour=ColourVae, convolutional=LimixVae, shallow=ShallowVae)

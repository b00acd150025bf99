"""The papers' networks, as tables of layers."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import ceil
from typing import Any

TRUNKS = ("encoder_trunk", "decoder_trunk")
HEADS = ("encoder_head", "decoder_head")
ENCODER = ("encoder_trunk", "encoder_head")
DECODER = ("decoder_trunk", "decoder_head")
PARTS = ENCODER + DECODER


@dataclass(frozen=True)
class Block:
    """A layer with weights, then perhaps a normalisation, then an activation."""

    kind: str
    """`dense`, `convolution`, `transposed`, or `grid`: dense, reshaped to side × side × units."""
    units: int
    activation: str = "linear"
    normalised: bool = False
    stride: int = 1
    side: int = 1
    initializer: str = "normal"
    """`normal`, with a deviation of 0.02, or `glorot`."""


@dataclass(frozen=True)
class Network:
    """What every component of a mixture looks like."""

    image_shape: tuple[int, int, int]
    pixel_range: tuple[float, float]
    latent: int
    blocks: Mapping[str, tuple[Block, ...]]
    batch_norm: bool
    """Without it, normalisations never see a batch's statistics, and only scale and shift."""
    likelihood: str = "squared_error"
    """Or `bernoulli`: the decoder gives logits, and training images are binarised."""
    spread: str = "softplus"
    """Or `exp`: what makes σ from the encoder's output."""

    @property
    def convolutional(self) -> bool:
        return any(block.kind == "convolution" for block in self.blocks["encoder_trunk"])

    def from_pixels(self, pixels: Any) -> Any:
        """Floats from 0 to 255, moved to the network's range."""
        low, high = self.pixel_range
        return pixels * ((high - low) / 255) + low

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> "Network":
        blocks = {name: tuple(Block(**each) for each in config["blocks"][name]) for name in PARTS}
        tuples = {name: tuple(config[name]) for name in ("image_shape", "pixel_range")}
        return cls(**{**config, **tuples, "blocks": blocks})


def limix_network(
    image_size: int, width: float = 1.0, batch_norm: bool = False, variant: str = "limix"
) -> Network:
    """Appendix K.1: the 64×64 network from that size up, and the 32×32 one below it.

    `width` scales the channels of the hidden convolutions. The variants `be`, `lgm` and
    `curl` are those baselines' versions of the network.
    """
    large = image_size >= 64
    latent = 256 if large else 100

    def channels(count: int) -> int:
        return max(1, round(count * width))

    def down(count: int) -> Block:
        return Block("convolution", channels(count), "leaky_relu", normalised=True, stride=2)

    def up(count: int, stride: int) -> Block:
        return Block("transposed", channels(count), "relu", normalised=True, stride=stride)

    if large:
        wider = {"lgm": 3, "curl": 2}.get(variant, 1)
        encoder = [down(count * wider) for count in (64, 128, 256, 512)]
        encoder[0] = replace(encoder[0], normalised=False)
        hidden, first, side = 1024 * wider, 256, ceil(image_size / 8)
        decoder = [up(256, 2), up(256, 1), up(256, 2), up(256, 1), up(128, 2)]
        encoder_cut, decoder_cut = 3, 6 if variant == "be" else 4
    else:
        wider = 2 if variant == "lgm" else 1
        encoder = [down(count) for count in (128, 256, 512, 1024)]
        hidden, first, side = 1024 * wider, 256 * wider, ceil(image_size / 4)
        decoder = [up(256 * wider, stride) for stride in (2, 1, 2, 1)]
        encoder_cut, decoder_cut = 4, 4 if variant == "be" else 3

    # The last dense layer holds μ and σ side by side.
    encoder += [Block("dense", hidden, "leaky_relu"), Block("dense", 2 * latent)]
    grid = Block("grid", channels(first), "relu", normalised=True, side=side)
    decoder = [grid, *decoder, Block("transposed", 3, "tanh")]
    blocks = {
        "encoder_trunk": tuple(encoder[:encoder_cut]),
        "encoder_head": tuple(encoder[encoder_cut:]),
        "decoder_trunk": tuple(decoder[:decoder_cut]),
        "decoder_head": tuple(decoder[decoder_cut:]),
    }
    pixel_range = (-1.0 if large else 0.0, 1.0)
    return Network((image_size, image_size, 3), pixel_range, latent, blocks, batch_norm)


def density_network(image_size: int = 28) -> Network:
    """OCM's VAE for binarised grey images."""
    latent = 50

    def dense(units: int, activation: str = "linear") -> Block:
        return Block("dense", units, activation, initializer="glorot")

    logits = Block("grid", 1, side=image_size, initializer="glorot")
    blocks = {
        "encoder_trunk": (dense(200, "tanh"),),
        "encoder_head": (dense(200, "tanh"), dense(2 * latent)),
        "decoder_trunk": (dense(200, "tanh"),),
        "decoder_head": (dense(200, "relu"), logits),
    }
    shape = (image_size, image_size, 1)
    return Network(shape, (0.0, 1.0), latent, blocks, False, "bernoulli", "exp")

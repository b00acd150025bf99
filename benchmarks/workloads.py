"""What is timed: the papers' full-size networks, on random images. It loads no framework."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from models.networks import DECODER, HEADS, VAE, Block, Network, limix_network
from models.stream_networks import colour_network, density_network

BATCH = 64
IMAGES = 512
SCORED_AT_ONCE = 16

Shape = tuple[int, ...]
Work = Callable[[], int]
"""Does some of a workload, waits for the result, and returns how many steps or images it was."""


@dataclass(frozen=True)
class Workload:
    network: Network
    draws: int = 1
    later_task: bool = False
    """LIMix's second component and its student both learn, on frozen trunks."""
    scoring: bool = False
    """Nothing learns: it estimates images' likelihoods."""

    @property
    def learning(self) -> list[str]:
        return [name for name in VAE if not self.scoring and (name in HEADS or not self.later_task)]

    @property
    def replayed(self) -> int:
        """How many of the student's batch are samples of the first component."""
        return BATCH // 3 if self.later_task else 0

    def pixels(self) -> np.ndarray:
        shape = (IMAGES, *self.network.image_shape)
        return np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)


WORKLOADS = {
    "density": Workload(density_network()),
    "density_50": Workload(density_network(), draws=50),
    "colour": Workload(colour_network()),
    "limix": Workload(limix_network(32), later_task=True),
    "likelihood": Workload(density_network(), draws=1000, scoring=True),
}


def layer_shapes(network: Network) -> Iterator[tuple[str, Block, Shape, Shape]]:
    """Each block of the VAE with its part's name, and one image's shape before and after it."""
    before: Shape = network.image_shape
    for name in VAE:
        if name == DECODER[0]:
            before = (network.latent,)
        for block in network.blocks[name]:
            side = {
                "convolution": before[0] // block.stride,
                "transposed": before[0] * block.stride,
                "grid": block.side,
            }.get(block.kind)
            after = (side, side, block.units) if side else (block.units,)
            yield name, block, before, after
            before = after

"""The flow's network, which corrects the Gaussian's velocity.

It cuts the grid of latents into at most 16×16 patches, so its cost is bounded at any size. The
dense layers read flat rows, since on a CPU that is several times as fast as a broadcast product.
"""

from math import pi
from typing import Any

import keras
import numpy as np
from keras import layers, ops

from lifelong_vae.lazy import Tensor
from lifelong_vae.models.networks.seeding import kernel_initializer

_LARGEST_SIDE, _BLOCKS = 16, 4
_WIDER_WITHOUT_A_GRID = 3
_TIME_FREQUENCIES = (pi * 1.6 ** np.arange(-1, 7)).astype(np.float32)


def _dense(
    inputs: int, units: int, activation: str = "linear", zeros: bool = False
) -> layers.Dense:
    initializer = "zeros" if zeros else kernel_initializer("glorot")
    layer = layers.Dense(units, activation, kernel_initializer=initializer)
    layer.build((None, inputs))
    return layer


class MixerBlock(keras.Layer):
    """Mixes neighbouring patches and then all patches, and applies a gated perceptron to each.

    The time and the class scale and shift the perceptron's inputs. It starts as the identity.
    """

    def __init__(self, side: int, width: int) -> None:
        super().__init__()
        self.side, self.width = side, width
        if side > 1:
            self.local = self.add_weight((3, 3, width, 1), kernel_initializer("fan_in"))
            self.distant = self.add_weight((side**2, side**2), "zeros")
            self.distant_gains = self.add_weight((width,), kernel_initializer("fan_in"))
        self.modulation = _dense(width, 2 * width, zeros=True)
        self.gates = _dense(width, 3 * width // 2, "silu")
        self.values = _dense(width, 3 * width // 2)
        self.outputs = _dense(3 * width // 2, width, zeros=True)
        self.built = True

    def call(self, patches: Tensor, context: Tensor) -> Tensor:
        """`patches` are shaped (rows, side², width), and `context` (rows, width)."""
        mixed, shape = patches, (-1, self.side**2, self.width)
        if self.side > 1:
            grid = ops.reshape(patches, (-1, self.side, self.side, self.width))
            mixed += ops.reshape(ops.depthwise_conv(grid, self.local, padding="same"), shape)
            mixed += ops.matmul(self.distant, patches) * self.distant_gains
        mixed *= ops.rsqrt(ops.mean(ops.square(mixed), axis=-1, keepdims=True) + 1e-6)
        scale, shift = ops.split(self.modulation(context)[:, None], 2, axis=-1)
        rows = ops.reshape(mixed * (1 + scale) + shift, (-1, self.width))
        return patches + ops.reshape(self.outputs(self.gates(rows) * self.values(rows)), shape)


class Correction(keras.Layer):
    def __init__(self, grid: tuple[int, int, int], classes: int, width: int) -> None:
        super().__init__()
        self.grid, self.classes = grid, classes
        self.patch = -(-grid[0] // _LARGEST_SIDE)
        self.side = -(-grid[0] // self.patch)
        self.width = width if self.side > 1 else _WIDER_WITHOUT_A_GRID * width
        values, width = self.patch**2 * grid[2], self.width
        self.of_class = self.add_weight((classes, width), "zeros")
        self.of_place = self.add_weight((self.side**2, width), kernel_initializer("normal"))
        self.of_time_and_scale = _dense(2 * len(_TIME_FREQUENCIES) + 1, width)
        self.inputs = _dense(2 * values, width)
        self.blocks = [MixerBlock(self.side, width) for _ in range(_BLOCKS)]
        self.outputs = _dense(width, values, zeros=True)

    def build(self, input_shape: Any) -> None:
        """The weights need only the grid's size, and so already exist."""

    def call(self, points: Tensor, expected: Tensor, times: Tensor, conditions: Tensor) -> Tensor:
        """Reads the moving points, and the codes that the Gaussian expects them to end at."""
        angles = times * ops.cast(_TIME_FREQUENCIES, times.dtype)
        waves = ops.concatenate([ops.sin(angles), ops.cos(angles), conditions[:, -1:]], axis=1)
        context = ops.silu(
            self.of_time_and_scale(waves) + ops.matmul(conditions[:, :-1], self.of_class)
        )
        rows = self.inputs(ops.concatenate([self._cut(points), self._cut(expected)], axis=1))
        patches = ops.reshape(rows, (-1, self.side**2, self.width)) + self.of_place
        for block in self.blocks:
            patches = block(patches, context)
        return self._joined(self.outputs(ops.reshape(patches, (-1, self.width))))

    def _cut(self, codes: Tensor) -> Tensor:
        """Gives a row to each patch of each code."""
        side, patch, depth = self.side, self.patch, self.grid[2]
        margin = (0, side * patch - self.grid[0])
        grids = ops.pad(ops.reshape(codes, (-1, *self.grid)), [(0, 0), margin, margin, (0, 0)])
        patches = ops.swapaxes(ops.reshape(grids, (-1, patch, side, patch * depth)), 1, 2)
        return ops.reshape(patches, (-1, patch * patch * depth))

    def _joined(self, rows: Tensor) -> Tensor:
        side, patch, (latents, _, depth) = self.side, self.patch, self.grid
        patches = ops.swapaxes(ops.reshape(rows, (-1, side, patch, patch * depth)), 1, 2)
        grids = ops.reshape(patches, (-1, side * patch, side * patch, depth))
        return ops.reshape(grids[:, :latents, :latents], (-1, latents**2 * depth))

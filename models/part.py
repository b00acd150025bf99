"""A trunk or a head: the unit that components share, copy, train or leave frozen."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import keras
import numpy as np
from keras import KerasTensor, layers

from models.networks import Block

Shape = tuple[int | None, ...]


@keras.saving.register_keras_serializable(package="lifelong_vae")
class Part(layers.Layer):
    """A stack of blocks, whose first weights depend on `seed` alone, on any backend."""

    def __init__(self, blocks: Sequence[Block], seed: int = 0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.blocks = tuple(blocks)
        self.seed = seed
        rng = np.random.default_rng(seed)
        self.stack = [layer for block in blocks for layer in _layers(block, rng)]

    def build(self, input_shape: Shape) -> None:
        for layer in self.stack:
            layer.build(input_shape)
            input_shape = layer.compute_output_shape(input_shape)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        for layer in self.stack:
            input_shape = layer.compute_output_shape(input_shape)
        return input_shape

    def call(self, inputs: KerasTensor, training: bool = False) -> KerasTensor:
        for layer in self.stack:
            inputs = layer(inputs, training=training)
        return inputs

    def get_config(self) -> dict[str, Any]:
        blocks = [asdict(block) for block in self.blocks]
        return {**super().get_config(), "blocks": blocks, "seed": self.seed}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "Part":
        return cls(**{**config, "blocks": [Block(**block) for block in config["blocks"]]})


def _layers(block: Block, rng: np.random.Generator) -> list[layers.Layer]:
    def initial(shape: Sequence[int], dtype: str | None = None) -> np.ndarray:
        if block.initializer == "glorot":
            return (np.sqrt(6 / sum(shape)) * rng.uniform(-1, 1, shape)).astype(np.float32)
        return 0.02 * rng.standard_normal(shape, np.float32)

    if block.kind in ("dense", "grid"):
        dense = layers.Dense(block.units * block.side**2, kernel_initializer=initial)
        stack = [layers.Flatten(), dense]
        if block.kind == "grid":
            stack.append(layers.Reshape((block.side, block.side, block.units)))
    else:
        convolution = {"convolution": layers.Conv2D, "transposed": layers.Conv2DTranspose}
        options = {"strides": block.stride, "padding": "same", "kernel_initializer": initial}
        stack = [convolution[block.kind](block.units, 3, **options)]
    if block.normalised:
        stack.append(layers.BatchNormalization(momentum=0.9, epsilon=1e-5))
    # Keras's leaky_relu has the paper's slope, 0.2.
    return [*stack, layers.Activation(block.activation)]

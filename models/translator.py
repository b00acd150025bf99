"""The component that turns one picture into another (Eq. 51)."""

from collections.abc import Collection

from keras import KerasTensor, ops

from models.component import Component
from models.networks import ENCODER
from models.part import Part


class Translator(Component):
    """q(z|y) encodes the target y, and a U-Net decodes it from z and the input x.

    The U-Net's way down is the decoder's trunk, and its way up is the head.
    """

    def build_parts(self) -> None:
        image, down, up = (None, *self.network.image_shape), *self._halves
        self.build_chain(ENCODER, image)
        bottom = self.build_chain(["decoder_trunk"], image)
        if not up.built:
            up.build((*bottom[:3], self.network.latent), [each.units for each in down.blocks[::-1]])

    @property
    def _halves(self) -> tuple[Part, Part]:
        return self.parts["decoder_trunk"], self.parts["decoder_head"]

    def condition(
        self, images: KerasTensor, noise: KerasTensor, given: KerasTensor = None
    ) -> KerasTensor:
        return self.network.from_pixels(ops.cast(given, "float32"))

    def decoder_outputs(
        self, codes: KerasTensor, learning: Collection[str] = (), condition: KerasTensor = None
    ) -> KerasTensor:
        down, up = self._halves
        skips = down.every_output(condition, self.trains("decoder_trunk", learning))[::-1]
        grid = ops.tile(codes[:, None, None], (1, *skips[0].shape[1:3], 1))
        return self.cropped(up(grid, training=self.trains("decoder_head", learning), skips=skips))

"""An orthonormal change of basis, which puts a grid of latents' coarse structure first."""

from math import isqrt, prod

import numpy as np
import scipy
from keras import ops

from lifelong_vae.lazy import Tensor

_MOST_COARSE = 768


class Frequencies:
    """The cosine transform of each channel of a grid, with the lowest frequencies first.

    The first `coarse` coefficients are few enough for a full covariance. For colour images of up
    to 44 pixels, that is all of them.
    """

    def __init__(self, grid: tuple[int, int, int]) -> None:
        side, _, depth = self._grid = grid
        coarse_side = min(side, max(1, isqrt(_MOST_COARSE // depth)))
        self.coarse = coarse_side**2 * depth
        rows, columns, _ = np.indices(grid)
        self._order = np.argsort(np.maximum(rows, columns).ravel() >= coarse_side, kind="stable")
        self._cosines = scipy.fft.dct(np.eye(side, dtype=np.float32), axis=0, norm="ortho")

    def are_same(self) -> np.ndarray:
        """For each two coarse coefficients, whether they are channels of one frequency."""
        frequencies = np.arange(self.coarse) // self._grid[2]
        return frequencies[:, None] == frequencies

    def of(self, codes: Tensor) -> Tensor:
        if self._grid[0] == 1:
            return codes
        return ops.take(self._along_both_axes(self._cosines, codes), self._order, axis=1)

    def to_codes(self, coefficients: Tensor) -> Tensor:
        if self._grid[0] == 1:
            return coefficients
        in_grid_order = ops.take(coefficients, np.argsort(self._order), axis=1)
        return self._along_both_axes(self._cosines.T, in_grid_order)

    def _along_both_axes(self, matrix: np.ndarray, rows: Tensor) -> Tensor:
        grids = ops.einsum("ai,nijc->najc", matrix, ops.reshape(rows, (-1, *self._grid)))
        return ops.reshape(ops.einsum("bj,najc->nabc", matrix, grids), (-1, prod(self._grid)))

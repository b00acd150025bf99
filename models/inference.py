"""Runs a component in inference mode on any number of images, from NumPy to NumPy."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import cycle
from math import ceil
from typing import Any

import keras
import numpy as np
from scipy.special import log_softmax, logsumexp

from lifelong_vae.lazy import Tensor
from lifelong_vae.models import backend, flops
from lifelong_vae.models.classifying import ON_BATCH_STATISTICS
from lifelong_vae.models.component import Component, draw_from

BATCH_SIZE = 64
_MOST_ONE_BY_ONE = 4
_DRAWS_AT_ONCE = 250
_IMAGES_AT_ONCE = 32
_CODES_AT_ONCE = 4096
_DRAWN_AT_ONCE = 32
"""From a learned prior. The draws depend on it, so it is the same on every device."""
_STEPS_AT_ONCE = 16
_LARGEST_BATCH = 1024
_SHARE_OF_MEMORY = 1 / 16
"""The share of a GPU's memory for one batch's activations. Several runs may share the GPU."""


class Inference:
    """Compiles each function once for all of a mixture's components, so a run keeps one instance.

    `images` are uint8 pixels, or floats already in the network's range. Every image has its own
    row of `noise`, so only training's `gate_losses` and `label` depend on the batch size.
    """

    def __init__(self, batch_size: int = BATCH_SIZE, gpu_memory: int = 0) -> None:
        """Given a GPU's memory in bytes, it runs large sets of images in larger batches."""
        self.batch_size = batch_size
        self.gpu_memory = gpu_memory
        self._compiled: dict[object, Callable[..., Any]] = {}

    def sized_for(self, images: int) -> "Inference":
        """For a user's call. A few images pass one by one, so that no batch is mostly padding."""
        return self._one_by_one if images <= _MOST_ONE_BY_ONE else self

    @cached_property
    def _one_by_one(self) -> "Inference":
        return Inference(batch_size=1)

    def batch_for(self, component: Component, images: int, usual: int, draws: int = 1) -> int:
        """Picks the usual batch size or one large size, so at most two shapes are compiled."""
        image_bytes = 4 * draws * max(1, component.activations)
        affordable = int(_SHARE_OF_MEMORY * self.gpu_memory / image_bytes)
        room = min(_LARGEST_BATCH, 16 * usual, affordable)
        large = 2 ** (room.bit_length() - 1) if room > usual else usual
        return large if 2 * images >= large else usual

    def losses(self, component: Component, images: np.ndarray, noise: np.ndarray) -> np.ndarray:
        """Each image's negative ELBO."""
        return self.run(component, "losses", component, images, noise)

    def gate_losses(
        self, component: Component, images: np.ndarray, noise: np.ndarray, *labels: np.ndarray
    ) -> np.ndarray:
        """Each image's score in LIMix's gate."""
        losses = component.gate_losses
        return self.run(component, "gate", losses, images, noise, *labels, size=self.batch_size)

    def label(self, component: Component, images: np.ndarray, noise: np.ndarray) -> np.ndarray:
        """Predicts pseudo-labels for replay. A standardised trunk uses each batch's statistics."""
        predict = partial(component.predict, trainable=ON_BATCH_STATISTICS)
        labels = self.run(component, "label", predict, images, noise, size=self.batch_size)
        return labels.astype(np.int32)

    def trunk_outputs(self, component: Component, images: np.ndarray) -> np.ndarray:
        return self.run(component, "trunk", partial(component.apply, "encoder_trunk"), images)

    def log_probabilities(
        self, component: Component, images: np.ndarray, noise: np.ndarray
    ) -> np.ndarray:
        """log p(y|x), shaped (images, classes)."""
        return log_softmax(self.logits(component, images, noise).astype(np.float64), axis=1)

    def logits(self, component: Component, images: np.ndarray, noise: np.ndarray) -> np.ndarray:
        # For a dense classifier, the overhead of a call exceeds the work on a usual batch.
        is_many = not component.convolutional and len(images) > 2 * self.batch_size
        size = self.batch_for(component, len(images), self.batch_size * (4 if is_many else 1))
        return self.run(component, "logits", component.logits, images, noise, size=size)

    def log_likelihoods(
        self,
        component: Component,
        images: np.ndarray,
        draws: int,
        rng: np.random.Generator,
        same_draws: bool = False,
    ) -> np.ndarray:
        """Each image's importance-weighted bound. Device memory does not grow with `draws`."""
        share = draws_at_once(draws)

        def losses(images: Tensor, key: Tensor, number: Tensor) -> Tensor:
            rows = 1 if same_draws else images.shape[0]
            noise = component.draw_noise(rows, backend.fold(key, number), share)
            return component(images, noise, bound="iwae")

        compiled = self.compiled(component, ("bound", share, same_draws), losses)
        key, calls = backend.key(rng), draws // share
        numbers = cycle(range(calls)) if same_draws else iter(range(2**31))

        def bound(pixels: np.ndarray) -> np.ndarray:
            batch = keras.ops.convert_to_tensor(component.network.as_floats(pixels))
            shares = [compiled(batch, key, np.array(next(numbers), np.int32)) for _ in range(calls)]
            return logsumexp(-np.array(shares, np.float64), axis=0) - np.log(calls)

        usual = 1 if self.batch_size == 1 else _IMAGES_AT_ONCE
        size = self.batch_for(component, len(images), usual, share)
        return in_batches(bound, size, images)

    def divergences(
        self, component: Component, images: np.ndarray, noise: np.ndarray
    ) -> np.ndarray:
        """Each image's KL from the prior, in nats."""

        def divergences(images: Tensor, noise: Tensor) -> Tensor:
            posterior = component.encode(images, (), component.condition(images, noise))
            return component.kl(posterior, draw_from(posterior, noise))

        return self.run(component, "divergences", divergences, images, noise)

    def encode(self, component: Component, images: np.ndarray) -> np.ndarray:
        """Posterior means."""
        return self.run(component, "encode", lambda batch: component.encode(batch).loc, images)

    def codes(self, component: Component, images: np.ndarray, noise: np.ndarray) -> np.ndarray:
        return self.run(component, "codes", component.codes, images, noise)

    def decode(self, component: Component, codes: np.ndarray, *images: np.ndarray) -> np.ndarray:
        """A translator also takes the images to translate."""
        return self.run(component, "decode", component.decode, codes, *images)

    def sample(
        self,
        component: Component,
        count: int,
        rng: np.random.Generator,
        sampling: str,
        labels: np.ndarray | None = None,
    ) -> np.ndarray:
        """Draws images. `labels` gives the class of each."""
        key = backend.key(rng)
        if labels is None and "prior" not in component.parts:
            # Each new count would compile the draw again.
            drawn = ceil(count / _CODES_AT_ONCE) * _CODES_AT_ONCE
            codes = keras.ops.convert_to_numpy(component.draw_codes(drawn, key, sampling))
            return self.decode(component, codes[:count])

        def draw(key: Tensor, rows: Tensor, labels: Tensor = None) -> Tensor:
            return component.draw_codes(rows.shape[0], backend.fold(key, rows[0]), sampling, labels)

        given = [] if labels is None else [labels.astype(np.int32)]
        compiled = self.compiled(component, ("draw", sampling, len(given)), draw)
        rows = np.arange(count, dtype=np.int32)
        size = 1 if self.batch_size == 1 else _DRAWN_AT_ONCE
        return self.decode(component, in_batches(partial(compiled, key), size, rows, *given))

    def interpolate(self, component: Component, ends: np.ndarray, steps: int) -> np.ndarray:
        """Images on the way from one of two codes to the other, with both ends."""
        compiled = self.compiled(component, "interpolate", component.interpolate)
        shares = np.linspace(0, 1, steps, dtype=np.float32)
        return self.decode(component, in_batches(partial(compiled, ends), _STEPS_AT_ONCE, shares))

    def compiled(
        self,
        component: Component,
        name: object,
        function: Callable[..., Any],
        state: Sequence[keras.Variable] = (),
    ) -> Callable[..., Any]:
        """Traces `function` once for each name, and binds it to this component's weights."""
        variables = [*component.variables_read, *state]
        kind = id(component.network), name, len(variables)
        if kind not in self._compiled:
            self._compiled[kind] = backend.compile_reader(function, variables)
        return partial(self._compiled[kind], [variable.value for variable in variables])

    def run(
        self,
        component: Component,
        name: str,
        function: Callable[..., Any],
        *arrays: np.ndarray,
        state: Sequence[keras.Variable] = (),
        size: int | None = None,
    ) -> np.ndarray:
        """Applies a function of the component and `state` to the arrays, in batches of `size`."""
        compiled = self.compiled(component, name, function, state)
        as_floats = component.network.as_floats
        size = size or self.batch_for(component, len(arrays[0]), self.batch_size)
        return in_batches(lambda *batch: compiled(*map(as_floats, batch)), size, *arrays)


def draws_at_once(draws: int) -> int:
    return max(share for share in range(1, _DRAWS_AT_ONCE + 1) if draws % share == 0)


def in_batches(function: Callable[..., Any], size: int, *arrays: np.ndarray) -> np.ndarray:
    total = len(arrays[0])
    # The last batch is padded, so that there is only one shape to compile.
    batches = np.arange(ceil(total / size) * size).reshape(-1, size) % total
    with flops.counting_only(total, of=batches.size):
        outputs = [np.asarray(function(*(array[rows] for array in arrays))) for rows in batches]
    if not all(np.isfinite(output).all() for output in outputs):
        raise FloatingPointError("the model's output is not finite")
    return np.concatenate(outputs)[:total]

"""The `Step` and `Batch` that a method's compiled hooks get. They hold tensors on the device."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from lifelong_vae.data.examples import Examples
from lifelong_vae.engine.state import Optimizer
from lifelong_vae.lazy import Component, Tensor, Variable, backend, ops

LEARNING_RATE = "_learning_rate"
"""The name of a lesson's extra input that gives each step's rate."""


class Batch(dict[str, Tensor]):
    """Columns by name, with a row for each image. Two batches add into one."""

    @classmethod
    def observed(
        cls, model: Component, columns: Mapping[str, Tensor], key: Tensor, draws: int
    ) -> Batch:
        """Makes a batch of stored columns, adding the model's input `images` and their `noise`."""
        images = model.observe(columns["pixels"], backend.fold(key, 0))
        noise = model.draw_noise(images.shape[0], backend.fold(key, 1), draws)
        return cls(columns, images=images, noise=noise)

    @property
    def images(self) -> Tensor:
        return self["images"]

    @property
    def labels(self) -> Tensor:
        return self.get("labels")

    @property
    def loss_weights(self) -> Tensor:
        """The weight of each image's loss. It is 0 for a row of padding."""
        return self.get("loss_weights", 1.0)

    def __getitem__(self, which: Tensor) -> Tensor:
        """A column by its name, or a batch of some rows."""
        if isinstance(which, str):
            return super().__getitem__(which)
        if isinstance(which, slice):
            return Batch({name: column[which] for name, column in self.items()})
        return Batch({name: ops.take(column, which, axis=0) for name, column in self.items()})

    def with_columns(self, **columns: Tensor) -> Batch:
        return Batch(self, **columns)

    def where(self, condition: Tensor, other: Batch) -> Batch:
        """Returns this batch if the scalar `condition` is true, and `other` if it is not."""
        shared = [name for name in self if name in other]
        return Batch({name: ops.where(condition, self[name], other[name]) for name in shared})

    def evenly_weighted(self) -> Batch:
        """Reweights joined batches, so that their mean loss is the mean over the real images."""
        real = ops.sign(self.loss_weights)
        return self.with_columns(loss_weights=ops.divide_no_nan(real, ops.mean(real)))

    def __add__(self, other: Batch) -> Batch:
        shared = [name for name in self if name in other]
        return Batch({name: ops.concatenate([self[name], other[name]]) for name in shared})


@dataclass(frozen=True)
class Step:
    """One update of one of a model's objectives."""

    model: Component
    trainable: Collection[str]
    """The parts that run in training mode."""
    optimizers: Mapping[str, Optimizer]
    objective: str
    """`model` for a VAE's loss, `classifier` or `critic`. Each has an optimiser of its own."""
    batch: Batch
    key: Tensor
    """The seed of this step's random numbers."""
    bound: str | None = None
    """The bound that a VAE is trained on, if it is not the plain ELBO."""
    replay: Sequence[Batch] = ()
    """An online method's draws from its buffer."""
    number: Tensor = 0
    """The index of this step among those that an online method takes on the arriving batch."""

    @property
    def weights(self) -> list[Variable]:
        """The variables that this objective trains, in the order of their gradients."""
        return self.optimizers[self.objective].weights

    def losses(self, batch: Batch) -> Tensor:
        """The objective's own loss on each image: its negative ELBO, or its cross-entropy."""
        if self.objective == "classifier" and "head" in batch:
            return batch.loss_weights * self.model.cross_entropy(self.logits(batch), batch.labels)
        options = {"trainable": self.trainable, "labels": batch.labels}
        if self.objective == "model":
            optional = {"bound": self.bound, "trunk_outputs": batch.get("trunk_outputs")}
            optional["for_prior"] = self.prior_inputs(batch)
            options |= {name: value for name, value in optional.items() if value is not None}
        _, losses = self.model.objectives()[self.objective]
        return batch.loss_weights * losses(batch.images, batch["noise"], **options)

    def prior_inputs(self, batch: Batch) -> Any:
        """The `for_prior` of the model's loss, or None if this step trains no fitted prior."""
        from lifelong_vae.models.component import PriorInputs

        if not (self.model.fitted_prior and "prior" in self.trainable):
            return None
        weights = batch.loss_weights * ops.ones(batch.images.shape[:1])
        return PriorInputs(batch.labels, weights, backend.fold(backend.fold(self.key, 4), 2000))

    def logits(self, batch: Batch, model: Component | None = None) -> Tensor:
        """The logits of the model in training, or of another one, which runs in inference mode."""
        trainable = self.trainable if model is None else ()
        logits = (model or self.model).logits(batch.images, batch["noise"], trainable)
        return mask_logits(logits, batch.get("head"))

    def features_and_logits(
        self, batch: Batch, model: Component | None = None
    ) -> tuple[Tensor, Tensor]:
        """The inputs and the outputs of the classifier's last layer, from one forward pass."""
        trainable = self.trainable if model is None else ()
        model = model or self.model
        features, logits = model.features_and_logits(batch.images, batch["noise"], trainable)
        return features, mask_logits(logits, batch.get("head"))

    def batch_of(self, examples: Examples) -> Batch:
        """Makes a batch of images kept on the host. They become constants of the compiled step."""
        columns = {name: ops.convert_to_tensor(array) for name, array in examples.columns.items()}
        return Batch.observed(self.model, columns, backend.fold(self.key, 2), 1)

    def clipped(self, gradients: list[Tensor], norm: float) -> list[Tensor]:
        """Clips the gradients by their global norm."""
        factor = norm * ops.rsqrt(ops.maximum(dot(gradients, gradients), norm**2))
        return [factor * gradient for gradient in gradients]

    def loss_and_gradients(self, losses: Callable[[], Tensor]) -> tuple[Tensor, list[Tensor]]:
        """The mean of what that function returns, and its gradient for each of `weights`."""
        return backend.gradients(lambda: ops.mean(losses()), self.weights)

    def with_weights(self, values: Sequence[Tensor], function: Callable[[], Tensor]) -> Tensor:
        """What that function would return if `weights` held those values. Nothing changes."""
        return backend.call_with(function, self.weights, values)

    def uniform(self, shape: Sequence[int], purpose: int = 0) -> Tensor:
        """Random numbers in [0, 1), which are new at each step and for each purpose."""
        return backend.uniform(backend.fold(backend.fold(self.key, 4), purpose), shape)

    def normal(self, shape: Sequence[int], purpose: int = 0) -> Tensor:
        """As `uniform`, but standard normal."""
        return backend.normal(backend.fold(backend.fold(self.key, 4), 1000 + purpose), tuple(shape))


@dataclass(frozen=True)
class StepMaker:
    """Makes a `Step` from the loop's key and columns, and calls `function` on it."""

    function: Callable[[Step], Any]
    model: Component
    trainable: Collection[str]
    optimizers: Mapping[str, Optimizer]
    draws: int = 1
    bound: str | None = None

    def __call__(self, key: Tensor, columns: Mapping[str, Tensor]) -> Any:
        batch = Batch.observed(self.model, columns, key, self.draws)
        if (rate := batch.pop(LEARNING_RATE, None)) is not None:
            for optimizer in self.optimizers.values():
                optimizer.keras.learning_rate = rate
        objective = next(iter(self.optimizers))
        step = Step(self.model, self.trainable, self.optimizers, objective, batch, key, self.bound)
        return self.function(step)


def mask_logits(logits: Tensor, head: Tensor | None) -> Tensor:
    """Gives zero probability to the outputs that are 0 in the mask `head`."""
    return logits if head is None else ops.where(ops.cast(head, "bool"), logits, -1e9)


def dot(first: Sequence[Tensor], second: Sequence[Tensor]) -> Tensor:
    """The dot product of two gradients, each of which is a tensor for each weight."""
    return sum(ops.sum(a * b) for a, b in zip(first, second, strict=True))


def flattened(gradients: Sequence[Tensor]) -> Tensor:
    return ops.concatenate([ops.ravel(gradient) for gradient in gradients])

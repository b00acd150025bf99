"""The one training loop: a compiled call runs a chunk of steps with no Python between them."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from lifelong_vae.engine.state import Optimizer
from lifelong_vae.lazy import Component, Tensor, Variable, backend, ops
from lifelong_vae.models import gpu_path, recompilations

CHUNK_SECONDS = 2.0
_LONGEST_CHUNK = 1024

Columns = Mapping[str, Tensor]
StepFunction = Callable[[Tensor, Columns], Sequence[Tensor]]
"""Takes a key and a batch's columns, updates weights, and returns each optimiser's loss."""


class Compilation:
    """A compiled loop, which is compiled again if a Python value that it read has changed."""

    def __init__(self, convolutional: bool) -> None:
        self._convolutional = convolutional
        self._loop = backend.CompiledLoop(convolutional)
        self._watch = recompilations.Watch(recompilations.STEP)

    def __call__(self, shapes: Mapping[str, object], *arguments: Any) -> Any:
        """`shapes` are those of the inputs that may differ from call to call."""
        if gpu_path.is_eager():
            return backend.eager_loop(*arguments)
        if self._watch.has_gone_stale():
            self._loop = backend.CompiledLoop(self._convolutional)
        with self._watch.call(shapes):
            return self._loop(*arguments)


class Loop:
    """Runs a step many times. Loops with the same step and weight shapes share a compilation."""

    def __init__(
        self,
        step: StepFunction,
        models: Sequence[Component],
        optimizers: Mapping[str, Optimizer],
        state: Sequence[Variable] = (),
        alike: dict[object, Compilation] | None = None,
    ) -> None:
        """`models` and `state` hold every variable that the step reads.

        `alike` caches compilations. Share it only among loops whose steps do the same thing.
        """
        self._step = step
        self.models = models
        self.optimizers = optimizers
        self.chunk_length = 1
        held = [variable for model in models for variable in model.variables_read]
        held += [variable for optimizer in optimizers.values() for variable in optimizer.variables]
        held += state
        self._variables = list({id(variable): variable for variable in held}.values())
        places = {id(variable): place for place, variable in enumerate(self._variables)}
        trained = [weight for optimizer in optimizers.values() for weight in optimizer.weights]
        form = tuple((places[id(variable)], variable.shape) for variable in held + trained)
        self.fitted_priors = _fitted_priors(models, trained)
        fresh = Compilation(models[0].convolutional)
        self.compilation = fresh if alike is None else alike.setdefault(form, fresh)

    def _turn(
        self,
        i: Tensor,
        losses: Tensor,
        first_step: Tensor,
        rows: Tensor,
        key: Tensor,
        columns: Columns,
        extras: Columns,
    ) -> Tensor:
        number = first_step + i
        batch = {name: backend.take_rows(column, rows[i]) for name, column in columns.items()}
        batch |= {name: row_of(column, number % column.shape[0]) for name, column in extras.items()}
        new = ops.stack(list(self._step(backend.fold(key, number), batch)))
        return ops.where(ops.equal(ops.arange(_LONGEST_CHUNK), i)[:, None], new, losses)

    def run(
        self,
        first: int,
        rows: np.ndarray,
        key: Tensor,
        columns: Columns,
        extras: Columns | None = None,
    ) -> np.ndarray:
        """Takes a step for each line of `rows`, and returns each step's losses.

        Step n also gets row n of each of the `extras`, modulo its length.
        """
        count, started = len(rows), time.perf_counter()
        blank = np.zeros((_LONGEST_CHUNK, len(self.optimizers)), np.float32)
        all_rows = padded(rows.astype(np.int32), _LONGEST_CHUNK)
        numbers = map(backend.as_input, (np.int32(count), blank, np.int32(first), all_rows))
        inputs = *numbers, key, dict(columns), dict(extras or {})
        named = {**columns, **(extras or {})}
        shapes = {f"the column `{name}`": column.shape for name, column in named.items()}
        shapes["a batch"] = rows.shape[1:]
        losses = np.asarray(self.compilation(shapes, self._turn, self._variables, *inputs))[:count]
        if not np.isfinite(losses).all():
            raise FloatingPointError("the training loss is not finite")
        steps_per_second = count / (time.perf_counter() - started)
        self.chunk_length = int(np.clip(CHUNK_SECONDS * steps_per_second, 1, _LONGEST_CHUNK))
        return losses


def _fitted_priors(models: Sequence[Component], trained: Sequence[Variable]) -> list[Any]:
    """The fitted priors of those models whose decoders are being trained."""
    moved = set(map(id, trained))
    return list(
        {
            id(model.fitted_prior): model.fitted_prior
            for model in models
            if model.fitted_prior and moved & set(map(id, model.parts["decoder_head"].weights))
        }.values()
    )


def row_of(column: Tensor, number: Tensor) -> Tensor:
    """Gathers a row. `column[number]` would be a slice, which XLA recompiles for each index."""
    return backend.take_rows(column, number)


def padded(array: np.ndarray, length: int) -> np.ndarray:
    buffer = np.zeros((length, *array.shape[1:]), array.dtype)
    buffer[: len(array)] = array
    return buffer

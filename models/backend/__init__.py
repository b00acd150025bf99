"""All that differs between TensorFlow and JAX. Both modules offer the same names.

Functions handed to them read and assign Keras variables in the ordinary way, and
`variables` lists every variable that such a function touches.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import keras
import numpy as np

from lifelong_vae.models import flops, gpu_path, recompilations

if keras.backend.backend() == "jax":
    from lifelong_vae.models.backend import with_jax as _chosen
else:
    from lifelong_vae.models.backend import with_tensorflow as _chosen  # type: ignore[no-redef]

_SMALL_BYTES = 2**16

distributions = _chosen.distributions
Adam = _chosen.Adam
Sgd = _chosen.Sgd
start = _chosen.start
fold = _chosen.fold
uniform = _chosen.uniform
normal = _chosen.normal
categorical = _chosen.categorical
fused = _chosen.fused
gradients = _chosen.gradients
call_with = _chosen.call_with
stacked = _chosen.stacked
input_gradient = _chosen.input_gradient
take_rows = _chosen.take_rows
read_rows = _chosen.read_rows
assign_rows = _chosen.assign_rows
CompiledLoop = _chosen.CompiledLoop
eager_loop = _chosen.eager_loop


def compile_reader(
    function: Callable[..., Any], variables: Sequence[keras.Variable]
) -> Callable[..., Any]:
    """Compiles a read-only function. The result takes the variables' values, then the inputs."""

    def pure(values: list[Any], *inputs: Any) -> Any:
        return _chosen.read_with(partial(function, *inputs), variables, values)

    subject = f"the function {recompilations.name_of(function)}"
    compiled, watch = _chosen.CompiledReader(pure, subject), recompilations.Watch(subject)
    counts: dict[object, int] = {}

    def operations(values: list[Any], *inputs: Any) -> int:
        if (shapes := tuple(tuple(tensor.shape) for tensor in inputs)) not in counts:
            counts[shapes] = compiled.count_flops(values, *inputs)
        return counts[shapes]

    def call(values: list[Any], *inputs: Any) -> Any:
        nonlocal compiled
        if gpu_path.is_eager():
            return pure(values, *map(keras.ops.convert_to_tensor, inputs))
        if watch.has_gone_stale():
            # JAX would find its old trace again under the same function object.
            compiled = _chosen.CompiledReader(lambda *arguments: pure(*arguments), subject)
            counts.clear()
        shapes = {f"input {place}": tuple(tensor.shape) for place, tensor in enumerate(inputs, 1)}
        with watch.call(shapes):
            flops.record(lambda: operations(values, *inputs))
            return compiled(values, *inputs)

    return call


def as_input(array: Any) -> Any:
    """A NumPy array as an input of a compiled loop. A large one moves to the device only once."""
    is_small = array.nbytes <= _SMALL_BYTES and not gpu_path.is_eager()
    return _chosen.small_input(array) if is_small else keras.ops.convert_to_tensor(array)


def key(rng: np.random.Generator) -> keras.KerasTensor:
    """A seed for stateless random operations; `fold(key, n)` derives independent ones."""
    return keras.ops.convert_to_tensor(rng.integers(2**31, size=2), dtype=_chosen.KEY_DTYPE)

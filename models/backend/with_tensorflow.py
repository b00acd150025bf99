"""The backend's functions in TensorFlow."""

import inspect
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

import keras
import numpy as np
import tensorflow as tf
import tensorflow_probability as tfp
from tensorflow.python.framework.config import is_op_determinism_enabled

from lifelong_vae.data.errors import UndeclaredVariable
from lifelong_vae.models import flops, gpu_path, recompilations
from lifelong_vae.models.backend import tensorflow_flops, tensorflow_random
from lifelong_vae.models.backend.tensorflow_xla import Traced

KEY_DTYPE = "int32"
distributions = tfp.distributions
fold, uniform = tensorflow_random.fold, tensorflow_random.uniform
normal, categorical = tensorflow_random.normal, tensorflow_random.categorical


class Adam(keras.optimizers.Optimizer):
    """Keras's Adam, by TensorFlow's fused kernel: one operation a weight, and not twenty."""

    def __init__(self, learning_rate: float, beta_1: float, beta_2: float, epsilon: float) -> None:
        super().__init__(learning_rate)
        self._constants = {"beta1": beta_1, "beta2": beta_2, "epsilon": epsilon}

    def build(self, weights: Sequence[keras.Variable]) -> None:
        super().build(weights)
        self._moments = [
            {name: self.add_variable_from_reference(weight, name) for name in ("m", "v")}
            for weight in weights
        ]

    def update_step(self, gradient: Any, weight: tf.Variable, learning_rate: Any) -> None:
        moments = self._moments[self._get_variable_index(weight)]
        step = tf.cast(self.iterations.value + 1, tf.float32)
        tf.raw_ops.ResourceApplyAdam(
            var=weight.handle,
            grad=gradient,
            lr=learning_rate.value,
            beta1_power=self._constants["beta1"] ** step,
            beta2_power=self._constants["beta2"] ** step,
            **{name: moment.value.handle for name, moment in moments.items()},
            **self._constants,
        )


class Sgd(keras.optimizers.SGD):
    """SGD without momentum, by TensorFlow's fused kernel, which passes over each weight once."""

    def update_step(self, gradient: Any, weight: tf.Variable, learning_rate: Any) -> None:
        tf.raw_ops.ResourceApplyGradientDescent(
            var=weight.handle, alpha=learning_rate.value, delta=gradient
        )


def start(deterministic: bool) -> str | None:
    """Prepares the process, and names the GPU that it will use."""
    if deterministic:
        tf.config.experimental.enable_op_determinism()
    if not (gpus := tf.config.get_visible_devices("GPU")):
        return None
    with suppress(RuntimeError):  # A program that calls us has already used the GPU.
        tf.config.set_visible_devices(gpus[0], "GPU")
        tf.config.experimental.set_memory_growth(gpus[0], True)
    return tf.config.experimental.get_device_details(gpus[0]).get("device_name", "GPU")


def small_input(array: np.ndarray) -> Any:
    """Most of a loop's small inputs are the same at each call, and need no second upload."""
    return _constant(array.tobytes(), array.dtype, array.shape)


@lru_cache(maxsize=16)
def _constant(contents: bytes, dtype: np.dtype, shape: tuple[int, ...]) -> Any:
    return tf.constant(np.frombuffer(contents, dtype).reshape(shape))


def gradients(loss: Callable[[], Any], weights: Sequence[keras.Variable]) -> tuple[Any, list[Any]]:
    """Returns the loss and its gradients for `weights`. Call it inside a compiled loop."""
    watched = [weight.value for weight in weights]
    with tf.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(watched)
        value = loss()
    return value, tape.gradient(value, watched, unconnected_gradients="zero")


def call_with(function: Callable[[], Any], weights: Sequence[keras.Variable], values: Any) -> Any:
    """Inside a compiled loop, calls `function` as if `weights` held `values`. Nothing changes."""
    with keras.StatelessScope(list(zip(weights, values, strict=True))):
        return function()


read_with = call_with


def stacked(function: Callable[[Any], Any], count: int) -> Any:
    """Inside a compiled loop, stacks the floats `function(i)`. It is compiled once for all i."""
    return tf.map_fn(
        function, tf.range(count), fn_output_signature="float32", parallel_iterations=1
    )


def fused(function: Callable[..., Any]) -> Callable[..., Any]:
    """Makes one kernel of element-wise work, even on a CPU, where XLA compiles nothing else."""
    return tf.function(function, jit_compile=True, autograph=False)


def _scatter(variable: tf.Variable, rows: Any, values: Any) -> None:
    variable.scatter_nd_update(rows[:, None], values)


_xla_gather, _xla_scatter = fused(tf.gather), fused(_scatter)


def take_rows(array: Any, rows: Any) -> Any:
    # Without XLA, a GPU would gather uint8 on the host, and copy the whole array there.
    return (_xla_gather if gpu_path.is_taken() else tf.gather)(array, rows)


def read_rows(variable: keras.Variable, rows: Any) -> Any:
    # Once its rows have been assigned, a plain read copies the whole variable.
    return variable.value.sparse_read(rows)


def assign_rows(variable: keras.Variable, rows: Any, values: Any) -> None:
    # To repeat its results, a GPU would scatter on the host, and copy the variable there and back.
    would_copy = gpu_path.is_taken() and is_op_determinism_enabled()
    (_xla_scatter if would_copy else _scatter)(variable.value, rows, values)


def input_gradient(function: Callable[[Any], Any], inputs: Any) -> Any:
    """The gradient of the summed outputs. It can be differentiated again."""
    with tf.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(inputs)
        outputs = function(inputs)
    return tape.gradient(outputs, inputs)


class CompiledReader:
    """A function of the variables' values and of further inputs, compiled once for each shape."""

    def __init__(self, function: Callable[..., Any], subject: str) -> None:
        self._function, self._subject = function, subject
        self._traced: dict[object, Traced] = {}

    def __call__(self, values: list[Any], *inputs: Any) -> Any:
        arguments = values, *map(tf.convert_to_tensor, inputs)
        traced = self._traced_for(*arguments)
        traced.check(arguments)
        return traced.function(*arguments)

    def count_flops(self, values: list[Any], *inputs: Any) -> int:
        traced = self._traced_for(values, *map(tf.convert_to_tensor, inputs))
        return tensorflow_flops.count(traced.concrete.graph)

    def _traced_for(self, values: list[Any], *inputs: Any) -> Traced:
        shapes = tuple((tuple(tensor.shape), tensor.dtype) for tensor in inputs)
        if shapes not in self._traced:
            names = ["a weight"] * len(values) + [f"input {i + 1}" for i in range(len(inputs))]
            self._traced[shapes] = Traced(self._function, (values, *inputs), self._subject, names)
        return self._traced[shapes]


class CompiledLoop:
    """`for i in range(count): carry = body(i, carry, *inputs)`, compiled once for its shapes.

    Each call passes its own variables, and a body that must treat them as the first call's did.
    """

    def __init__(self, convolutional: bool) -> None:
        self._graphs: dict[object, tuple[Traced, list[Any], int]] = {}

    def __call__(
        self, body: Callable[..., Any], variables: Sequence[keras.Variable], *inputs: Any
    ) -> Any:
        handles = [variable.value.handle for variable in variables]
        columns = tuple(name for given in inputs if isinstance(given, dict) for name in given)
        leaves = tf.nest.flatten(inputs)
        shapes = columns, *((leaf.shape, leaf.dtype) for leaf in leaves)
        if shapes not in self._graphs:
            traced = _traced_loop(body, inputs)
            step_flops = tensorflow_flops.count(traced.concrete.graph)
            self._graphs[shapes] = traced, _captures(traced.concrete, handles), step_flops
        traced, captures, step_flops = self._graphs[shapes]
        flops.record(lambda: int(inputs[0]) * step_flops)
        captured = [handles[entry] if isinstance(entry, int) else entry for entry in captures]
        traced.check(inputs)
        # The usual call would match the inputs to a signature, which takes as long as a small step.
        return traced.concrete.inference_fn.call_flat(*leaves, *captured)[0]


def eager_loop(
    body: Callable[..., Any], variables: object, count: Any, carry: Any, *inputs: Any
) -> Any:
    """Runs the body as `CompiledLoop` does, but with no tracing."""
    for i in tf.range(count):
        carry = body(i, carry, *inputs)
    return carry


def _traced_loop(body: Callable[..., Any], inputs: Any) -> Traced:
    def loop(count: Any, carry: Any, *inputs: Any) -> Any:
        return tf.while_loop(
            lambda i, _: i < count,
            lambda i, carry: (i + 1, body(i, carry, *inputs)),
            (0, carry),
            parallel_iterations=1,
        )[1]

    parameters = ["count", *list(inspect.signature(body).parameters)[1:]]
    names = [
        {column: f"the column `{column}`" for column in given}
        if isinstance(given, dict)
        else f"the loop's `{parameter}`"
        for parameter, given in zip(parameters, inputs, strict=True)
    ]
    return Traced(loop, inputs, recompilations.STEP, tf.nest.flatten(names))


def _captures(graph: Any, handles: list[Any]) -> list[Any]:
    """Lists the tensors that the graph captures, with each variable's index in its place."""
    places = {id(handle): place for place, handle in enumerate(handles)}
    captured = graph.captured_inputs
    if any(tensor.dtype == tf.resource and id(tensor) not in places for tensor in captured):
        raise UndeclaredVariable
    return [places.get(id(tensor), tensor) for tensor in captured]

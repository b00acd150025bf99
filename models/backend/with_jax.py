"""The backend's functions in JAX, which passes variables in and out as values."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from contextvars import ContextVar
from functools import partial
from typing import Any

import jax
import keras
import numpy as np
from tensorflow_probability.substrates import jax as tfp

from lifelong_vae.data import cache
from lifelong_vae.data.errors import UndeclaredVariable
from lifelong_vae.models import flops, gpu_path
from lifelong_vae.models.backend import jax_flops

KEY_DTYPE = "uint32"
small_input = np.asarray  # A compiled function uploads it more quickly than a separate call would.
distributions = tfp.distributions
fold = jax.random.fold_in
uniform = jax.random.uniform  # TensorFlow Probability's makes a call that JAX has deprecated.
normal = jax.random.normal
take_rows = read_rows = partial(keras.ops.take, axis=0)
fused = jax.jit
Adam, Sgd = keras.optimizers.Adam, keras.optimizers.SGD  # XLA fuses them.

_LOOP_ON_A_CPU = {"xla_cpu_copy_insertion_use_region_analysis": True}
"""Without this, XLA copies the whole replay buffer twice at each step, and many weights once."""
_LOOP_ON_A_GPU = {
    "xla_gpu_enable_command_buffer": (
        "WHILE,CONDITIONAL,FUSION,DYNAMIC_SLICE_FUSION,CUBLAS,CUBLASLT,CUDNN,CUSTOM_CALL"
    ),
    "xla_gpu_graph_min_graph_size": 1,
    "xla_gpu_command_buffer_scheduling_mode": "CONCURRENT",
}
"""A whole chunk becomes one CUDA graph, whose independent kernels overlap. The host would otherwise
wait for the loop's condition after each step, which takes longer than a small network's step."""

_loop_variables: ContextVar[Sequence[keras.Variable]] = ContextVar("loop_variables")


def start(deterministic: bool) -> str | None:
    """Prepares the process, and names the GPU that it will use."""
    # XLA leaves half of an AVX-512 register unused unless told. The user's own flags win.
    flags = ["--xla_cpu_prefer_vector_width=512", os.environ.get("XLA_FLAGS", "")]
    if deterministic:
        flags.append("--xla_gpu_deterministic_ops=true")
    os.environ["XLA_FLAGS"] = " ".join(flags)
    # JAX would reserve three quarters of the GPU, and leave no room for a second run.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")  # So would TensorFlow.
    if jax.config.read("jax_cuda_visible_devices") == "all":
        jax.config.update("jax_cuda_visible_devices", "0")
    if jax.config.jax_compilation_cache_dir is None:
        _keep_compiled_programs()
    device = jax.devices()[0]
    return None if device.platform == "cpu" else device.device_kind


def _keep_compiled_programs() -> None:
    """Lets later runs load what this one compiles. JAX deletes the least recently used programs."""
    folder = cache.folder() / "jax"
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    if os.access(folder, os.W_OK):  # JAX would otherwise warn at every compilation.
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_compilation_cache_max_size", 2**28)
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)


def categorical(key: Any, weights: Any, count: int) -> Any:
    """Draws `count` classes, with probabilities in proportion to `weights`."""
    return distributions.Categorical(logits=keras.ops.log(weights)).sample(count, seed=key)


def gradients(loss: Callable[[], Any], weights: Sequence[keras.Variable]) -> tuple[Any, list[Any]]:
    """Returns the loss and its gradients for `weights`. Call it inside a compiled loop."""
    variables = _loop_variables.get()
    current = _values(variables)

    def loss_at(values: list[Any]) -> tuple[Any, list[Any]]:
        return _call(loss, [*variables, *weights], [*current, *values])

    (value, updated), gradients = jax.value_and_grad(loss_at, has_aux=True)(_values(weights))
    # The forward pass may have moved normalisation statistics.
    _assign(variables, updated[: len(variables)])
    return value, gradients


def call_with(function: Callable[[], Any], weights: Sequence[keras.Variable], values: Any) -> Any:
    """Inside a compiled loop, calls `function` as if `weights` held `values`. Nothing changes."""
    variables = _loop_variables.get()
    return _call(function, [*variables, *weights], [*_values(variables), *values])[0]


def stacked(function: Callable[[Any], Any], count: int) -> Any:
    """Inside a compiled loop, stacks the floats `function(i)`. A GPU compiles it once for all i."""
    variables = _loop_variables.get()

    def turn(values: list[Any], i: Any) -> tuple[list[Any], Any]:
        result, updated = _call(partial(function, i), variables, values)
        return updated, result

    # On a CPU, XLA runs a convolution many times slower inside a loop than outside one.
    unroll = not gpu_path.is_taken()
    values, results = jax.lax.scan(turn, _values(variables), np.arange(count), unroll=unroll)
    _assign(variables, values)
    return results


def read_with(function: Callable[[], Any], variables: Sequence[keras.Variable], values: Any) -> Any:
    """Works as `call_with`, outside a loop. `variables` must be all that `function` reads."""
    _loop_variables.set(variables)
    with keras.StatelessScope(list(zip(variables, values, strict=True))):
        return function()


def assign_rows(variable: keras.Variable, rows: Any, values: Any) -> None:
    variable.assign(variable.value.at[rows].set(values))


def input_gradient(function: Callable[[Any], Any], inputs: Any) -> Any:
    """The gradient of the summed outputs. It can be differentiated again."""
    return jax.grad(lambda point: function(point).sum())(inputs)


def count_flops(compiled: Any, *arguments: Any) -> int:
    return jax_flops.count(compiled.trace(*arguments).jaxpr)


class CompiledReader:
    """A function of the variables' values and of further inputs, compiled once for each shape."""

    def __init__(self, function: Callable[..., Any], subject: str) -> None:
        self._compiled = jax.jit(function)

    def __call__(self, *arguments: Any) -> Any:
        return self._compiled(*arguments)

    def count_flops(self, *arguments: Any) -> int:
        return count_flops(self._compiled, *arguments)


class CompiledLoop:
    """`for i in range(count): carry = body(i, carry, *inputs)`, compiled once for its shapes.

    Each call passes its own variables, and a body that must treat them as the first call's did.
    """

    def __init__(self, convolutional: bool) -> None:
        self._caller: tuple[Callable[..., Any], Sequence[keras.Variable]] | None = None
        on_a_cpu = not gpu_path.is_taken()
        # On a CPU, XLA runs a convolution many times slower inside a loop than outside one.
        self._from_python = convolutional and on_a_cpu
        options = _LOOP_ON_A_CPU if on_a_cpu else _LOOP_ON_A_GPU if gpu_path.wants_xla() else None
        looped = self._turn if self._from_python else self._loop
        self._compiled = jax.jit(looped, donate_argnums=0, compiler_options=options)
        self._flops: dict[object, int] = {}

    def __call__(
        self,
        body: Callable[..., Any],
        variables: Sequence[keras.Variable],
        count: Any,
        carry: Any,
        *inputs: Any,
    ) -> Any:
        self._caller, state = (body, variables), (carry, _unshared(_values(variables)))
        leaves, names = jax.tree.flatten(inputs)
        if (shapes := (names, *(leaf.shape for leaf in leaves))) not in self._flops:
            first = 0 if self._from_python else count
            self._flops[shapes] = count_flops(self._compiled, state, first, *inputs)
        flops.record(lambda: int(count) * self._flops[shapes])
        for number in range(int(count)) if self._from_python else [count]:
            state = self._compiled(state, number, *inputs)
        self._caller = None
        _assign(variables, state[1])
        return state[0]

    def _loop(self, state: Any, count: Any, *inputs: Any) -> Any:
        return jax.lax.fori_loop(0, count, lambda i, state: self._turn(state, i, *inputs), state)

    def _turn(self, state: Any, i: Any, *inputs: Any) -> tuple[Any, list[Any]]:
        assert self._caller
        body, variables = self._caller
        _loop_variables.set(variables)
        return _call(partial(body, i, state[0], *inputs), variables, state[1])


def eager_loop(
    body: Callable[..., Any], variables: Any, count: Any, carry: Any, *inputs: Any
) -> Any:
    """Runs the body as `CompiledLoop` does, but with no tracing."""
    _loop_variables.set(variables)
    for i in jax.numpy.arange(count):
        carry, values = _call(partial(body, i, carry, *inputs), variables, _values(variables))
        _assign(variables, values)
    return carry


class _Scope(keras.StatelessScope):
    """Refuses an undeclared variable. Keras would treat it as a constant, and drop its updates."""

    def get_current_value(self, variable: keras.Variable) -> Any:
        if id(variable) not in self.state_mapping:
            raise UndeclaredVariable
        return super().get_current_value(variable)

    def add_update(self, update: tuple[keras.Variable, Any]) -> None:
        self.get_current_value(update[0])
        super().add_update(update)


def _call(
    function: Callable[[], Any], variables: Sequence[keras.Variable], values: Sequence[Any]
) -> tuple[Any, list[Any]]:
    """The function's result when the variables hold these values, and what they hold after."""
    with _Scope(list(zip(variables, values, strict=True))):
        return function(), _values(variables)


def _values(variables: Sequence[keras.Variable]) -> list[Any]:
    return [variable.value for variable in variables]


def _unshared(values: list[Any]) -> list[Any]:
    """After `a.assign(b)` two variables hold one array, which cannot be donated twice."""
    last = {id(value): place for place, value in enumerate(values)}
    return [array if last[id(array)] == i else array.copy() for i, array in enumerate(values)]


def _assign(variables: Sequence[keras.Variable], values: Sequence[Any]) -> None:
    for variable, value in zip(variables, values, strict=True):
        variable.assign(value)

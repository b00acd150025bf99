"""The backend's functions in JAX, which passes variables in and out as values."""

import os
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from functools import partial
from typing import Any

import jax
import keras
from tensorflow_probability.substrates import jax as tfp

KEY_DTYPE = "uint32"
distributions = tfp.distributions
fold = jax.random.fold_in
uniform = jax.random.uniform  # TensorFlow Probability's makes a call that JAX has deprecated.
compile_pure = fused = jax.jit
Adam = keras.optimizers.Adam  # XLA fuses it.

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
    device = jax.devices()[0]
    return None if device.platform == "cpu" else device.device_kind


def gradients(loss: Callable[[], Any], weights: Sequence[keras.Variable]) -> tuple[Any, list[Any]]:
    """Within a compiled loop: the loss, and its gradient with respect to each of `weights`."""
    variables = _loop_variables.get()
    current = _values(variables)

    def loss_at(values: list[Any]) -> tuple[Any, list[Any]]:
        return _call(loss, [*variables, *weights], [*current, *values])

    (value, updated), slopes = jax.value_and_grad(loss_at, has_aux=True)(_values(weights))
    # The forward pass may have moved normalisation statistics.
    _assign(variables, updated[: len(variables)])
    return value, slopes


def input_gradient(function: Callable[[Any], Any], inputs: Any) -> Any:
    """Of the sum of the function's outputs. A loss may use it."""
    return jax.grad(lambda each: function(each).sum())(inputs)


def compile_loop(
    body: Callable[..., Any], variables: Sequence[keras.Variable], convolutional: bool
) -> Callable[..., Any]:
    """Compiles `for i in range(count): carry = body(i, carry, *inputs)`."""

    def turn(state: tuple[Any, list[Any]], i: Any, *inputs: Any) -> tuple[Any, list[Any]]:
        _loop_variables.set(variables)
        return _call(partial(body, i, state[0], *inputs), variables, state[1])

    @partial(jax.jit, donate_argnums=0)
    def in_graph(state: Any, count: Any, *inputs: Any) -> Any:
        return jax.lax.fori_loop(0, count, lambda i, state: turn(state, i, *inputs), state)

    compiled_turn = jax.jit(turn, donate_argnums=0)

    def from_python(state: Any, count: Any, *inputs: Any) -> Any:
        for i in range(int(count)):
            state = compiled_turn(state, i, *inputs)
        return state

    # On a CPU, XLA runs a convolution many times slower inside a loop than outside one.
    run = from_python if convolutional and jax.default_backend() == "cpu" else in_graph

    def loop(count: Any, carry: Any, *inputs: Any) -> Any:
        carry, values = run((carry, _values(variables)), count, *inputs)
        _assign(variables, values)
        return carry

    return loop


def _call(
    function: Callable[[], Any], variables: Sequence[keras.Variable], values: Sequence[Any]
) -> tuple[Any, list[Any]]:
    """The function's result when the variables hold these values, and what they hold after."""
    with keras.StatelessScope(list(zip(variables, values, strict=True))):
        return function(), _values(variables)


def _values(variables: Sequence[keras.Variable]) -> list[Any]:
    return [variable.value for variable in variables]


def _assign(variables: Sequence[keras.Variable], values: Sequence[Any]) -> None:
    for variable, value in zip(variables, values, strict=True):
        variable.assign(value)

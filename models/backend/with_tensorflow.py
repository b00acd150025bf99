"""The backend's functions in TensorFlow."""

from collections.abc import Callable, Sequence
from typing import Any

import keras
import tensorflow as tf
import tensorflow_probability as tfp

KEY_DTYPE = "int32"
distributions = tfp.distributions
fold = tf.random.fold_in


def start(deterministic: bool) -> str | None:
    """Prepares the process, and names the GPU that it will use."""
    if deterministic:
        tf.config.experimental.enable_op_determinism()
    gpus = tf.config.list_physical_devices("GPU")
    for gpu in gpus:
        tf.config.experimental.set_memory_growth(gpu, True)
    if not gpus:
        return None
    return tf.config.experimental.get_device_details(gpus[0]).get("device_name", "GPU")


def gradients(loss: Callable[[], Any], weights: Sequence[keras.Variable]) -> tuple[Any, list[Any]]:
    """Within a compiled loop: the loss, and its gradient with respect to each of `weights`."""
    watched = [weight.value for weight in weights]
    with tf.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(watched)
        value = loss()
    return value, tape.gradient(value, watched)


def input_gradient(function: Callable[[Any], Any], inputs: Any) -> Any:
    """Of the sum of the function's outputs. A loss may use it."""
    with tf.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(inputs)
        outputs = function(inputs)
    return tape.gradient(outputs, inputs)


def compile_reader(
    function: Callable[..., Any], variables: Sequence[keras.Variable]
) -> Callable[..., Any]:
    """Compiles a function that changes no variable."""
    return tf.function(function, jit_compile=use_xla(), autograph=False)


def compile_loop(
    body: Callable[..., Any], variables: Sequence[keras.Variable], convolutional: bool
) -> Callable[..., Any]:
    """Compiles `for i in range(count): carry = body(i, carry, *inputs)`."""

    def loop(count: Any, carry: Any, *inputs: Any) -> Any:
        return tf.while_loop(
            lambda i, _: i < count,
            lambda i, carry: (i + 1, body(i, carry, *inputs)),
            (0, carry),
            parallel_iterations=1,
        )[1]

    return tf.function(loop, jit_compile=use_xla(), autograph=False)


def use_xla() -> bool:
    # XLA's convolutions are slower than TensorFlow's own on a CPU.
    return bool(tf.config.list_physical_devices("GPU"))

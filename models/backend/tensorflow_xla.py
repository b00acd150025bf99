"""A TensorFlow function that XLA compiles on the GPU's path, and what can go wrong with that.

XLA needs some values as constants, such as the start of a slice. If an input decides one,
TensorFlow silently compiles again for each new value of that input, with no new trace. Such an
input is missing from the parameters of XLA's program, which is how it is noticed here.
"""

import re
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf
from tensorflow.python.framework.config import is_op_determinism_enabled

from lifelong_vae.data.errors import warn
from lifelong_vae.models import gpu_path, recompilations


def use_xla() -> bool:
    # XLA's convolutions are slow on a CPU, and it has no deterministic gradient for max pooling.
    return gpu_path.wants_xla() and not is_op_determinism_enabled()


class Traced:
    """A function that is traced for inputs of one shape. `names` go with the flattened inputs."""

    def __init__(
        self, function: Callable[..., Any], inputs: Any, subject: str, names: Sequence[str]
    ) -> None:
        self._subject, self._names = subject, names
        self._calls = 0
        self._first: tuple[Any, str] | None = None
        """The first inputs and their program, if XLA takes any input as a constant."""
        self._trace(function, inputs, with_xla=use_xla())
        if use_xla():
            self._look_at_program(function, inputs)

    def _trace(self, function: Callable[..., Any], inputs: Any, with_xla: bool) -> None:
        self.function = tf.function(function, jit_compile=with_xla, autograph=False)
        self.concrete = self.function.get_concrete_function(*inputs)

    def program(self, inputs: Any, stage: str = "hlo") -> Any:
        """What XLA is given to compile for those inputs."""
        return self.function.experimental_get_compiler_ir(*inputs)(stage=stage)

    def _look_at_program(self, function: Callable[..., Any], inputs: Any) -> None:
        try:
            program = self.program(inputs)
        except ValueError as error:
            cause = " ".join(str(error).split())[:400]
            warn(f"{self._subject} runs without XLA, and so more slowly, because of this: {cause}")
            self._trace(function, inputs, with_xla=False)
            return
        parameters = re.findall(r" parameter\(\d+\)", program.rpartition("\nENTRY ")[2])
        if len(parameters) < len(self.concrete.graph.inputs):
            self._first = inputs, program

    def check(self, inputs: Any) -> None:
        """Call it before each run. A constant does no harm unless the program changes with it."""
        self._calls += 1
        is_due = self._calls == 3 or self._calls.bit_count() == 1  # A comparison takes a while.
        if not self._first or self._calls == 1 or not is_due:
            return
        first_inputs, first_program = self._first
        if (program := self.program(inputs)) != first_program:
            self._first = None
            recompilations.complain(
                self._subject,
                f"XLA needs {self._culprit(first_inputs, inputs, program)} as a constant, and "
                "it changes. Index with ops.take, and let no slice or shape depend on a tensor",
            )

    def _culprit(self, earlier_inputs: Any, inputs: Any, program: str) -> str:
        """The input whose earlier value would give another program."""
        earlier, current = tf.nest.flatten(earlier_inputs), tf.nest.flatten(inputs)
        for place, name in enumerate(self._names):
            if earlier[place] is not current[place]:
                mixed = [*current[:place], earlier[place], *current[place + 1 :]]
                if self.program(tf.nest.pack_sequence_as(inputs, mixed)) != program:
                    return name
        return "the value of a variable"

"""All that differs between TensorFlow and JAX. Both modules offer the same names.

Functions handed to them read and assign Keras variables in the ordinary way, and
`variables` lists every variable that such a function touches.
"""

import keras
import numpy as np

if keras.backend.backend() == "jax":
    from models.backend import with_jax as _chosen
else:
    from models.backend import with_tensorflow as _chosen  # type: ignore[no-redef]

distributions = _chosen.distributions
start = _chosen.start
fold = _chosen.fold
gradients = _chosen.gradients
input_gradient = _chosen.input_gradient
compile_reader = _chosen.compile_reader
compile_loop = _chosen.compile_loop


def key(rng: np.random.Generator) -> keras.KerasTensor:
    """A seed for stateless random operations; `fold(key, n)` derives independent ones."""
    return keras.ops.convert_to_tensor(rng.integers(2**31, size=2), dtype=_chosen.KEY_DTYPE)

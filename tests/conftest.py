import gc
import os
import tempfile

from lifelong_vae.devices import startup

_CACHE = tempfile.TemporaryDirectory()
os.environ["LIFELONG_VAE_CACHE"] = _CACHE.name

# A recent GPU would multiply in TensorFloat-32, which is coarser than the tests' tolerances.
os.environ.setdefault("JAX_DEFAULT_MATMUL_PRECISION", "highest")

startup.collect_rarely()
DEVICE = startup.start(deterministic=True)
if DEVICE.backend == "tensorflow":
    import tensorflow as tf

    tf.config.experimental.enable_tensor_float_32_execution(False)
gc.freeze()  # Each collection would walk the backend's million objects.

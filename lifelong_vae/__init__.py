"""The Python API: train a run, use a finished one on arrays, or add a method of your own.

    model = lifelong_vae.train(stream=(images, labels), objective="classification", scale="small")
    model.predict(other_images)

Each name is imported at its first use, so that the commands' `--help` loads no backend.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

import wrapt

__version__ = "0.2.0.dev0"

# Keras and TensorFlow read these as they are imported. The second is off on many CPUs.
os.environ.setdefault("KERAS_BACKEND", "tensorflow")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
# OpenBLAS's idle threads spin for 2 to the power of this many cycles, and so starve the backend's.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "18")

# Keras can then reload a `Model.keras_model`, whichever of the two is imported first.
wrapt.register_post_import_hook(lambda _: import_module("lifelong_vae.live.keras_model"), "keras")

if TYPE_CHECKING:
    from lifelong_vae.api.names import *  # noqa: F403


def _names() -> dict[str, Any]:
    names = vars(import_module("lifelong_vae.api.names"))
    return {name: value for name, value in names.items() if name[0] != "_"}


def __getattr__(name: str) -> Any:
    if name == "__all__":
        return __dir__()
    if name[0] == "_" or name not in _names():
        raise AttributeError(f"module 'lifelong_vae' has no attribute {name!r}")
    return _names()[name]


def __dir__() -> list[str]:
    return list(_names())

"""Loads the backend without its noise, and says which device it will use."""

import importlib.util
import logging
import os
import platform
import shutil
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from data.errors import InputError, warn

_REQUIREMENTS = {"tensorflow": "requirements.txt", "jax": "requirements-jax.txt"}


@dataclass(frozen=True)
class Device:
    backend: str
    name: str
    is_gpu: bool


def chosen_backend() -> str:
    backend = os.environ.setdefault("KERAS_BACKEND", "tensorflow")
    if backend not in _REQUIREMENTS:
        raise InputError(f"KERAS_BACKEND is {backend}; choose from {', '.join(_REQUIREMENTS)}")
    if not importlib.util.find_spec(backend):
        raise InputError(
            f"{backend} is not installed; install {_REQUIREMENTS[backend]}, or set KERAS_BACKEND "
            f"to the one of {' and '.join(_REQUIREMENTS)} that you have"
        )
    return backend


def load_backend() -> str:
    """Call this, or `start`, before anything imports Keras."""
    backend = chosen_backend()
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")  # TensorFlow leaves it off on many CPUs.
    with _without_native_logs():
        importlib.import_module("models.backend")
    logging.getLogger("tensorflow").setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", module="tensorflow_probability")
    return backend


def start(deterministic: bool = False) -> Device:
    backend = load_backend()
    import models.backend

    with _without_native_logs():
        gpu = models.backend.start(deterministic)
    return Device(backend, gpu or _processor(), gpu is not None)


def announce(device: Device) -> None:
    print(f"Device: {device.name}, with {device.backend}", flush=True)
    if not device.is_gpu and (unused := _nvidia_gpus()):
        package = "tensorflow[and-cuda]" if device.backend == "tensorflow" else "jax[cuda12]"
        warn(
            f"{unused[0]} is present but unused. Install '{package}', and check the driver and "
            "CUDA_VISIBLE_DEVICES"
        )


@contextmanager
def _without_native_logs() -> Iterator[None]:
    """Some are written before the backend reads its own log level."""
    sys.stderr.flush()
    original = os.dup(2)
    with tempfile.TemporaryFile() as hidden:
        os.dup2(hidden.fileno(), 2)
        try:
            yield
        finally:
            sys.stderr.flush()
            os.dup2(original, 2)
            os.close(original)


def visible_gpus() -> list[str]:
    """As CUDA_VISIBLE_DEVICES names them. This loads no backend."""
    every = ",".join(map(str, range(len(_nvidia_gpus()))))
    named = os.environ.get("CUDA_VISIBLE_DEVICES", every).split(",")
    return [name for name in named if name not in ("", "-1")]


def _nvidia_gpus() -> list[str]:
    if not shutil.which("nvidia-smi"):
        return []
    listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True, check=False)
    lines = listing.stdout.splitlines()
    return [line.partition(" (UUID")[0] for line in lines if line.startswith("GPU")]


def _processor() -> str:
    name, cores = platform.machine(), os.cpu_count()
    if sys.platform == "linux":
        cores = len(os.sched_getaffinity(0))
        lines = Path("/proc/cpuinfo").read_text().splitlines()
        name = next((n.partition(": ")[2] for n in lines if n.startswith("model name")), name)
    return f"CPU ({name}, {cores} {'core' if cores == 1 else 'cores'})"

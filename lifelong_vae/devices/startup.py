"""Imports the Keras backend without its start-up logs, and checks the device that it will use."""

import gc
import importlib.util
import logging
import os
import platform
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from lifelong_vae.data.errors import InputError, warn
from lifelong_vae.devices import gpus
from lifelong_vae.devices.native_logs import captured_stderr
from lifelong_vae.models import gpu_path

_REQUIREMENTS = {"tensorflow": "requirements.txt", "jax": "requirements-jax.txt"}
_NOISE = re.compile(r"I\d{4} |WARNING: All log messages|To enable the following|\s*$")
_BACKEND_MODULE = "lifelong_vae.models.backend"
_ON_THE_CPU = "CUDA_VISIBLE_DEVICES=-1 runs on the CPU instead"


@dataclass(frozen=True)
class Device:
    backend: str
    name: str
    is_gpu: bool
    card: gpus.Gpu | None = None
    """The machine's GPU, whether or not the backend could use it."""
    trouble: str = ""
    """Why the backend could not use the GPU, or empty if there was no problem."""


_probed: set[bool] = set()
"""The code paths that this process has probed: True for the GPU path, False for the CPU path."""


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


def prepare_environment() -> str:
    """Call this before anything imports Keras."""
    backend = chosen_backend()
    if _BACKEND_MODULE not in sys.modules:
        # TensorFlow's warnings are worth reading only when there is a GPU.
        os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "1" if gpus.expected() else "3")
        if backend == "tensorflow":  # JAX finds pip's compiler by itself.
            _prefer_pip_compiler()
    return backend


def collect_rarely() -> None:
    """Makes garbage collection rare in our own processes, as it scans a million backend objects."""
    gc.set_threshold(100_000, 20, 20)


def load_backend() -> str:
    backend = prepare_environment()
    if _BACKEND_MODULE in sys.modules:
        return backend
    with _starting(backend, f"reinstall it with the versions of {_REQUIREMENTS[backend]}"):
        importlib.import_module(_BACKEND_MODULE)
    logging.getLogger("tensorflow").setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", module="tensorflow_probability")
    return backend


@contextmanager
def without_banners() -> Iterator[None]:
    """Hides the backend's start-up logs while a plugin is imported. Other output is passed on."""
    logs: list[str] = []
    try:
        with captured_stderr("error: a plugin died as it was imported") as logs:
            yield
    finally:
        sys.stderr.writelines(f"{line}\n" for line in logs if not _NOISE.match(line))


def start(deterministic: bool = False, jit_compile: str = "auto", eager: bool = False) -> Device:
    """Starts the backend. On the GPU path it tests each kind of kernel, so that none fails late."""
    backend = load_backend()
    from lifelong_vae.devices.probe import probe

    card = next(iter(gpus.expected()), None)
    advice = f"{gpus.way_out(card, backend)}. {_ON_THE_CPU}" if card else "check its install"
    with _starting(backend, advice) as logs:
        name = sys.modules[_BACKEND_MODULE].start(deterministic)
        card = gpus.named(name) if name else card
        on_gpu_path = name is not None or jit_compile == "on"
        gpu_path.take(on_gpu_path, card.memory if name and card else 0, jit_compile != "off", eager)
        if on_gpu_path not in _probed and (on_gpu_path or _user_xla_flags()):
            probe()
            _probed.add(on_gpu_path)
    trouble = ""
    if card and not name:
        trouble = f"{card} is there, but {backend} cannot use it: {advice}{_quoted(logs)}"
    return Device(backend, name or _processor(), name is not None, card, trouble)


def announce(device: Device, needs_gpu: bool = False) -> None:
    path = " and --jit_compile=on" if gpu_path.is_taken() and not device.is_gpu else ""
    print(f"Device: {device.name}, with {device.backend}{path}", flush=True)
    if device.trouble and needs_gpu:
        raise InputError(device.trouble)
    if device.trouble:
        warn(device.trouble)


@contextmanager
def _starting(backend: str, advice: str) -> Iterator[list[str]]:
    if flags := _user_xla_flags():
        advice = f"XLA_FLAGS is '{flags}', so try without it; or else {advice}"
    logs: list[str] = []
    try:
        with captured_stderr(f"error: {backend} died as it started; {advice}") as logs:
            yield logs
    except Exception as error:  # A backend may raise any exception.
        cause = " ".join(f"{type(error).__name__}: {error}".split())[:600]
        raise InputError(f"{backend} cannot start ({cause}); {advice}{_quoted(logs)}") from error


def _quoted(lines: list[str]) -> str:
    return "".join([f"\n  {line}" for line in lines if not _NOISE.match(line)][-12:])


def _user_xla_flags() -> str:
    """Returns the user's XLA_FLAGS, without the flags that we add."""
    ours = r'--xla_gpu_cuda_data_dir="[^"]*"|--xla_cpu_prefer_vector_width=512'
    return re.sub(ours, "", os.environ.get("XLA_FLAGS", "")).strip()


def _prefer_pip_compiler() -> None:
    """XLA would take the system's ptxas first, which may be too old or too new for the card."""
    flags, nvidia = os.environ.get("XLA_FLAGS", ""), importlib.util.find_spec("nvidia")
    is_list = not flags.strip() or flags.strip().startswith("-")  # Otherwise it names a file.
    for root in (nvidia and nvidia.submodule_search_locations) or ():
        folder = Path(root, "cuda_nvcc")
        if (folder / "bin" / "ptxas").exists() and is_list and "cuda_data_dir" not in flags:
            os.environ["XLA_FLAGS"] = f'--xla_gpu_cuda_data_dir="{folder}" {flags}'.strip()


def _processor() -> str:
    name, cores = platform.machine(), os.cpu_count()
    if sys.platform == "linux":
        cores = len(os.sched_getaffinity(0))
        lines = Path("/proc/cpuinfo").read_text().splitlines()
        models = (line.partition(": ")[2] for line in lines if line.startswith("model name"))
        name = next(models, name)
    return f"CPU ({name}, {cores} {'core' if cores == 1 else 'cores'})"

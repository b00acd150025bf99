"""What NVIDIA's driver and the scheduler say about GPUs. It loads no backend."""

import csv
import os
import shutil
import subprocess
from importlib import metadata
from typing import NamedTuple

_ASKED = "index,uuid,name,driver_version,memory.total,compute_mode,compute_cap"
_SCHEDULED = ("SLURM_JOB_GPUS", "SLURM_STEP_GPUS", "SLURM_GPUS_ON_NODE")
_FIRST_CUDNN_WITHOUT_VOLTA = (9, 11)
_DRIVER_FOR_CUDA_12 = 525
_DRIVER_FOR_TENSORFLOW_S_PTX = 555


class Gpu(NamedTuple):
    handle: str
    """For CUDA_VISIBLE_DEVICES: the user's own word for it, or else its UUID."""
    name: str = "the GPU that this job was given"
    driver: str = ""
    memory: int = 0
    """In bytes, where that is known."""
    capability: float = 0
    is_shareable: bool = False

    def __str__(self) -> str:
        if not self.driver:
            return self.name
        facts = f"{self.memory / 2**30:.0f} GiB, compute capability {self.capability}"
        return f"{self.name} ({facts}, driver {self.driver})"


def expected() -> list[Gpu]:
    """The GPUs that this process should be able to use. None if the user has asked for a CPU."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    is_jax = os.environ.get("KERAS_BACKEND") == "jax"
    if visible in ("", "-1", "NoDevFiles") or (is_jax and os.environ.get("JAX_PLATFORMS") == "cpu"):
        return []
    cards = _cards()
    if visible is not None:
        # CUDA numbers the fastest card first, and nvidia-smi by their places on the bus.
        kinds = {card.name for card in cards.values()}
        if len(kinds) > 1 and os.environ.get("CUDA_DEVICE_ORDER") != "PCI_BUS_ID":
            cards = {handle: card for handle, card in cards.items() if not handle.isdecimal()}
        handles = [each.strip() for each in visible.split(",")]
        return [cards.get(each, Gpu(each))._replace(handle=each) for each in handles]
    is_scheduled = any(os.environ.get(name) for name in _SCHEDULED)
    if os.environ.get("SLURM_GPUS_ON_NODE") == "0":
        return []
    return list(dict.fromkeys(cards.values())) or [Gpu("0")] * is_scheduled


def named(name: str) -> Gpu | None:
    """The card that a backend has opened, by the name that the backend gives it."""
    visible = expected()
    candidates = [*visible, *_cards().values()] if any(not c.driver for c in visible) else visible
    return next((card for card in candidates if card.name == name), next(iter(visible), None))


def _cards() -> dict[str, Gpu]:
    """By number and by UUID."""
    if not shutil.which("nvidia-smi"):
        return {}
    answer = _ask(f"--query-gpu={_ASKED}", "--format=csv,noheader,nounits")
    cards = {}
    for line in csv.reader(answer.splitlines(), skipinitialspace=True):
        if len(line) == len(_ASKED.split(",")) and line[0].isdecimal():
            index, uuid, name, driver, mebibytes, mode, capability = line
            sizes = int(_number(mebibytes)) * 2**20, _number(capability)
            cards[index] = cards[uuid] = Gpu(uuid, name, driver, *sizes, mode == "Default")
    if not cards:  # An old driver lacks a field, and a broken one answers nothing.
        lines = (line.partition(" (UUID")[0] for line in _ask("-L").splitlines())
        found = [line for line in lines if line.startswith("GPU") or "mismatch" in line]
        cards = {str(number): Gpu(str(number), line) for number, line in enumerate(found)}
    return cards


def _ask(*words: str) -> str:
    try:
        done = subprocess.run(["nvidia-smi", *words], capture_output=True, text=True, timeout=30)
    except subprocess.TimeoutExpired:
        return "GPU whose driver does not answer"
    return done.stdout


def _number(text: str) -> float:
    return float(text) if text.replace(".", "", 1).isdecimal() else 0


def version_of(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def way_out(gpu: Gpu, backend: str) -> str:
    """The likeliest cause of a GPU that cannot be used, and what to do about it."""
    cudnn, driver = version_of("nvidia-cudnn-cu12"), _number(gpu.driver.partition(".")[0])
    release = tuple(map(int, cudnn.split(".")[:2])) if cudnn else ()
    install = "make install HAS_GPU=1" + " BACKEND=jax" * (backend == "jax")
    jax = "use JAX: make install BACKEND=jax, then set KERAS_BACKEND=jax"
    if "mismatch" in gpu.name:
        return "NVIDIA's driver was updated while the machine ran; restart it"
    if 0 < driver < _DRIVER_FOR_CUDA_12:
        return f"CUDA 12 needs driver {_DRIVER_FOR_CUDA_12} or later; update it"
    if not cudnn and not version_of("nvidia-cudnn-cu13"):
        return f"this environment has no CUDA libraries; add them with {install}"
    if 0 < gpu.capability < 7.5 and (not cudnn or release >= _FIRST_CUDNN_WITHOUT_VOLTA):
        return f"this cuDNN has no code for so old a card; {install} brings one that has"
    if (
        backend == "tensorflow"
        and gpu.capability >= 9
        and 0 < driver < _DRIVER_FOR_TENSORFLOW_S_PTX
    ):
        needed = f"driver {_DRIVER_FOR_TENSORFLOW_S_PTX} or later"
        return f"on this card TensorFlow needs {needed}; update it, or {jax}"
    if backend == "tensorflow" and gpu.capability >= 10:
        return f"TensorFlow may have no kernels for so new a card; {jax}"
    return (
        "check that nvidia-smi works here, that no other job fills the card, and that "
        "LD_LIBRARY_PATH names no other CUDA"
    )

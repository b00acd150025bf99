"""Measures the time, the memory and the arithmetic of a call or of a command. It needs Linux.

Run as a module, it runs a script with its flags, and then prints the seconds of its arithmetic.
"""

import os
import re
import runpy
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lifelong_vae.devices import startup


@dataclass(frozen=True)
class Cost:
    seconds: float
    mebibytes: float
    """A command's largest process, or what a call adds to this one, at the peak."""
    arithmetic: float | None = None
    """The seconds of it that were spent in compiled programs, or in a discriminant's algebra."""


@dataclass(frozen=True)
class Row:
    name: str
    grows: str
    """The usual size, which the second cost has ten times as much of."""
    usual: Cost
    tenfold: Cost
    first: float | None = None
    """The seconds of a first call, which compiles."""
    peers: tuple[tuple[str, float, float], ...] = ()
    """Each peer's name, and its seconds at the two sizes."""


class Arithmetic:
    """Sums the time in compiled programs. A call that compiles does not count."""

    seconds = 0.0

    def __init__(self) -> None:
        startup.load_backend()
        from lifelong_vae.methods.streams.slda import Slda
        from lifelong_vae.models.backend import _chosen

        self._is_inside = False
        for owner in (_chosen.CompiledLoop, _chosen.CompiledReader):
            self._watch(owner, "__call__", compiles=True)
        for name in ("update", "solve"):
            self._watch(Slda, name, compiles=False)

    def _watch(self, owner: type, name: str, compiles: bool) -> None:
        function = getattr(owner, name)

        def timed(instance: Any, *arguments: Any) -> Any:
            counts = not self._is_inside and (not compiles or hasattr(instance, "has_run"))
            instance.has_run, was_inside, self._is_inside = True, self._is_inside, True
            started = time.perf_counter()
            try:
                return function(instance, *arguments)
            finally:
                self._is_inside = was_inside
                self.seconds += counts * (time.perf_counter() - started)

        setattr(owner, name, timed)


def cost_of_call(call: Callable[[], object], arithmetic: Arithmetic, seconds: float = 0) -> Cost:
    """The mean of as many calls as fit in those seconds, or else of one."""
    _reset_peak()
    memory, before, calls, started = _peak(), arithmetic.seconds, 0, time.perf_counter()
    while not calls or time.perf_counter() - started < seconds:
        call()
        calls += 1
    taken = time.perf_counter() - started
    return Cost(taken / calls, _peak() - memory, (arithmetic.seconds - before) / calls)


def _reset_peak() -> None:
    Path("/proc/self/clear_refs").write_text("5")


def _peak() -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def cost_of_command(words: Sequence[str], folder: Path, backend: str = "tensorflow") -> Cost:
    """From launch to exit, with nothing in the cache of images, features and programs."""
    _reset_peak()  # A child starts with its parent's peak.
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"KERAS_BACKEND": backend, "LIFELONG_VAE_CACHE": cache}
        started = time.perf_counter()
        process = subprocess.Popen(words, cwd=folder, env=environment, stdout=output, stderr=output)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        output.seek(0)
        text = output.read()
    if process.returncode:
        sys.exit(f"{' '.join(words)} failed:\n{text[-2000:]}")
    arithmetic = re.findall(r"^arithmetic: (.+)$", text, re.MULTILINE)
    return Cost(seconds, usage.ru_maxrss / 1024, float(arithmetic[0]) if arithmetic else None)


if __name__ == "__main__":
    startup.collect_rarely()
    watched, sys.argv = Arithmetic(), sys.argv[1:]
    runpy.run_path(sys.argv[0], run_name="__main__")
    print(f"\narithmetic: {watched.seconds}")

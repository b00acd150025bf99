"""Runs one case, and watches XLA's compilations and the host's memory as it goes."""

import atexit
import io
import os
import re
import resource
import shutil
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, redirect_stderr, redirect_stdout
from functools import cache
from itertools import pairwise
from pathlib import Path
from statistics import quantiles
from typing import Any, NamedTuple
from unittest.mock import patch

from benchmarks.rehearsal.cases import Case
from lifelong_vae.config.settings import Places, Settings
from lifelong_vae.devices import startup
from lifelong_vae.models import recompilations
from lifelong_vae.reproduction.checking import stand_ins
from lifelong_vae.sweeps.preparing import sources_of
from lifelong_vae.training import loop

_STEPS_A_CHUNK = 2
_LEAST_LEAK = 2**18
"""Bytes by which memory must grow in three chunks out of four to count as a leak."""


class Outcome(NamedTuple):
    summary: str
    faults: list[str]


class Chunk(NamedTuple):
    program: object
    """The compiled loop that it ran."""
    memory: int
    """The bytes that the process held at its end."""


@cache
def _dump_folder() -> Path:
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


def prepare() -> None:
    """XLA then writes a file for each compilation. It reads its flags only once in a process."""
    dump = f"--xla_dump_to={_dump_folder()} --xla_dump_hlo_as_text --xla_dump_emitter_re=^$"
    os.environ["XLA_FLAGS"] = f"{os.environ.get('XLA_FLAGS', '')} {dump}"
    startup.collect_rarely()


def _new_compilations() -> list[str]:
    """The name of each program that XLA has compiled since the last call."""
    files = list(_dump_folder().iterdir())
    names = [file.name.split(".")[1] for file in files if "before_optimizations" in file.name]
    for file in files:
        file.unlink()
    return names


def rehearse(case: Case, data_dir: Path | None) -> Outcome:
    started, counts, faults = time.perf_counter(), [], []
    for settings in filter(None, (case.settings, case.longer)):
        try:
            count, found = _run(settings, data_dir)
        except Exception as error:  # A backend raises what it likes, and the other cases go on.
            return Outcome("it did not end", [f"{type(error).__name__}: {error}"[:2000]])
        counts.append(count)
        faults += found
    if more := counts[-1] - counts[0]:
        faults.append(f"at twice the length, XLA compiles more of {', '.join(more)}")
    compilations = ", and at twice the length ".join(str(count.total()) for count in counts)
    summary = f"compilations {compilations}; {time.perf_counter() - started:.0f} s"
    return Outcome(summary, list(dict.fromkeys(faults)))


def _run(settings: Settings, data_dir: Path | None) -> tuple[Counter[str], list[str]]:
    """How often XLA compiled a function of each name, and what would be wrong on a GPU."""
    device = startup.start(settings.deterministic, jit_compile="on")
    from lifelong_vae.runs import run

    watching: Any = nullcontext([])
    if device.backend == "tensorflow":
        from benchmarks.rehearsal import tensorflow_kernels

        watching = tensorflow_kernels.watching(settings.deterministic)
    _new_compilations()
    complaints = len(recompilations.record.complaints)
    with tempfile.TemporaryDirectory() as scratch, _short_chunks() as chunks, watching as lacking:
        _lay_out_data(settings, data_dir, Path(scratch))
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            run.train(settings, Places(data_dir=Path(scratch)), Path(scratch, "run"), device)
    names = _new_compilations()
    faults = [*recompilations.record.complaints[complaints:], *lacking]
    # TensorFlow numbers each trace, so a name that comes again is one trace compiled again.
    repeats = Counter(name for name in names if name.startswith("a_inference_"))
    faults += [
        f"XLA compiled one trace of {_function_name(name)} {count} times"
        for name, count in repeats.items()
        if count > 1
    ]
    gains = [b.memory - a.memory for a, b in pairwise(chunks) if a.program == b.program]
    if len(gains) > 2 and (gain := quantiles(gains, n=4)[0]) >= _LEAST_LEAK:
        faults.append(f"the host's memory grows by {gain / 2**20:.1f} MiB a chunk")
    return Counter(map(_function_name, names)), faults


def _function_name(program: str) -> str:
    return re.sub(r"^a_inference_|_\d+__.*", "", program)


def _lay_out_data(settings: Settings, data_dir: Path | None, folder: Path) -> None:
    for source in sources_of(settings):
        if data_dir and (real := data_dir / f"{source}.npz").exists():
            (folder / real.name).symlink_to(real.resolve())
        else:
            stand_ins.write(folder, source, train_images=1000, test_images=200)


@contextmanager
def _short_chunks() -> Iterator[list[Chunk]]:
    """Even a short lesson then has several chunks, whatever this machine's speed."""
    chunks: list[Chunk] = []
    run = loop.Loop.run

    def recorded(self: loop.Loop, *arguments: Any) -> Any:
        losses = run(self, *arguments)
        self.chunk_length = _STEPS_A_CHUNK
        pages = int(Path("/proc/self/statm").read_text().split()[1])
        chunks.append(Chunk(self.compilation, pages * resource.getpagesize()))
        return losses

    with patch.object(loop.Loop, "run", recorded):
        yield chunks

"""Runs one case, and watches XLA's compilations and the host's memory as it goes."""

import atexit
import io
import multiprocessing
import os
import re
import resource
import shutil
import tempfile
import threading
import time
from collections import Counter
from contextlib import AbstractContextManager, ExitStack, redirect_stderr, redirect_stdout, suppress
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import groupby, pairwise
from pathlib import Path
from statistics import quantiles
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np

from benchmarks.rehearsal.cases import Case
from lifelong_vae.building import plugins
from lifelong_vae.devices import startup
from lifelong_vae.engine import loop
from lifelong_vae.experiments.options import Places
from lifelong_vae.experiments.settings import Settings
from lifelong_vae.models import recompilations
from lifelong_vae.reproduction.checking import stand_ins
from lifelong_vae.sweeps.preparing import sources_of

_STEPS_A_CHUNK = 2
_LEAST_LEAK = 2**18
"""Bytes by which memory must grow in three chunks out of four to count as a leak."""
_CHUNKS_TO_SETTLE = 2
"""The allocator takes up to a MiB more in each of a new program's first calls, and then stops."""
_TOLERANCES = {
    "float32": {"losses": 1e-3, "update": 0.05},
    "mixed_bfloat16": {"losses": 0.03, "update": 0.2},
}
"""A later loop starts from weights that earlier rounding has already moved apart. bfloat16 keeps
only 8 bits, and XLA rounds to them at fewer places than the plain path does."""


class _KeepsCompiling(Exception):
    """Stops a run that keeps compiling, which would take very long to end."""


class Outcome(NamedTuple):
    summary: str
    faults: list[str]


class Chunk(NamedTuple):
    program: object
    """The compiled loop that it ran."""
    task: int
    memory: int
    """The bytes that the process held at its end."""


class FirstStep(NamedTuple):
    """The result of one compiled loop's first step."""

    losses: np.ndarray
    update: np.ndarray
    """How far each trained weight moved."""


@dataclass
class Observed:
    compilations: Counter[str] = field(default_factory=Counter)
    """How often XLA compiled a function of each name."""
    chunks: list[Chunk] = field(default_factory=list)
    first_steps: dict[object, FirstStep] = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)


@cache
def _dump_folder() -> Path:
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


def prepare(plugin_names: list[str]) -> None:
    """Makes XLA write a file for each compilation. It reads its flags only once in a process."""
    dump = f"--xla_dump_to={_dump_folder()} --xla_dump_hlo_as_text --xla_dump_emitter_re=^$"
    os.environ["XLA_FLAGS"] = f"{os.environ.get('XLA_FLAGS', '')} {dump}"
    os.environ["JAX_ENABLE_COMPILATION_CACHE"] = "false"  # A program from there leaves no file.
    startup.collect_rarely()
    plugins.load(plugin_names)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        shutil.rmtree(_dump_folder(), ignore_errors=True)
        os._exit(1)


def _new_compilations() -> list[str]:
    """The name of each program that XLA has compiled since the last call."""
    files = list(_dump_folder().iterdir())
    names = [file.name.split(".")[1] for file in files if "before_optimizations" in file.name]
    for file in files:
        shutil.rmtree(file) if file.is_dir() else file.unlink()
    return names


def rehearse(case: Case, data_dir: Path | None) -> Outcome:
    started = time.perf_counter()
    try:
        run = partial(_run, data_dir=data_dir, is_compared=case.longer is not None)
        usual = run(case.settings, "on")
        summary, faults = f"compilations {usual.compilations.total()}", usual.faults
        if case.longer and not faults:
            longer, plain = run(case.longer, "on"), run(case.settings, "off")
            summary += f", and at twice the length {longer.compilations.total()}"
            faults += longer.faults + _disagreements(usual, plain, case.settings.precision)
            if more := longer.compilations - usual.compilations:
                faults.append(f"at twice the length, XLA compiles more of {', '.join(more)}")
    except Exception as error:  # A backend raises what it likes, and the other cases go on.
        return Outcome("it did not end", [f"{type(error).__name__}: {error}"[:2000]])
    return Outcome(f"{summary}; {time.perf_counter() - started:.0f} s", list(dict.fromkeys(faults)))


def _run(
    settings: Settings, jit_compile: str, data_dir: Path | None, is_compared: bool
) -> Observed:
    device = startup.start(settings.deterministic, jit_compile)
    from lifelong_vae.results import figures
    from lifelong_vae.runs import training

    observed, complaints = Observed(), len(recompilations.totals.complaints)
    _new_compilations()
    with ExitStack() as stack:
        if device.backend == "tensorflow":
            from benchmarks.rehearsal import tensorflow_kernels

            watching = tensorflow_kernels.watching(settings.deterministic, observed.faults)
            stack.enter_context(watching)
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        stack.enter_context(_in_short_chunks(observed))
        stack.enter_context(patch.object(figures, "save"))  # It is slow, and needs no device.
        if is_compared:
            stack.enter_context(_steady_adam())
        _lay_out_data(settings, data_dir, scratch)
        with (
            redirect_stdout(io.StringIO()),
            redirect_stderr(io.StringIO()),
            suppress(_KeepsCompiling),
        ):
            training.train(settings, Places(data_dir=scratch), scratch / "run", device)
    programs = _new_compilations()
    observed.compilations.update(map(_function_name, programs))
    observed.faults += recompilations.totals.complaints[complaints:]
    observed.faults += _repeated(programs) + _leaks(observed.chunks)
    return observed


def _repeated(programs: list[str]) -> list[str]:
    """TensorFlow numbers each trace, so a name that comes again is one trace compiled again."""
    counts = Counter(name for name in programs if name.startswith("a_inference_"))
    return [
        f"XLA compiled one trace of {_function_name(name)} {count} times"
        for name, count in counts.items()
        if count > 1
    ]


def _leaks(chunks: list[Chunk]) -> list[str]:
    """Looks for growth only within a task, since a new task may rightly bring a new component."""
    stretches = groupby(chunks, lambda chunk: (chunk.program, chunk.task))
    settled = (list(stretch)[_CHUNKS_TO_SETTLE:] for _, stretch in stretches)
    gains = [later.memory - earlier.memory for each in settled for earlier, later in pairwise(each)]
    if len(gains) > 2 and (gain := quantiles(gains, n=4)[0]) >= _LEAST_LEAK:
        return [f"the host's memory grows by {gain / 2**20:.1f} MiB a chunk"]
    return []


def _disagreements(compiled: Observed, plain: Observed, precision: str) -> list[str]:
    """Compares the compiled path with the plain one, in the first step of each loop."""
    if len(compiled.first_steps) != len(plain.first_steps):
        return ["the plain path trains with other loops"]
    faults = []
    pairs = zip(compiled.first_steps.values(), plain.first_steps.values(), strict=True)
    for number, (ours, expected) in enumerate(pairs, 1):
        for name, allowed in _TOLERANCES[precision].items():
            actual, wanted = getattr(ours, name), getattr(expected, name)
            error = np.linalg.norm(actual - wanted) / max(1e-12, float(np.linalg.norm(wanted)))
            if not error <= allowed:
                faults.append(f"loop {number} is {error:.2%} off the plain path in its {name}")
    return faults


def _function_name(program: str) -> str:
    return re.sub(r"^a_inference_|_\d+__.*", "", program)


def _lay_out_data(settings: Settings, data_dir: Path | None, folder: Path) -> None:
    for source in sources_of(settings):
        if data_dir and (real := data_dir / f"{source}.npz").exists():
            (folder / real.name).symlink_to(real.resolve())
        else:
            stand_ins.write(folder, source, train_images=1000, test_images=200)


def _steady_adam() -> AbstractContextManager[Any]:
    """Gives Adam a larger ε. With the usual one it takes a full step even along a gradient that is
    only rounding, such as that of a bias before a normalisation, and no two paths would agree.
    """
    from lifelong_vae.models import backend

    adam = backend.Adam
    return patch.object(backend, "Adam", lambda *rates: adam(*rates[:3], epsilon=1e-3))


def _in_short_chunks(observed: Observed) -> AbstractContextManager[Any]:
    """Gives even a short lesson several chunks, whatever the machine's speed, and records them."""
    run, complaints = loop.Loop.run, len(recompilations.totals.complaints)

    def weights(of: loop.Loop) -> np.ndarray:
        trained = [weight for optimizer in of.optimizers.values() for weight in optimizer.weights]
        return np.concatenate([weight.numpy().ravel() for weight in trained])

    def recorded(self: loop.Loop, *arguments: Any) -> np.ndarray:
        before = None if self.compilation in observed.first_steps else weights(self)
        losses = run(self, *arguments)
        if before is not None:  # A loop's first chunk is one step.
            observed.first_steps[self.compilation] = FirstStep(losses, weights(self) - before)
        if len(recompilations.totals.complaints) > complaints:
            raise _KeepsCompiling
        self.chunk_length = _STEPS_A_CHUNK
        pages = int(Path("/proc/self/statm").read_text().split()[1])
        memory = pages * resource.getpagesize()
        observed.chunks.append(Chunk(self.compilation, recompilations.totals.task, memory))
        return losses

    return patch.object(loop.Loop, "run", recorded)

"""Trains runs in local processes, which share the GPUs."""

import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
from collections.abc import Collection, Generator, Sequence
from dataclasses import dataclass
from functools import partial
from multiprocessing import forkserver
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any
from unittest.mock import patch

from lifelong_vae.data.limits import cores, memory_limit
from lifelong_vae.devices import gpus, startup
from lifelong_vae.experiments.options import Execution, Places
from lifelong_vae.runs import launch
from lifelong_vae.runs.folder import RunFolder
from lifelong_vae.sweeps.options import Dispatch
from lifelong_vae.sweeps.planned import Planned

Outcomes = Generator[tuple[Planned, str | None], None, None]
"""Yields each run as it ends, with its error message if it failed. Closing it stops the rest."""

_MAX_RUNS_PER_GPU = 4
_CORES_PER_RUN = 2
_BYTES_PER_RUN = 4 * 2**30
"""A small run is allowed this much host memory, and as much GPU memory."""


class ChildProcess:
    """Makes a call in a new process, which stops if this one dies.

    It is forked from a server that has imported the backend, and so starts at once.
    """

    def __init__(self, call: partial, gpu: str | None = None, log: Path | None = None) -> None:
        startup.prepare_environment()
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(["lifelong_vae.sweeps.preloading"])
        # The server does not always look for that module where this process does.
        with patch.dict(os.environ, PYTHONPATH=os.pathsep.join(sys.path), PYTHONSAFEPATH="1"):
            forkserver.ensure_running()
        self._receiver, sender = context.Pipe(duplex=False)
        self._log = log
        # Unpickling settings loads their plugins, whose output belongs in the log.
        pickled_call = pickle.dumps(call)
        environment = {**os.environ, **({} if gpu is None else {"CUDA_VISIBLE_DEVICES": gpu})}
        arguments = sender, environment, log, pickled_call
        self.process = context.Process(target=_run_child, args=arguments)
        self.process.start()
        sender.close()

    def failure(self) -> str | None:
        """Waits for the process to end, and returns its error message if the call failed."""
        try:
            failure = self._receiver.recv()
        except EOFError:
            failure = "it ended unexpectedly" + (f"; see {self._log}" if self._log else "")
        self.process.join()
        return failure


def _run_child(
    sender: Connection, environment: dict[str, str], log: Path | None, pickled_call: bytes
) -> None:
    os.environ.update(environment)
    if log:
        with log.open("ab") as file:
            for stream in (1, 2):
                os.dup2(file.fileno(), stream)
    parent: Any = multiprocessing.parent_process()

    def stop_with_parent() -> None:
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=stop_with_parent, daemon=True).start()
    failure = launch.failure_of(pickle.loads(pickled_call))
    if parent.is_alive():
        sender.send(failure)


def stop(children: Collection[ChildProcess], deadline: float | None) -> None:
    """Lets each run save and end. One that is killed at the deadline keeps its last checkpoint."""
    try:
        for child in children:
            child.process.terminate()
        for child in children:
            child.process.join(deadline and max(0, deadline - time.monotonic()))
    finally:
        for child in children:
            child.process.kill()
            child.process.join()


def train(run: Planned, places: Places, execution: Execution) -> None:
    print(run.command, flush=True)
    # A job that Slurm has requeued finds its own run there, and resumes it.
    overwrite = run.replaces is not None and run.replaces == RunFolder(run.run_dir).identity()
    launch.start_training(run.settings, places, run.run_dir, overwrite, execution=execution)


@dataclass
class DeviceSlots:
    """How many small runs a GPU, or the CPU, can take at once."""

    gpu: str | None
    total: int
    used: int = 0


def device_slots(workers: int | None) -> list[DeviceSlots]:
    cards = gpus.expected()
    if not cards:
        return [DeviceSlots(None, workers or 1)]
    host_limit = min(cores() // _CORES_PER_RUN, memory_limit() // _BYTES_PER_RUN) // len(cards)
    devices = []
    for index, card in enumerate(cards[:workers]):
        total = 1
        if workers:
            total = len(range(index, workers, len(cards)))
        elif card.is_shareable:
            total = max(1, min(_MAX_RUNS_PER_GPU, host_limit, card.memory // _BYTES_PER_RUN))
        devices.append(DeviceSlots(card.handle, total))
    return devices


def locally(
    runs: Sequence[Planned], places: Places, logs: Path, options: Dispatch, deadline: float | None
) -> Outcomes:
    """Starts the runs in order. Without `--workers`, a large run has a GPU to itself."""
    logs.mkdir(parents=True, exist_ok=True)
    devices, waiting = device_slots(options.workers), list(runs)
    running: dict[ChildProcess, tuple[Planned, DeviceSlots, int]] = {}
    try:
        while waiting or running:
            while waiting:
                device = min(devices, key=lambda device: device.used / device.total)
                slots = device.total if waiting[0].settings.fills_gpu and not options.workers else 1
                if device.used + slots > device.total:
                    break
                run = waiting.pop(0)
                device.used += slots
                log = logs / f"{run.run_dir.name}.out"
                child = ChildProcess(partial(train, run, places, options), device.gpu, log)
                running[child] = run, device, slots
            ended = wait([child.process.sentinel for child in running])
            for child in [child for child in running if child.process.sentinel in ended]:
                run, device, slots = running.pop(child)
                device.used -= slots
                yield run, child.failure()
    finally:
        stop(running, deadline)

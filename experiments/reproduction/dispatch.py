"""Sends runs to submitit, as local processes or as Slurm jobs."""

import os
import shlex
import signal
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from itertools import cycle, islice
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import submitit
from submitit.core.utils import FailedJobError, FailedSubmissionError, UncompletedJobError

from data.errors import InputError
from experiments import commands, startup
from experiments.reproduction.plan import Planned
from experiments.settings import Places

Outcomes = Iterator[tuple[Planned, str | None]]
"""Each run as it ends, with why it failed, if it did."""

_SLURM = {"time": 1440, "gpus_per_node": 1, "cpus_per_task": 4, "mem": "32G"}
_YEAR_IN_MINUTES = 525_600
_SECONDS_TO_BE_REQUEUED = 3600


class Training(submitit.helpers.Checkpointable):
    """A requeued job makes the same call, which resumes the run."""

    def __call__(self, run: Planned, places: Places, gpu: str | None = None) -> str | None:
        if gpu is not None:
            os.environ["CUDA_VISIBLE_DEVICES"] = gpu
        may_be_requeued = os.environ.get("SUBMITIT_EXECUTOR") == "slurm"
        if not may_be_requeued:
            # submitit ignores it, so a run that is loading would outlive the command.
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
        print(run.command, flush=True)
        try:
            commands.start_training(run.settings, places, run.run_dir)
        except commands.FAILURES as error:
            return commands.explained(error)
        except KeyboardInterrupt:
            if may_be_requeued:
                # A pre-emption's SIGTERM comes before the signal on which submitit requeues.
                time.sleep(_SECONDS_TO_BE_REQUEUED)
            return "it was interrupted"
        return None


def locally(runs: Sequence[Planned], places: Places, logs: Path, workers: int | None) -> Outcomes:
    """submitit starts a local job at once, so each waits in a thread for a free GPU."""
    executor, gpus = submitit.LocalExecutor(logs), startup.visible_gpus() or [""]
    executor.update_parameters(timeout_min=_YEAR_IN_MINUTES, stderr_to_stdout=True)
    _let_jobs_import_us()
    free: SimpleQueue[str] = SimpleQueue()
    for gpu in islice(cycle(gpus), workers or len(gpus)):
        free.put(gpu)

    def train(run: Planned) -> tuple[Planned, str | None]:
        gpu = free.get()
        try:
            return run, _failure(executor.submit(Training(), run, places, gpu))
        finally:
            free.put(gpu)

    pool = ThreadPoolExecutor(free.qsize())
    try:
        yield from (each.result() for each in as_completed(pool.submit(train, r) for r in runs))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def on_slurm(runs: Sequence[Planned], places: Places, logs: Path, options: str) -> Outcomes:
    _let_jobs_import_us()
    try:
        executor = submitit.SlurmExecutor(logs, max_num_timeout=100)
        executor.update_parameters(job_name="lifelong-vae", stderr_to_stdout=True)
        executor.update_parameters(**slurm_parameters(options))
        jobs = executor.map_array(Training(), runs, [places] * len(runs))
    except (RuntimeError, TypeError, ValueError, FailedJobError, FailedSubmissionError) as error:
        raise InputError(f"cannot submit to Slurm: {error}") from error
    array = jobs[0].job_id.partition("_")[0]
    print(f"Slurm job {array} goes on if this command is stopped; scancel {array} ends it")
    submitted = dict(zip((job.job_id for job in jobs), runs, strict=True))
    for job in submitit.helpers.as_completed(jobs):
        yield submitted[job.job_id], _failure(job)


def slurm_parameters(options: str) -> dict[str, Any]:
    given = dict(word.partition("=")[::2] for word in shlex.split(options))
    typed = {name: _slurm_value(name, text) for name, text in given.items()}
    if not isinstance(typed.get("time", 0), int):
        raise InputError(f"--slurm takes its time in minutes, not '{given['time']}'")
    return _SLURM | typed


def _slurm_value(name: str, text: str) -> Any:
    if name in ("setup", "teardown"):
        return [text]
    if name == "srun_args":
        return shlex.split(text)
    words = {"none": None, "true": True, "false": False}
    return int(text) if text.isdecimal() else words.get(text.lower(), text)


def _failure(job: submitit.Job[str | None]) -> str | None:
    try:
        return job.result()
    except (FailedJobError, UncompletedJobError):
        return f"it ended unexpectedly; see {job.paths.stdout}"


def _let_jobs_import_us() -> None:
    """From any working directory, whose own `data` or `models` must not shadow ours."""
    paths = [str(Path(__file__).resolve().parents[2]), os.environ.get("PYTHONPATH")]
    os.environ.update(PYTHONPATH=os.pathsep.join(filter(None, paths)), PYTHONSAFEPATH="1")

"""A job's method, as its run folder or the run that it continues left it."""

from data.errors import InputError
from experiments import checkpoint
from experiments.continuation import finished_folder
from experiments.job import Finished, Job
from experiments.run_folder import RunFolder, reading
from experiments.training import Progress
from methods.method import Method
from models.widening import with_classes


def restore(job: Job, folder: RunFolder, classes: int = 0) -> tuple[Method, Progress]:
    """From the folder's checkpoint, with outputs for at least so many classes."""
    if not folder.checkpoint.exists():
        raise InputError(f"{folder.path} has no checkpoint: {folder.checkpoint} is gone")
    mixture, state = checkpoint.load(folder.checkpoint)
    if classes > mixture.network.classes:
        mixture = with_classes(mixture, classes)
    with reading(folder.checkpoint):
        method = job.method(mixture)
        method.set_state(state["method"])
        return method, Progress(**state["progress"])


def begin_or_resume(job: Job, folder: RunFolder) -> tuple[Method, Progress]:
    if folder.checkpoint.exists() or folder.metrics.exists():
        return restore(job, folder)
    if not (earlier := job.settings.continue_from):
        return job.method(), Progress()
    method, _ = restore(job, finished_folder(earlier), len(job.outputs))
    method.mixture.seed = job.settings.seed
    method.carry_on()
    return method, Progress()


def finished(job: Job, folder: RunFolder) -> tuple[Method, Progress]:
    method, progress = begin_or_resume(job, folder)
    if method.stage < len(job.stages):
        raise InputError(
            f"{folder.path} has learned {job.unit} {method.stage} of {len(job.stages)}; "
            "repeat its training command to finish it"
        )
    for name, helper in job.helpers().items():
        learned, record = finished(helper, RunFolder(folder.path / name))
        job.helped[name] = Finished(learned, record.history)
    return method, progress

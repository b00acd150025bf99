"""Trains a loaded job in its folder, with a log and checkpoints, after any that its scores need."""

from contextlib import closing

from lifelong_vae.data.errors import InputError
from lifelong_vae.devices.startup import Device
from lifelong_vae.methods.method import Method
from lifelong_vae.objectives.job import Finished, Job
from lifelong_vae.reports.captions import CAPTIONS
from lifelong_vae.runs import checkpoint, configuration
from lifelong_vae.runs.folder import RunFolder, write_json
from lifelong_vae.runs.log import logging_to
from lifelong_vae.runs.restoring import begin_or_resume
from lifelong_vae.training.progress_bar import FORECAST, SLOW, ProgressBar
from lifelong_vae.training.trainer import Progress, Trainer


def learn(job: Job, folder: RunFolder, device: Device) -> tuple[Method, Progress]:
    if folder.config.exists():
        configuration.check_settings(folder, job.settings)
        configuration.check_sources(folder, job)
    else:
        folder.refuse_other_files(CAPTIONS)
        write_json(folder.config, configuration.configuration(job, device))
    configuration.keep_backbone(job, folder)
    for name, helper in job.helpers().items():
        print(f"Training {name}, which the scores need", flush=True)
        learned, record = learn(helper, RunFolder(folder.path / name), device)
        job.helped[name] = Finished(learned, record.history)
    method, progress = begin_or_resume(job, folder)
    if method.stage_in_run == len(job.stages):
        print("This run has already finished, so nothing is trained", flush=True)
        return method, progress
    if (backend := folder.read_config()["backend"]) != device.backend:
        raise InputError(f"{folder.path} began on {backend}; resume with KERAS_BACKEND={backend}")
    if progress.updates:
        print(f"Resuming after {progress.updates:,} updates", flush=True)
    slow = job.settings.wants_gpu and not device.is_gpu
    if slow:
        print("The paper's scale is meant for a GPU; try --scale=small.", flush=True)

    def save() -> None:
        state = {"method": method.get_state(), "progress": vars(progress)}
        checkpoint.save(folder.checkpoint, method.mixture, **state)

    advice = SLOW if slow else FORECAST if job.settings.scale == "auto" else None
    bar = ProgressBar(job.sizes, job.unit, progress.updates, advice)
    with logging_to(folder, progress.history) as write, closing(bar):
        observer, by_epoch = job.observer(method), job.unit == "task"
        Trainer(method, job.stages, observer, progress, bar, save, write, by_epoch).run()
    return method, progress

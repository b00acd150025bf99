"""A run from start to end: check, load, train or resume, evaluate."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from data.errors import InputError
from data.labels import ARRAYS
from data.sources import Source
from evaluation import figures, report, tables
from experiments import checkpoint, config
from experiments.continuation import finished_folder
from experiments.job import Finished, Job
from experiments.log import logging_to
from experiments.progress_bar import ProgressBar
from experiments.reproduction import results
from experiments.run_folder import RunFolder, reading, write_json, write_text
from experiments.settings import Places, Settings
from experiments.startup import Device
from experiments.stored_settings import (
    as_json,
    folder_name,
    stored_settings,
    with_trusted_extractor,
)
from experiments.stream_settings import StreamSettings
from experiments.training import Progress, Trainer
from methods.method import Method
from models.component import count_parameters
from models.mixture import Mixture
from models.widening import with_classes


def describe(settings: Settings) -> dict[str, Any]:
    """What `--dry_run` prints. It reads no data."""
    component = Mixture(config.JOBS[settings.job](settings).network).grow()
    parameters = {"one_component": count_parameters([component])}
    return {**as_json(settings), "sources": settings.sources, "parameters": parameters}


def train(
    settings: Settings,
    places: Places,
    run_dir: Path | None,
    device: Device,
    at_hand: Mapping[str, Source] | None = None,
) -> None:
    job = config.JOBS[settings.job](settings)
    folder = RunFolder(run_dir or Path("runs", folder_name(settings)))
    if folder.config.exists():
        config.check_settings(folder, settings)
        job.outputs = folder.read_classes()
    elif settings.continue_from:
        job.outputs = finished_folder(settings.continue_from).read_classes()
    job.load(places, at_hand)
    print(f"Run folder: {folder.path}", flush=True)
    with folder.locked():
        _score(job, folder, *_learn(job, folder, device))


def evaluate(
    run_dirs: Sequence[Path], places: Places, page: Path | None, extractor: str | None = None
) -> None:
    folders = [RunFolder(path) for path in run_dirs]
    all_settings = [stored_settings(folder) for folder in folders]
    sections = []
    for folder, settings in zip(folders, all_settings, strict=True):
        if settings.continue_from and settings.experiment == ARRAYS:
            raise InputError(f"{folder.path} kept no copy of its arrays; score it from Python")
        if extractor and isinstance(settings, StreamSettings):
            settings = replace(settings, extractor=extractor)
        else:
            settings = with_trusted_extractor(settings)
        job = config.JOBS[settings.job](settings)
        job.outputs = folder.read_classes()
        job.load(places)
        config.check_sources(folder, job)
        with folder.locked():
            sections.append(_score(job, folder, *_finished(job, folder)))
    if page is not None:
        write_text(page, report.render(sections))
        print(f"Report of all runs: {page}")


def _learn(job: Job, folder: RunFolder, device: Device) -> tuple[Method, Progress]:
    if folder.config.exists():
        config.check_settings(folder, job.settings)
        config.check_sources(folder, job)
    else:
        folder.refuse_other_files()
        write_json(folder.config, config.configuration(job, device))
    for name, helper in job.helpers().items():
        print(f"Training {name}, which the scores need", flush=True)
        learned, record = _learn(helper, RunFolder(folder.path / name), device)
        job.helped[name] = Finished(learned, record.history)
    method, progress = _begin_or_resume(job, folder)
    if method.stage == len(job.stages):
        return method, progress
    if (backend := folder.read_config()["backend"]) != device.backend:
        raise InputError(f"{folder.path} began on {backend}; resume with KERAS_BACKEND={backend}")
    if progress.updates:
        print(f"Resuming after {progress.updates:,} updates", flush=True)
    slow = job.settings.needs_gpu and not device.is_gpu
    if slow:
        print("The paper's scale is meant for a GPU; try --scale=small.", flush=True)

    def save() -> None:
        state = {"method": method.get_state(), "progress": vars(progress)}
        checkpoint.save(folder.checkpoint, method.mixture, **state)

    bar = ProgressBar(job.sizes, job.unit, progress.updates, advise_small=slow)
    with logging_to(folder, progress.history) as write, closing(bar):
        observer, by_epoch = job.observer(method), job.unit == "task"
        Trainer(method, job.stages, observer, progress, bar, save, write, by_epoch).run()
    return method, progress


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


def _begin_or_resume(job: Job, folder: RunFolder) -> tuple[Method, Progress]:
    if folder.checkpoint.exists() or folder.metrics.exists():
        return restore(job, folder)
    if not (earlier := job.settings.continue_from):
        return job.method(), Progress()
    method, _ = restore(job, finished_folder(earlier), len(job.outputs))
    method.mixture.seed = job.settings.seed
    method.carry_on()
    return method, Progress()


def _finished(job: Job, folder: RunFolder) -> tuple[Method, Progress]:
    method, progress = _begin_or_resume(job, folder)
    if method.stage < len(job.stages):
        raise InputError(
            f"{folder.path} has learned {job.unit} {method.stage} of {len(job.stages)}; "
            "repeat its training command to finish it"
        )
    for name, helper in job.helpers().items():
        learned, record = _finished(helper, RunFolder(folder.path / name))
        job.helped[name] = Finished(learned, record.history)
    return method, progress


def _score(job: Job, folder: RunFolder, method: Method, progress: Progress) -> report.Section:
    print("Evaluating", flush=True)
    scores, drawn = job.evaluate(method, progress.history)
    job.keep_scores(folder.metrics, scores)
    mixture = method.mixture
    parameters = {"model": count_parameters(mixture.components)}
    if "student" in mixture.companions:
        parameters["student"] = count_parameters([mixture.companions["student"]])
    metrics = {
        "components": len(mixture.components),
        "parameters": parameters,
        "updates": progress.updates,
        "train_seconds": round(progress.seconds, 1),
        **scores,
    }
    write_json(folder.metrics, metrics)
    figures.save(drawn, folder.figures)
    title, stored = job.settings.title, folder.read_config()
    section = report.Section(title, stored, metrics, folder.figures, progress.history)
    write_text(folder.report, report.render([section]))
    print(f"\n{tables.as_text(section.title, metrics)}", flush=True)
    if published := results.of_one_run(folder):
        print(f"\n{tables.beside_published(published)}")
    print(f"\nReport: {folder.report}", flush=True)
    return section

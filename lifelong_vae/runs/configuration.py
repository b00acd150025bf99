"""What `config.json` holds, and the checks that a folder belongs to a command and its data."""

import platform
import shlex
from importlib import import_module
from itertools import product
from typing import Any

import numpy as np

from lifelong_vae.config.settings import Settings
from lifelong_vae.data.errors import InputError
from lifelong_vae.data.loading import Images
from lifelong_vae.data.readers.npz import NPZ_ERRORS
from lifelong_vae.devices.startup import Device
from lifelong_vae.methods.flags import as_flag
from lifelong_vae.objectives.job import Job
from lifelong_vae.runs.folder import RunFolder, reading, replacing
from lifelong_vae.runs.stored_settings import as_json, stored_settings

_COMPARED = {"sha256": "images", "labels_sha256": "labels", "classes": "class names"}


def configuration(job: Job, device: Device) -> dict[str, Any]:
    packages = (device.backend, "keras", "tensorflow_probability", "numpy")
    versions = {name: import_module(name).__version__ for name in packages}
    return {
        "kind": job.settings.kind,
        "settings": as_json(job.settings),
        "backend": device.backend,
        "device": device.name,
        "versions": {"python": platform.python_version(), **versions},
        "sources": _sources(job),
        **({"backbone": job.backbone.facts} if job.backbone else {}),
        **({"classes": job.outputs} if job.outputs else {}),
    }


def take_over(job: Job, folder: RunFolder) -> None:
    """Before loading the data of a run that has begun."""
    job.outputs, job.last_seen = folder.read_classes(), folder.read_paths()
    job.holds_out_by_place = folder.holds_out_by_place()
    if folder.backbone.exists() or folder.checkpoint.exists():
        take_backbone(job, folder)


def take_backbone(job: Job, folder: RunFolder) -> None:
    if not job.backbone:
        return
    try:
        with folder.backbone.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            state = dict(archive)
    except NPZ_ERRORS as error:
        raise InputError(f"{folder.backbone} is not a readable backbone ({error})") from error
    with reading(folder.backbone):
        job.backbone.set_state(state)


def keep_backbone(job: Job, folder: RunFolder) -> None:
    if job.backbone and not folder.backbone.exists():
        with replacing(folder.backbone) as file:
            np.savez(file, allow_pickle=False, **job.backbone.get_state())


def check_settings(folder: RunFolder, settings: Settings) -> None:
    stored = stored_settings(folder)
    if stored.kind != settings.kind:
        raise InputError(f"{folder.path} holds a run of another script: {stored.title}")
    old, new = stored.in_effect, settings.in_effect
    if names := [name for name in sorted(new) if old.get(name, new[name]) != new[name]]:
        differences = "; ".join(f"{name} was {old[name]}, now {new[name]}" for name in names)
        flags = shlex.join(as_flag(name, getattr(stored, name)) for name in names)
        raise InputError(
            f"{folder.path} holds a run with other settings: {differences}. "
            f"Go on with {flags}, choose another --run_dir, or --overwrite it"
        )


def check_sources(folder: RunFolder, job: Job) -> None:
    stored = folder.read_config()["sources"]
    why = (
        ". The files may have changed, or this release may split, order or label them in another "
        "way than the one that made the run, which can still predict and learn more"
    ) * folder.holds_out_by_place()
    for name, source in _sources(job).items():
        for part, (key, what) in product(("train", "test"), _COMPARED.items()):
            with reading(folder.config):
                recorded = stored[name][part].get(key)
            if source[part].get(key) != recorded:
                raise InputError(
                    f"the {part} {what} of {name} are not those that {folder.path} used{why}"
                )
    if list(job.outputs) != folder.read_classes():
        raise InputError(f"the classes of the data are not those that {folder.path} has{why}")


def _sources(job: Job) -> dict[str, Any]:
    def entry(images: Images) -> dict[str, Any]:
        return {
            "images": images.chosen,
            "available": images.available,
            "sha256": images.sha256,
            "labels_sha256": images.labels_sha256,
            **({"set_sha256": images.set_sha256} if images.set_sha256 else {}),
            **({"classes": list(images.class_names)} if images.class_names else {}),
        }

    return {
        task.source: {
            "kind": task.kind,
            "summary": task.summary,
            **({"path": task.path} if task.path else {}),
            "train": entry(task.train),
            "test": entry(task.test),
        }
        for task in job.tasks
    }

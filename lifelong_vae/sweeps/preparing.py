"""Fetches, verifies and decodes what the planned runs need, before any of them holds a GPU."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from lifelong_vae.data import named
from lifelong_vae.data.errors import InputError, warn
from lifelong_vae.data.loading import load_source
from lifelong_vae.data.readers import tfds
from lifelong_vae.data.selection import Selection
from lifelong_vae.data.sources import find_source
from lifelong_vae.data.transforms import choices_in, parse_task
from lifelong_vae.experiments.options import Places
from lifelong_vae.experiments.settings import Settings
from lifelong_vae.runs.folder import RunFolder
from lifelong_vae.runs.provenance import inherited_editions


def sources_of(settings: Settings) -> list[str]:
    return list(dict.fromkeys(parse_task(name)[0] for name in settings.sources))


def selection_of(settings: Settings) -> Selection:
    """What the run asks of its sources. A continued run splits them as its parent did."""
    if not settings.continue_from:
        return settings.selection()
    parent = RunFolder(Path(settings.continue_from).expanduser())
    return replace(settings.selection(), editions=inherited_editions(parent))


def prepare(runs: Sequence[Settings], places: Places) -> Iterator[tuple[str, str]]:
    """Yields the name and the error of each source that is present or fetchable, but unusable."""
    done: set[str] = set()
    for settings in runs:
        selection = replace(selection_of(settings), seed=0, classifies=False)
        for task in settings.sources:
            name, transforms = parse_task(task)
            request = f"{name} {choices_in(transforms)} {selection}"
            is_paired = settings.objective == "translation"
            source = find_source(name, places.data_dir, places.download, is_paired)
            # TensorFlow would take a GPU, and TFDS has prepared its own files.
            if source is None or source.kind == "tfds" or {name, request} & done:
                continue
            done.add(request)
            try:
                named.verify(name, places.data_dir)
                load_source(name, source, choices_in(transforms), selection)
            except (InputError, OSError) as error:
                done.add(name)
                yield name, str(error)


def prepare_inception(runs: Sequence[Any], places: Places) -> str | None:
    """Fetches Inception if a run needs it, and returns the error message if that fails."""
    if not any(run.uses_extractor and run.extractor == "inception" for run in runs):
        return None
    if not tfds.is_installed():
        warn("Inception needs TensorFlow; evaluate.py can add its scores later, from where that is")
    try:
        named.inception(places.data_dir, places.download)
    except (InputError, OSError) as error:
        return str(error)
    return None

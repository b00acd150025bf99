"""The settings of a run that carries on from a finished one. It loads no backend."""

from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from lifelong_vae.building.resolve import defaults_of, with_exact_length, without_unused
from lifelong_vae.building.scripts import SCRIPTS, Script
from lifelong_vae.data.errors import InputError
from lifelong_vae.experiments.settings import Settings
from lifelong_vae.runs.folder import RunFolder
from lifelong_vae.runs.stored_settings import stored_settings, with_trusted_extractor


def continued(script: Script, run_dir: Path | None = None, /, **chosen: Any) -> Settings:
    """The settings of the run in `continue_from`, overridden by the chosen flags.

    Once `run_dir` has a checkpoint, it can resume even if that parent has been deleted.
    """
    gone = not Path(chosen["continue_from"]).expanduser().exists()
    if gone and run_dir and RunFolder(run_dir).checkpoint.exists():
        folder = RunFolder(run_dir)
    else:
        folder = finished_folder(chosen["continue_from"])
    earlier = stored_settings(folder)
    if earlier.kind != script.kind:
        file = SCRIPTS[earlier.kind].file
        raise InputError(f"{folder.path} holds a run of {file}; continue it with that")
    if earlier.sources_flag not in chosen:
        raise InputError(f"--continue_from needs --{earlier.sources_flag}, with only the new data")
    chosen = without_unused(earlier, chosen)
    for name in sorted(chosen.keys() & _defaults(earlier, of="model").keys()):
        if chosen[name] != (old := getattr(earlier, name)):
            raise InputError(f"--{name} cannot change: {folder.path} has {old}")
    if chosen.get("analysis") or chosen.get("transfer"):
        raise InputError("--analysis and --transfer need all the data, so not --continue_from")
    if "extractor" not in chosen:
        earlier = with_trusted_extractor(earlier)
    settings = replace(earlier, **{**_of_the_data(earlier, chosen), **with_exact_length(chosen)})
    return replace(settings, **{**settings.implied(chosen), **chosen})


def on_other_data(settings: Settings, sources: str) -> Settings:
    """Settings to score the model on those sources. They load no extractor that the run names."""
    chosen: dict[str, Any] = {settings.sources_flag: sources, "extractor": "none"}
    return replace(settings, **_of_the_data(settings, chosen) | chosen)


def _of_the_data(earlier: Settings, chosen: dict[str, Any]) -> dict[str, Any]:
    """Resets the settings that belong to the data to the defaults of the new sources."""
    fresh = _defaults(earlier, of="data")
    named = replace(earlier, **fresh | chosen)
    # A model trained on named sets has never resized a user's image, so has no --resize to keep.
    renewed = {*fresh, *([] if earlier.has_own_sources else ["resize"])}
    defaults = defaults_of(named, chosen)
    return fresh | {name: value for name, value in defaults.items() if name in renewed}


def _defaults(settings: Settings, of: str) -> dict[str, Any]:
    return {flag.name: flag.default for flag in fields(settings) if flag.metadata.get("of") == of}


def finished_folder(path: str | Path) -> RunFolder:
    folder = RunFolder(Path(path).expanduser())
    folder.read_config()
    if not folder.metrics.exists():
        raise InputError(f"{folder.path} is unfinished; repeat its training command first")
    return folder

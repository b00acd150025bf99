"""Settings as a run's `config.json` and its folder's name hold them. It loads no backend."""

import glob
import hashlib
import json
import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from lifelong_vae.building.scripts import SCRIPTS
from lifelong_vae.data.errors import InputError, warn
from lifelong_vae.experiments.flags import Unknown, as_flag
from lifelong_vae.experiments.ocm_recipes import GENERATION
from lifelong_vae.experiments.settings import Settings
from lifelong_vae.runs import migrations
from lifelong_vae.runs.folder import RunFolder


def stored_settings(folder: RunFolder) -> Settings:
    return settings_in(folder.read_config(), folder.config)


def settings_in(config: dict[str, Any], where: object) -> Settings:
    """A setting that is newer than the folder takes its default."""
    try:
        script, values = SCRIPTS[config["kind"]], config["settings"]
        tuples = {name: tuple(value) for name, value in values.items() if isinstance(value, list)}
        settings = script.settings(values | tuples)
        if strange := values.keys() - script.flags().keys():
            raise KeyError(min(strange))
    except Unknown as error:
        raise InputError(
            f"{where} has {error.flag}; name the file or module that defines it with --plugin"
        ) from error
    except (AttributeError, InputError, KeyError, TypeError) as error:
        message = f"{where} is damaged, or from a later release ({error})"
        raise InputError(message) from error
    return settings


def as_begun(settings: Settings, folder: RunFolder, chosen: Collection[str]) -> Settings:
    """A setting that is newer than the run, and was not chosen, stays as the run had it."""
    if not folder.config.exists():
        return settings
    stored = stored_settings(folder)
    if kept := migrations.earlier_recipe(folder.read_config(), stored, settings, chosen):
        flags = " ".join(as_flag(name, value) for name, value in kept.items())
        warn(f"{folder.path} is from an earlier release, whose recipe had {flags}")
    return replace(settings, **kept)


def with_trusted_extractor(settings: Settings) -> Settings:
    """A saved model is a program, and a run folder from someone else could name any."""
    trusted = ("inception", "random", "none", GENERATION.small["extractor"])
    if settings.extractor not in trusted:
        warn(f"the run's extractor is loaded only if you name it: --extractor={settings.extractor}")
        return replace(settings, extractor="none")
    return settings


def folder_name(settings: Settings) -> str:
    defaults = {flag.name: flag.default for flag in fields(settings)}
    values = settings.in_effect.items()
    changed = sorted((name, value) for name, value in values if value != defaults[name])
    digest = hashlib.sha256(json.dumps([settings.kind, changed]).encode()).hexdigest()[:6]
    experiment, method = (re.sub(r"\W+", "-", x) for x in (settings.experiment, settings.method))
    return f"{experiment[-40:].strip('-')}-{method}-{settings.scale}-seed{settings.seed}-{digest}"


def default_folder(settings: Settings, chosen: Collection[str], runs_dir: Path) -> Path:
    """The folder in `runs_dir` that holds these settings, whatever its digest, or a new one."""
    fresh = runs_dir / folder_name(settings)
    alike = fresh.parent.glob(f"{glob.escape(fresh.name[:-6])}{'[0-9a-f]' * 6}")
    for folder in map(RunFolder, sorted(alike, key=lambda path: (path != fresh, path))):
        with suppress(InputError):
            stored = stored_settings(folder)
            kept = migrations.earlier_recipe(folder.read_config(), stored, settings, chosen)
            if kept and folder.metrics.exists():  # A finished run must have today's results.
                kept = migrations.without_effect(kept, folder.source_facts("summary").values())
            if stored.in_effect == settings.in_effect | kept:
                return folder.path
    return fresh

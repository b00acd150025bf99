"""An experiment of the papers, and what a run on disk is evidence for."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from lifelong_vae.config.resolve import resolve
from lifelong_vae.config.settings import SCALES, Settings
from lifelong_vae.config.task_settings import TaskSettings
from lifelong_vae.data.catalogue import FULL_SIZES
from lifelong_vae.data.errors import InputError, warn
from lifelong_vae.methods.flags import as_flag
from lifelong_vae.runs.folder import RunFolder, data_hashes
from lifelong_vae.runs.stored_settings import stored_settings

# None of these changes a score. Which extractor it was, a run's metrics say.
_NEUTRAL = (
    *("deterministic", "curve_images", "evaluate_every", "measure_points"),
    *("transfer", "analysis", "extractor"),
)
_ALWAYS = {"format", "components", "parameters", "train_seconds", "overall"}


@dataclass(frozen=True)
class Experiment:
    """A training command, without its scale and seed."""

    settings_type: type[Settings]
    flags: tuple[tuple[str, Any], ...] = ()

    def with_flags(self, **flags: Any) -> "Experiment":
        return Experiment(self.settings_type, tuple({**dict(self.flags), **flags}.items()))

    def settings(self, scale: str, seed: int) -> Settings:
        return _resolved(self, scale, seed)

    def command(self, scale: str, seed: int = 0, changes: Iterable[str] = ()) -> str:
        flags = [as_flag(*each) for each in (*self.flags, ("scale", scale), ("seed", seed))]
        return " ".join(["python", self.settings_type.script, *flags, *changes])

    def changes(self, settings: Settings) -> tuple[str, ...] | None:
        """The further flags that give those settings. None if they contradict its own."""
        if settings.has_backbone or settings.scale not in SCALES:
            return None  # Such a recipe is ours, and speaks for no experiment of theirs.
        usual = _in_effect(self.settings(settings.scale, settings.seed))
        if not isinstance(settings, self.settings_type) or settings.method != usual["method"]:
            return None
        changed = {name: v for name, v in _in_effect(settings).items() if v != usual.get(name)}
        if any(name in changed for name, _ in self.flags):
            return None
        return tuple(
            as_flag(name, value) for name, value in changed.items() if name not in _NEUTRAL
        )


@dataclass(frozen=True, eq=False)
class Run:
    settings: Settings
    folder: RunFolder | None = None
    """None for a network that is only built, to be counted."""
    config: dict[str, Any] = field(default_factory=dict)
    metrics: dict[str, Any] = field(default_factory=dict)
    """Empty until the run has finished."""

    @classmethod
    def read(cls, folder: RunFolder) -> "Run":
        try:
            metrics = json.loads(folder.metrics.read_bytes()) if folder.metrics.exists() else {}
        except ValueError as error:
            raise InputError(f"{folder.metrics} is damaged; evaluate.py rewrites it") from error
        if folder.metrics.exists() and not (
            isinstance(metrics, dict) and metrics.keys() >= _ALWAYS
        ):
            raise InputError(f"{folder.metrics} is not a run's scores; evaluate.py rewrites it")
        return cls(stored_settings(folder), folder, folder.read_config(), metrics)

    def data(self) -> frozenset[tuple[str, str, str]]:
        return data_hashes(self.config)

    def shortfalls(self) -> tuple[str, ...]:
        """How its scale, data and extractor differ from the paper's."""
        settings, found = self.settings, []
        if settings.scale != "paper":
            found.append(f"run at the {settings.scale} scale")
        for name, source in self.config.get("sources", {}).items():
            held = source["train"]["available"], source["test"]["available"]
            whole = settings.subsets.get(name) or FULL_SIZES[name]
            if held != whole and not settings.validation:
                sizes = "{:,} + {:,} images, and the whole set has {:,} + {:,}"
                found.append(f"{name} had {sizes.format(*held, *whole)}")
        extractor = self.metrics.get("extractor", {})
        if settings.objective == "generation" and not extractor.get("is_inception"):
            found.append(f"the extractor was {extractor.get('name', 'missing')}, not Inception")
        return tuple(found)


def runs_in(runs_dir: Path) -> list[Run]:
    """Whatever their folders are called, and one level further down too."""
    runs = []
    for path in sorted([*runs_dir.glob("*/config.json"), *runs_dir.glob("*/*/config.json")]):
        if (path.parent.parent / path.name).exists():
            continue  # It is a helper inside another run.
        try:
            runs.append(Run.read(RunFolder(path.parent)))
        except InputError as error:
            warn(f"passing over a run: {error}")
    return runs


@cache
def _resolved(experiment: Experiment, scale: str, seed: int) -> Settings:
    return resolve(experiment.settings_type, **dict(experiment.flags), scale=scale, seed=seed)


def _in_effect(settings: Settings) -> dict[str, Any]:
    """A cap of one component for each task is no cap."""
    uncapped = isinstance(settings, TaskSettings) and settings.max_components == len(
        settings.sources
    )
    return settings.in_effect | ({"max_components": None} if uncapped else {})

"""An experiment of the papers, and how a run on disk differs from it."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any

from lifelong_vae.building.resolve import resolve
from lifelong_vae.building.scripts import Script
from lifelong_vae.data.catalogue import FULL_SIZES
from lifelong_vae.experiments.flags import as_flag
from lifelong_vae.experiments.settings import SCALES, Settings
from lifelong_vae.experiments.task_settings import TaskSettings
from lifelong_vae.runs.stored_run import StoredRun

# None of these changes a score, except the extractor, which `shortfalls` reads from the metrics.
_NEUTRAL = (
    *("deterministic", "curve_images", "evaluate_every", "measure_points"),
    *("transfer", "analysis", "extractor", "sample_images"),
)


@dataclass(frozen=True)
class Experiment:
    """A training command, without its scale and seed."""

    script: Script
    flags: tuple[tuple[str, Any], ...] = ()

    def with_flags(self, **flags: Any) -> "Experiment":
        return Experiment(self.script, tuple({**dict(self.flags), **flags}.items()))

    @cache  # noqa: B019 (The experiments last as long as the process.)
    def settings(self, scale: str, seed: int) -> Settings:
        return resolve(self.script, **dict(self.flags), scale=scale, seed=seed)

    def command(self, scale: str, seed: int = 0, changes: Iterable[str] = ()) -> str:
        flags = [as_flag(*flag) for flag in (*self.flags, ("scale", scale), ("seed", seed))]
        return " ".join(["python", self.script.file, *flags, *changes])

    def changes(self, settings: Settings) -> tuple[str, ...] | None:
        """The further flags that give those settings, or None if they contradict the experiment."""
        if settings.has_backbone or settings.scale not in SCALES:
            return None  # Such a recipe is ours, and matches none of the papers' experiments.
        named = {"method": self.script.default_method, **dict(self.flags)}
        is_same = settings.kind == self.script.kind and settings.method == named["method"]
        if not is_same or settings.experiment != named.get(
            settings.sources_flag, settings.experiment
        ):
            return None
        usual, actual = (
            _in_effect(self.settings(settings.scale, settings.seed)),
            _in_effect(settings),
        )
        changed = [name for name in actual if actual[name] != usual.get(name)]
        if any(name in changed for name, _ in self.flags):
            return None
        return tuple(as_flag(name, actual[name]) for name in changed if name not in _NEUTRAL)


def shortfalls(run: StoredRun) -> tuple[str, ...]:
    """How the run's scale, data and extractor differ from the paper's."""
    settings, differences = run.settings, []
    if settings.scale != "paper":
        differences.append(f"run at the {settings.scale} scale")
    for name, source in run.config.get("sources", {}).items():
        held = source["train"]["available"], source["test"]["available"]
        whole = settings.subsets.get(name) or FULL_SIZES[name]
        if held != whole and not settings.validation:
            sizes = "{:,} + {:,} images, and the whole set has {:,} + {:,}"
            differences.append(f"{name} had {sizes.format(*held, *whole)}")
    extractor = run.metrics.get("extractor", {})
    if settings.objective == "generation" and not extractor.get("is_inception"):
        differences.append(f"the extractor was {extractor.get('name', 'missing')}, not Inception")
    return tuple(differences)


def _in_effect(settings: Settings) -> dict[str, Any]:
    """A cap of one component for each task counts as no cap."""
    if isinstance(settings, TaskSettings) and settings.max_components == len(settings.sources):
        return settings.in_effect | {"max_components": None}
    return settings.in_effect

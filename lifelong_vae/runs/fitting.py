"""Settings that depend on the data: the default scale, and the shape that a scale fits."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from lifelong_vae.config import auto
from lifelong_vae.config.resolve import rebuilt, resolve, settings_type
from lifelong_vae.config.settings import Places, Settings, listed
from lifelong_vae.methods.flags import Values
from lifelong_vae.runs.folder import RunFolder
from lifelong_vae.runs.stored_settings import stored_settings


@dataclass
class Fitting:
    """A run that has begun in `run_dir` keeps what was chosen for it, and no data is read."""

    script: type[Settings]
    places: Places
    at_hand: Mapping[str, Any]
    run_dir: Path | None

    @cached_property
    def begun(self) -> Settings | None:
        if self.run_dir is None or not (folder := RunFolder(self.run_dir)).config.exists():
            return None
        return stored if isinstance(stored := stored_settings(folder), self.script) else None

    def resolved(self, chosen: Values) -> Settings:
        is_own, begun = self._has_own(chosen), self.begun
        scale = chosen.get("scale") or self._default_scale(chosen, is_own)
        flags = {**chosen, "scale": scale}
        if "data_shape" not in chosen and (scale == "auto" or (scale == "small" and is_own)):
            kind = settings_type(self.script, chosen.get("method"))
            # This also makes a faulty flag fail before any data is read.
            plain = rebuilt(self.script.kind, kind.completed(flags, kind.objectives))
            flags["data_shape"] = self._shape(plain)
        settings = resolve(self.script, **flags)
        if begun and type(begun) is type(settings) and begun.scale == scale == "auto":
            kept = vars(begun).keys() & set(auto.CHOICES) - chosen.keys()
            return replace(settings, **{name: getattr(begun, name) for name in kept})
        return settings

    def carried_on(self, settings: Settings, chosen: Values) -> Settings:
        """The model stays as it is, and its steps fit the new data."""
        if "data_shape" in chosen or not (settings.is_light and settings.min_updates):
            return settings
        return replace(settings, data_shape=self._shape(settings))

    def _default_scale(self, chosen: Values, is_own: bool) -> str:
        # The papers have no recipe for a backbone on a list of sources.
        has_backbone = chosen.get("backbone", "none") != "none" and not self.script.is_named(chosen)
        if self.begun and self.begun.scale in ("auto", "paper"):
            return self.begun.scale
        return "auto" if is_own or has_backbone else "paper"

    def _has_own(self, chosen: Values) -> bool:
        from lifelong_vae.data.survey import has_own

        if self.script.is_named(chosen):
            return False
        if self.begun and self.begun.data_shape:
            return True
        return has_own(listed(chosen[self.script.sources_flag]), self.places.data_dir, self.at_hand)

    def _shape(self, settings: Settings) -> tuple[int, ...]:
        from lifelong_vae.data.survey import survey

        if self.begun and self.begun.scale == settings.scale:
            return self.begun.data_shape
        where = self.places.data_dir, self.places.download, settings.objective == "translation"
        return survey(settings.sources, *where, self.at_hand, settings.skip_unreadable)

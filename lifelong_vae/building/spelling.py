"""Finds the misspelt names in a method's `Config`, which would otherwise be ignored."""

import re
from collections.abc import Collection
from difflib import get_close_matches
from typing import Any

from lifelong_vae.building.scripts import SCRIPTS
from lifelong_vae.data.catalogue import CATALOGUE
from lifelong_vae.data.errors import InputError
from lifelong_vae.experiments.settings import SCALES, Settings

_OTHER_WORDS = (
    "auto",
    "stream",
    "tasks",
    "named",
    "list",
    "backbone",
    "vectors",
    "grid",
    "flow",
    "few_images",
)


def check_config(config: Any) -> None:
    settings, words = config.__dataclass_fields__, {*SCALES, *_OTHER_WORDS, *CATALOGUE}
    for script in SCRIPTS.values():
        words |= {*script.named, *script.experiments}
    for ancestor in config.__mro__[:-1]:
        for name, value in vars(ancestor).items():
            is_plain = isinstance(value, bool | int | float | str) and not name.startswith("_")
            is_inherited = any(hasattr(base, name) for base in (*ancestor.__bases__, Settings))
            is_declared = name in settings or name in vars(ancestor).get("__annotations__", ())
            # A constant of the method's own is no mistake, unless it is almost a setting's name.
            is_constant = is_plain and not (is_inherited or is_declared)
            if is_constant and (hint := _suggestion(name, settings)):
                raise InputError(f"{ancestor.__qualname__} sets {name}, which is no setting{hint}")
        for key in vars(ancestor).get("presets", {}):
            for word in re.split(r"[ |]+", key.strip()):
                if word and word not in words:
                    raise InputError(
                        f"a preset of {ancestor.__qualname__} asks for '{word}', which describes "
                        f"no run{_suggestion(word, words)}"
                    )


def _suggestion(name: str, known: Collection[str]) -> str:
    matches = get_close_matches(name, known, n=1, cutoff=0.8)
    return f"; did you mean {matches[0]}?" if matches else ""

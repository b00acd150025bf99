"""Upgrades what an earlier release wrote, in memory, as its folder opens.

No other module knows what an earlier `config.json` or checkpoint lacked. Release 0.1.0 and the
later ones all write format 1, with more in it each time. Importing this loads no backend.
"""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from lifelong_vae.data.examples import Examples
from lifelong_vae.data.selection import Edition
from lifelong_vae.experiments.settings import Settings
from lifelong_vae.lazy import keras, networks
from lifelong_vae.models.network import PARTS, Layer, Network

DECODERS: dict[str, Any] = {"examples": lambda columns, _: Examples(*columns)}
"""For a checkpoint's JSON. Release 0.1.0 did not name the columns of `Examples`."""

_FIELDS = ("batch_norm", "likelihood", "kl_weight", "precision")
_FAMILIES = {"beside": "vae_with_classifier", "classifier": "class_conditional_vae"}


def upgrade_config(config: dict[str, Any]) -> None:
    """A setting that is newer than the folder stays out, and so takes its default."""
    config.setdefault("version", "not recorded")
    config.setdefault("plugins", None)  # They were not recorded, so any are taken as they are.
    for source in (config["sources"] or {}).values():
        edition = Edition.BY_CONTENT if "summary" in source else Edition.BY_PLACE
        source.setdefault("edition", int(edition))
        source.setdefault("summary", "")


def earlier_recipe(
    config: dict[str, Any], stored: Settings, today: Settings, chosen: Collection[str]
) -> dict[str, Any]:
    """The run's values of the unchosen settings that are newer than it, where today's differ."""
    if type(stored) is not type(today):
        return {}
    newer = stored.stored.keys() - config["settings"].keys() - set(chosen)
    values = stored.in_effect.items()
    return {name: old for name, old in values if name in newer and old != getattr(today, name)}


def without_effect(recipe: dict[str, Any], summaries: Collection[str]) -> dict[str, Any]:
    """The part of an `earlier_recipe` that changed no result: `resize`, on square images."""
    are_square = all(re.search(r"images, (\d+)×\1 (grey|colour)", text) for text in summaries)
    return {"resize": recipe["resize"]} if "resize" in recipe and are_square else {}


def note_on_changed_data(editions: Mapping[str, Edition]) -> str:
    """A sentence to add to the error that a run's data is not what it was."""
    if Edition.BY_PLACE not in editions.values():
        return ""
    return (
        ". The files may have changed, or this release may split, order or label them in "
        "another way than the one that made the run, which can still predict and learn more"
    )


def is_parent_by_age(child_config: Path, parent_config: Path) -> bool:
    """For a run that did not record its parent's hash. The parent must have begun before it."""
    copying = 2  # Seconds by which a copy of two folders may change their order.
    return parent_config.stat().st_mtime <= child_config.stat().st_mtime + copying


def upgrade_checkpoint(state: dict[str, Any], from_settings: Network) -> Network:
    """Fills in the state, and returns the network that its weights belong to."""
    state["progress"].setdefault("flops", None)
    state["method"].setdefault("state variables", {})
    if "spreads" in state["method"]:  # srda stored what it now solves for when it opens.
        for name in ("axes", "origins", "log volumes"):
            state["method"]["state variables"].pop(name, None)
    state["method"].setdefault("sketches", ())
    state["method"].setdefault("untested", 0)
    return _listed_network(state["mixture"]["network"], from_settings)


def _listed_network(stored: dict[str, Any], from_settings: Network) -> Network:
    """Release 0.1.0 listed the network's layers in the checkpoint."""
    # A U-Net is no plain stack, and its settings have always given the same one.
    if "blocks" not in stored or stored["kind"] == "translator":
        return from_settings
    rows = [row for part in stored["blocks"].values() for row in part]
    # Keras would take a dict for an object to import.
    names = [stored["precision"], *(row["activation"] for row in rows)]
    if not all(isinstance(name, str) for name in names):
        raise TypeError("expected the names of activations and of a precision")
    side, _, channels = stored["image_shape"]
    constants = {name: stored[name] for name in ("latent", "spread")}
    constants |= {"channels": channels, "pixel_range": tuple(stored["pixel_range"])}
    network = type("Listed", (_Listed,), constants)(image_size=side, listed=stored)
    values = {name: stored[name] for name in _FIELDS}
    family = _FAMILIES.get(stored["kind"], stored["kind"])
    return replace(network, has_vae=bool(stored["blocks"]["decoder_head"]), family=family, **values)


@dataclass(frozen=True, kw_only=True)
class _Listed(Network):
    listed: dict[str, Any]

    @property
    def parts(self) -> tuple[str, ...]:
        return tuple(name for name in PARTS if name in self.listed["blocks"])

    def stored(self) -> dict[str, Any]:
        return self.listed | super().stored()

    def part(self, name: str) -> Layer:
        rows = self.listed["blocks"][name]
        if name in ("classifier_head", "known_classes"):
            rows = [*rows[:-1], rows[-1] | {"units": self.classes}]
        return networks.Stack([self._block(**row) for row in rows])

    def _block(self, kind: str, units: int, activation: str, normalised: bool, **row: Any) -> Layer:
        common = units, activation, self.norm if normalised else None
        block = {
            "dense": lambda: networks.DenseBlock(*common, row["initializer"]),
            "grid": lambda: networks.GridBlock(row["side"], *common, row["initializer"]),
            "convolution": lambda: networks.ConvBlock(*common, row["stride"], row["kernel"]),
            "transposed": lambda: networks.DeconvBlock(*common, row["stride"], row["kernel"]),
            "residual": lambda: networks.ResidualBlock(units, row["stride"]),
            "average": keras.layers.GlobalAveragePooling2D,
            "centre": lambda: keras.layers.Rescaling(1.0, offset=-0.5),
            "marks": lambda: networks.KnownClasses(units),
        }[kind]()
        pooling = [keras.layers.MaxPooling2D(padding="same")] if row["pooled"] else []
        return networks.Stack([block, *pooling])

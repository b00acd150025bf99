"""`--scale=auto`: our recipe for a user's own images. It builds on the small scale."""

from typing import TYPE_CHECKING, Any, NamedTuple

from lifelong_vae.methods.flags import Values, as_flag

if TYPE_CHECKING:
    from lifelong_vae.config.settings import Settings

CHOICES = (
    *("objective", "backbone", "patches", "network", "image_size", "likelihood", "batch_size"),
    *("learning_rate", "epochs", "min_updates", "gate"),
)
"""What it prints."""
KEPT = (*CHOICES, "width", "kl_weight", "beta_1", "cosine_decay", "replay_images", "sampling")
"""What a run that has begun keeps, although a later release might choose otherwise."""
GRIDS = ("grid", "grey_grid")
_OWN_LAYERS = {"network", "classifier_layers", "grey", "width", "classifier_width", "augment"}
_LARGEST_SIDES = {"grid": 128, "patches": 32, "backbone": 224, "density": 32, "other": 64}
_SMALLEST_SIDE = 12
_PIXELS_A_STEP = 32 * 32**2


class DataShape(NamedTuple):
    """All that it knows of the data."""

    images: int
    """To train on, in all the sources."""
    side: int
    channels: int

    @property
    def is_few(self) -> bool:
        return self.images < 10_000


def with_kind_of_model(script: Any, chosen: Values) -> Values:
    """Adds what was not chosen of the objective, the method and the network."""
    if chosen.get("scale") != "auto" or not chosen.get("data_shape"):
        return chosen
    is_colour, is_stream = chosen["data_shape"][-1] > 1, script.kind == "stream"
    own: dict[str, Any] = {"objective": script.objective}
    if is_stream:
        method = script.methods.get(chosen.get("method", "shift"))
        served = method.Config.objectives if method else (script.objective,)
        own["objective"] = script.completed(chosen, served)["objective"]
        if own["objective"] == "density" and is_colour and not script.is_named(chosen):
            own["objective"] = "generation" if "generation" in served else "density"
    objective = chosen.get("objective", own["objective"])
    has_own_layers = any(chosen.get(name) for name in _OWN_LAYERS)
    if objective == "classification" and not has_own_layers:
        own["backbone"] = "patches"
    if is_stream:
        has_features = chosen.get("backbone", own.get("backbone", "none")) != "none"
        own["method"] = "srda" if has_features and not has_own_layers else "shift"
    method = script.methods.get(chosen.get("method", own.get("method", script.method)))
    if objective in ("reconstruction", "generation") and method and method.Config.suits_grid:
        own["network"] = GRIDS[not is_colour]
    return {**own, **chosen}


def grid_preset(settings: "Settings") -> Values:
    """What the grid VAE needs at any scale."""
    if getattr(settings, "network", "") not in GRIDS or settings.objective == "density":
        return {}
    own = {"likelihood": "calibrated", "width": 1.0, "learning_rate": 3e-3, "beta_1": 0.9}
    for_tasks = {"cosine_decay": True, "sampling": "gaussian"}
    return own | (for_tasks if settings.sources_flag == "tasks" else {"kl_weight": 1.0})


def data_preset(settings: "Settings", chosen_size: int | None) -> Values:
    """What follows from the data's shape."""
    if not (shape := settings.shape):
        return {}
    is_stream = settings.kind == "stream"
    kind = "grid" if grid_preset(settings) else "other"
    kind = "density" if settings.objective == "density" else kind
    if settings.has_backbone:
        kind = "patches" if settings.backbone == "patches" else "backbone"
    own: dict[str, Any] = {"image_size": max(_SMALLEST_SIDE, min(shape.side, _LARGEST_SIDES[kind]))}
    if settings.scale != "auto":
        # At the small scale, a task gets what a named one does: 4 epochs of 62 steps.
        updates = {"min_updates": 500 if is_stream else 248} if settings.scale == "small" else {}
        return updates | (own if kind == "backbone" else {})
    uncapped = {"train_images": None, "test_images": None, "min_updates": 1000}
    if settings.objective == "translation":
        return uncapped
    own |= uncapped
    if kind == "grid":
        side = chosen_size or own["image_size"]
        own |= {"batch_size": max(8, min(32, 2 * _PIXELS_A_STEP // side**2)), "min_updates": 2000}
    if is_stream:
        own["extractor"] = "none"
        if kind == "other" and shape.channels > 1 and settings.network == "grey":
            own["network"] = "shallow"
    return own


def summary(settings: "Settings") -> str:
    images, side, channels = settings.shape or (0, 0, 0)
    data = f"about {images:,} {'colour' if channels > 1 else 'grey'} images of {side} pixels"
    left_out = {"patches"} if settings.backbone != "patches" else set()
    left_out |= {"network", "likelihood"} if settings.has_backbone else {"backbone"}
    names = [name for name in ("method", *CHOICES) if name in settings.in_effect.keys() - left_out]
    flags = " ".join(as_flag(name, getattr(settings, name)) for name in names)
    return f"For {data}, --scale=auto takes {flags}"

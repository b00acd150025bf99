"""`--scale=auto`: our recipe for a user's own images. It builds on the small scale."""

from typing import Any

from lifelong_vae.building.scripts import Script
from lifelong_vae.experiments.flags import Values, as_flag
from lifelong_vae.experiments.settings import FITTED_PRIORS, Settings

PRINTED = (
    *("objective", "backbone", "patches", "network", "image_size", "likelihood", "batch_size"),
    *("learning_rate", "epochs", "steps_per_batch", "min_updates", "gate", "prior"),
)
KEPT = (
    *(*PRINTED, "width", "kl_weight", "beta_1", "cosine_decay", "replay_images", "sampling"),
    *("conditional", "block_latents", "memory_budget", "short_term_size", "long_term_size"),
)
"""A resumed run keeps these settings, even if a later release would choose other values."""
_LAYER_FLAGS = {"network", "classifier_layers", "grey", "width", "classifier_width", "augment"}
_LARGEST_SIDES = {"grid": 128, "patches": 32, "backbone": 224, "density": 32, "other": 64}
_SMALLEST_SIDE = 12
_PIXELS_PER_STEP = 32 * 32**2


def with_kind_of_model(script: Script, chosen: Values) -> Values:
    """Adds whichever of the objective, the method, the backbone and the network was not chosen."""
    if chosen.get("scale") != "auto" or not chosen.get("data_shape"):
        return chosen
    has_vectors, is_stream = chosen.get("inputs") == "vectors", script.kind == "stream"
    is_colour = chosen["data_shape"][-1] > 1 and not has_vectors
    method = chosen.get("method", "shift" if is_stream else script.default_method)
    served = script.config_of(method).objectives
    objective = script.completed(chosen, served)["objective"]
    keeps_colour = is_colour and "generation" in served and not script.is_named(chosen)
    if objective == "density" and keeps_colour and "objective" not in chosen:
        objective = "generation"

    defaults: dict[str, Any] = {"objective": objective}
    chose_layers = any(chosen.get(name) for name in _LAYER_FLAGS)
    if objective == "classification" and not (chose_layers or has_vectors):
        defaults["backbone"] = "patches"
    if is_stream:
        has_features = chosen.get("backbone", defaults.get("backbone", "none")) != "none"
        has_features |= has_vectors and objective == "classification"
        defaults["method"] = "srda" if has_features and not chose_layers else "shift"
    suits_grid = script.config_of(method).suits_grid and not has_vectors
    if objective in ("reconstruction", "generation") and suits_grid:
        defaults["network"] = "grid" if is_colour else "grey_grid"
        defaults["prior"] = "flow"
    if {**defaults, **chosen}.get("prior", "") in FITTED_PRIORS and objective != "classification":
        defaults["conditional"] = script.config_of(method).takes_labels
    return {**defaults, **chosen}


def grid_defaults(settings: Settings) -> Values:
    """The settings that the grid VAE needs at any scale."""
    if not settings.has_grid:
        return {}
    defaults = {"likelihood": "calibrated", "width": 1.0, "learning_rate": 3e-3, "beta_1": 0.9}
    if settings.kind == "stream":
        return defaults | {"kl_weight": 1.0}
    return defaults | {"cosine_decay": True, "sampling": "gaussian"}


def data_defaults(settings: Settings, chosen_size: int | None) -> Values:
    """The settings that follow from the number, size and channels of the images."""
    if not (shape := settings.shape):
        return {}
    is_stream = settings.kind == "stream"
    model = "grid" if settings.has_grid else "other"
    model = "density" if settings.objective == "density" else model
    if settings.has_backbone:
        model = "patches" if settings.backbone == "patches" else "backbone"
    size = {"image_size": max(_SMALLEST_SIDE, min(shape.side, _LARGEST_SIDES[model]))}
    if settings.scale != "auto":
        # At the small scale, a task gets as many updates as a named one: 4 epochs of 62 steps.
        updates = {"min_updates": 500 if is_stream else 248} if settings.scale == "small" else {}
        return updates | (size if model == "backbone" else {})
    defaults: dict[str, Any] = {"train_images": None, "test_images": None, "min_updates": 1000}
    if settings.objective == "translation" or settings.has_vectors:
        return defaults
    defaults |= size
    if model == "grid":
        batch_size = 2 * _PIXELS_PER_STEP // (chosen_size or size["image_size"]) ** 2
        defaults |= {"batch_size": max(8, min(32, batch_size)), "min_updates": 2000}
        if settings.prior == "flow":
            defaults |= _flow_defaults(settings, shape.images, defaults["batch_size"])
    if is_stream:
        defaults["extractor"] = "none"
        if model == "other" and shape.channels > 1 and settings.network == "grey":
            defaults["network"] = "shallow"
    return defaults


def _flow_defaults(settings: Settings, images: int, batch_size: int) -> Values:
    """A stream takes at most about twenty minutes on two cores. Larger images take fewer steps."""
    # Two latents for each block of grey pixels would blur the samples more than the flow does.
    defaults: dict[str, Any] = {"block_latents": 4} if settings.network == "grey_grid" else {}
    if settings.kind != "stream":
        return defaults
    steps = round((7500 if batch_size == 32 else 5000) * batch_size / images)
    defaults["steps_per_batch"] = max(1, min(steps, 12, batch_size))
    return defaults | ({"min_updates": 1500, "curve_images": 64} if batch_size == 8 else {})


def summary(settings: Settings) -> str:
    images, side, channels = settings.shape or (0, 0, 0)
    data = f"about {images:,} {'colour' if channels > 1 else 'grey'} images of {side} pixels"
    left_out = {"patches"} if settings.backbone != "patches" else set()
    left_out |= {"network", "likelihood"} if settings.has_backbone else {"backbone"}
    if settings.has_vectors:
        data = f"about {images:,} vectors of {channels:,} numbers"
        left_out |= {"network", "likelihood", "image_size"}
    left_out |= {"epochs" if settings.in_effect.get("steps_per_batch") else "steps_per_batch"}
    names = [name for name in ("method", *PRINTED) if name in settings.in_effect.keys() - left_out]
    flags = " ".join(as_flag(name, getattr(settings, name)) for name in names)
    return f"For {data}, --scale=auto takes {flags}"

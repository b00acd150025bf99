"""What a model can be asked for, by its network."""

from typing import Any


def abilities_of(live: Any) -> set[str]:
    """Names of `Model`'s methods."""
    network = live.learner.mixture.network
    translates = network.family == "translator"
    generates = network.has_vae and not (translates or live.settings.has_backbone)
    encodes = network.has_vae and network.family not in ("gan", "translator")
    conditions = {
        "predict_proba": live.settings.objective == "classification",
        "translate": translates,
        "route": not translates,
        "novelty": live.detector is not None,
        "sample": generates,
        **dict.fromkeys(["encode", "component_weights"], encodes),
        **dict.fromkeys(["reconstruct", "decode", "score", "interpolate"], encodes and generates),
    }
    return {name for name, holds in conditions.items() if holds}

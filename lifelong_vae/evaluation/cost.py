"""What a run cost to train, and what it has to keep."""

from typing import Any

import numpy as np

from lifelong_vae.data.examples import Examples
from lifelong_vae.methods.method import Method
from lifelong_vae.models.backbones.backbone import Backbone


def cost(
    method: Method, flops: int | None, backbone: Backbone | None = None, images: int = 0
) -> dict[str, int]:
    """The bytes are those of the checkpoint's arrays, without the optimisers'.

    A backbone adds its weights, and one pass over so many training images.
    """
    weights = [each.numpy() for part in method.mixture.distinct_parts() for each in part.variables]
    stored = _bytes([weights, method.get_state() | {"optimizers": None}])
    if backbone:
        stored += backbone.stored_bytes()
        flops = (flops or 0) + images * backbone.flops_per_image()
    return {**({} if flops is None else {"train_flops": flops}), "stored_bytes": stored}


def _bytes(value: Any) -> int:
    if isinstance(value, Examples):
        value = value.columns
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple | set):
        return sum(map(_bytes, value))
    return np.asarray(value).nbytes if hasattr(value, "__array__") else 0

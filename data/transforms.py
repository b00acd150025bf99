"""What follows a source's name after a `+`."""

import os
import re
from collections.abc import Sequence

import numpy as np

from data.errors import InputError
from data.pairs import PAIR_CHANNELS
from data.randomness import generator

_FORMS = {
    "invert": "invert",
    "mirror": "mirror",
    "shuffle": "shuffle",
    "permute=N": r"permute=\d+",
    "classes=FIRST-LAST": r"classes=\d+-\d+",
    "relabel": "relabel",
    "swap": "swap",
}


def parse_task(text: str) -> tuple[str, list[str]]:
    """The source and its transforms. A `+` inside a path is part of the path."""
    source, transforms = text, list[str]()
    while "+" in os.path.basename(source) and not os.path.exists(os.path.expanduser(source)):
        source, _, transform = source.rpartition("+")
        if not any(re.fullmatch(form, transform) for form in _FORMS.values()):
            known = ", ".join(f"+{name}" for name in _FORMS)
            raise InputError(f"unknown transform +{transform} in {text}; choose from {known}")
        transforms.insert(0, transform)
    if not source:
        raise InputError(f"the task '{text}' names no source")
    return source, transforms


def transformed(
    pixels: np.ndarray, labels: np.ndarray | None, transforms: Sequence[str], seed: int
) -> tuple[np.ndarray, np.ndarray | None]:
    first_class = 0
    for transform in transforms:
        name, _, value = transform.partition("=")
        if name == "invert":
            pixels = 255 - pixels
        elif name == "mirror":
            pixels = pixels[:, :, ::-1]
        elif name == "permute":
            flat = pixels.reshape(len(pixels), -1, pixels.shape[3])
            order = generator(int(value), "permute").permutation(flat.shape[1])
            pixels = flat[:, order].reshape(pixels.shape)
        elif name == "shuffle":
            order = generator(seed, "shuffle").permutation(len(pixels))
            pixels, labels = pixels[order], None if labels is None else labels[order]
        elif name == "swap":
            if pixels.shape[3] != PAIR_CHANNELS:
                raise InputError("+swap is for the pairs of a translation")
            pixels = np.roll(pixels, 3, axis=3)
        elif labels is None or labels.ndim != 1 or labels.dtype.kind not in "iuf":
            raise InputError(f"+{name} needs a numbered class for each image")
        elif name == "classes":
            first_class, last_class = map(int, value.split("-"))
            kept = (first_class <= labels) & (labels <= last_class)
            if not kept.any():
                raise InputError(f"none of the {len(labels)} chosen images is in +{transform}")
            pixels, labels = pixels[kept], labels[kept]
        else:
            labels, first_class = labels - first_class, 0
    return pixels, labels

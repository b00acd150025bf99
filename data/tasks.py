"""Turns `SOURCE[+transform…]` into uint8 training and test images of one size."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from data.errors import InputError
from data.pixels import TRANSFORMS, centre_crop, resize_by_area, with_channels
from data.randomness import generator
from data.sources import Source, find_sources
from data.split import Split

_TRANSFORM_NAMES = (*TRANSFORMS, "shuffle")


@dataclass(frozen=True)
class Images:
    pixels: np.ndarray
    """uint8, shaped (n, size, size, channels)."""
    labels: np.ndarray | None
    available: int
    """How many images the split holds before any cap."""
    sha256: str
    """Of the chosen images as decoded, before any crop, resize or transform."""

    @property
    def labels_sha256(self) -> str | None:
        if self.labels is None:
            return None
        return hashlib.sha256(str(self.labels.tolist()).encode()).hexdigest()


@dataclass(frozen=True)
class Task:
    name: str
    source: str
    kind: str
    train: Images
    test: Images


@dataclass(frozen=True)
class Selection:
    """Which images of each source a run takes, and at what size."""

    image_size: int
    channels: int = 3
    seed: int = 0
    train_images: int | None = None
    test_images: int | None = None
    validation: bool = False
    """Hold out training images to stand in for the test set, which stays unused."""
    subsets: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    """Sources of which an experiment itself takes only so many training and test images."""


def parse_task(text: str) -> tuple[str, list[str]]:
    """The source and its transforms. A `+` inside a path is part of the path."""
    source, transforms = text, list[str]()
    while "+" in os.path.basename(source) and not os.path.exists(os.path.expanduser(source)):
        source, _, transform = source.rpartition("+")
        if transform not in _TRANSFORM_NAMES:
            known = ", ".join(f"+{name}" for name in _TRANSFORM_NAMES)
            raise InputError(f"unknown transform +{transform} in {text}; choose from {known}")
        transforms.insert(0, transform)
    if not source:
        raise InputError(f"the task '{text}' names no source")
    return source, transforms


def load_tasks(
    names: Sequence[str], selection: Selection, data_dir: Path, download: bool = False
) -> list[Task]:
    parsed = [parse_task(name) for name in names]
    sources = find_sources([source for source, _ in parsed], data_dir, download)
    loaded = {name: _load(name, source, selection) for name, source in sources.items()}
    return [
        Task(
            name,
            source,
            sources[source].kind,
            *(_transform(images, transforms, selection.seed) for images in loaded[source]),
        )
        for name, (source, transforms) in zip(names, parsed, strict=True)
    ]


def _load(name: str, source: Source, selection: Selection) -> list[Images]:
    try:
        train, test = source.read()
        if selection.validation:
            train, test = train.hold_out(test.size)
        parts = zip(
            ("train", "test"),
            (train, test),
            selection.subsets.get(name, (None, None)),
            (selection.train_images, selection.test_images),
            strict=True,
        )
        loaded = []
        for part, split, subset, cap in parts:
            split = split.sample(subset, generator(0, "subset", part))
            chosen = split.sample(cap, generator(selection.seed, "cap", part))
            pixels, sha256 = _decode(chosen, source, selection, f"{name} {part}")
            loaded.append(Images(pixels, chosen.labels, split.size, sha256))
        return loaded
    except InputError as error:
        raise InputError(f"cannot use {name}: {error}") from error


def _decode(
    split: Split, source: Source, selection: Selection, title: str
) -> tuple[np.ndarray, str]:
    size = selection.image_size
    pixels = np.empty((split.size, size, size, selection.channels), np.uint8)
    digest = hashlib.sha256()
    done = 0
    with tqdm(desc=title, total=split.size, unit="image", delay=3, leave=False) as bar:
        for batch in split.read(np.arange(split.size)):
            digest.update(batch.tobytes())
            resized = resize_by_area(centre_crop(batch, source.crop), size)
            pixels[done : done + len(batch)] = with_channels(resized, selection.channels)
            done += len(batch)
            bar.update(len(batch))
    return (255 - pixels if source.inverted else pixels), digest.hexdigest()


def _transform(images: Images, transforms: Sequence[str], seed: int) -> Images:
    pixels, labels = images.pixels, images.labels
    for transform in transforms:
        if transform == "shuffle":
            order = generator(seed, "shuffle").permutation(len(pixels))
            pixels, labels = pixels[order], None if labels is None else labels[order]
        else:
            pixels = TRANSFORMS[transform](pixels)
    return replace(images, pixels=pixels, labels=labels)

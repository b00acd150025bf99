"""Turns `SOURCE[+transform…]` into uint8 training and test images of one size."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from data.errors import InputError
from data.limits import check_fits
from data.pairs import PAIR_CHANNELS
from data.pixels import fitted
from data.progress import image_bar
from data.randomness import generator
from data.sources import Source, find_sources
from data.split import Split
from data.transforms import altered, chosen_rows, parse_task

_HASHED_ON_DISK = 256


@dataclass(frozen=True)
class OnDisk:
    """Stands for an array of images, and decodes only those that are indexed."""

    size: int
    read: Callable[[np.ndarray], np.ndarray]

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        return self.read(rows)


@dataclass(frozen=True)
class Images:
    pixels: Any
    """uint8, shaped (n, size, size, channels): an array, or else `OnDisk`."""
    labels: np.ndarray | None
    available: int
    """How many images the split holds before any cap."""
    chosen: int
    """How many the cap left, before any transform."""
    sha256: str
    """Of the chosen images as decoded, before any crop, resize or transform. Of images left on
    disk, a fixed few stand for all."""
    labels_sha256: str | None
    class_names: tuple[str, ...] = ()
    """What each label stands for, if the source says."""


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
    """1, 3, or 6 for the pairs of a translation."""
    seed: int = 0
    train_images: int | None = None
    test_images: int | None = None
    validation: bool = False
    """Hold out training images to stand in for the test set, which stays unused."""
    subsets: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    """Sources of which an experiment itself takes only so many training and test images."""
    from_disk: bool = False
    """Leave the training images in their files."""
    skip_unreadable: bool = False


def load_tasks(
    names: Sequence[str],
    selection: Selection,
    data_dir: Path,
    download: bool = False,
    at_hand: Mapping[str, Source] | None = None,
) -> list[Task]:
    """The sources are looked for, unless they are all `at_hand`."""
    parsed = [parse_task(name) for name in names]
    paired = selection.channels == PAIR_CHANNELS
    sources = at_hand or find_sources([source for source, _ in parsed], data_dir, download, paired)
    loaded = {name: _load(name, source, selection) for name, source in sources.items()}
    return [
        Task(
            name,
            source,
            sources[source].kind,
            *(_transform(name, images, transforms, selection.seed) for images in loaded[source]),
        )
        for name, (source, transforms) in zip(names, parsed, strict=True)
    ]


def _load(name: str, source: Source, selection: Selection) -> list[Images]:
    try:
        if selection.from_disk and source.kind == "tfds":
            raise InputError(
                "TensorFlow Datasets cannot be read in a stream's order; provide image files, or "
                "pass --nofrom_disk to hold them all in memory"
            )
        options = {"skip_unreadable": selection.skip_unreadable} if source.has_files else {}
        train, test = source.read(**options)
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
            fetch = _leave_on_disk if selection.from_disk and part == "train" else _decode
            pixels, sha256 = fetch(chosen, source, selection, f"{name} {part}")
            identity = sha256, _labels_sha256(chosen.labels), split.class_names
            loaded.append(Images(pixels, chosen.labels, split.size, chosen.size, *identity))
        return loaded
    except InputError as error:
        raise InputError(f"cannot use {name}: {error}") from error


def _labels_sha256(labels: np.ndarray | None) -> str | None:
    return None if labels is None else hashlib.sha256(str(labels.tolist()).encode()).hexdigest()


def _decode(
    split: Split, source: Source, selection: Selection, title: str
) -> tuple[np.ndarray, str]:
    size = selection.image_size
    shape = (split.size, size, size, selection.channels)
    advice = "lower --image_size or --train_images, or stream them --from_disk"
    check_fits(prod(shape), f"{split.size:,} images of {size}×{size}", advice)
    pixels = np.empty(shape, np.uint8)
    digest = hashlib.sha256()
    done = 0
    with image_bar(title, total=split.size) as bar:
        for batch in split.read(np.arange(split.size)):
            digest.update(batch.tobytes())
            pixels[done : done + len(batch)] = fitted(batch, size, selection.channels, source.crop)
            done += len(batch)
            bar.update(len(batch))
    return (255 - pixels if source.inverted else pixels), digest.hexdigest()


def _leave_on_disk(
    split: Split, source: Source, selection: Selection, title: str
) -> tuple[OnDisk, str]:
    decode = partial(_decode, source=source, selection=selection, title=title)

    def read(rows: np.ndarray) -> np.ndarray:
        ascending, places = np.unique(rows, return_inverse=True)
        try:
            return decode(split.select(ascending))[0][places]
        except InputError as error:
            advice = "put a readable image in its place; without the file the run cannot resume"
            raise InputError(f"{error}; {advice}") from error

    _, sha256 = decode(split.sample(_HASHED_ON_DISK, generator(0, "hash")))
    return OnDisk(split.size, read), f"{sha256} of {split.size}"


def _transform(name: str, images: Images, transforms: Sequence[str], seed: int) -> Images:
    if not transforms:
        return images
    try:
        rows, labels = chosen_rows(len(images.pixels), images.labels, transforms, seed)
        lazy = OnDisk(len(rows), lambda some: altered(images.pixels[rows[some]], transforms))
        pixels = lazy if isinstance(images.pixels, OnDisk) else lazy[np.arange(len(rows))]
    except InputError as error:
        raise InputError(f"cannot use {name}: {error}") from error
    names = () if "relabel" in transforms else images.class_names
    return replace(images, pixels=pixels, labels=labels, class_names=names)

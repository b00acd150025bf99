"""Reads one source, settles its training and test images, and checks that they make sense."""

import hashlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from math import prod
from typing import Any, NamedTuple

import numpy as np

from lifelong_vae.data import hold_out, summary
from lifelong_vae.data.decoding import TRAITS, Decoded, Fit, decode
from lifelong_vae.data.errors import InputError, some_of, warn
from lifelong_vae.data.levels import check_bright
from lifelong_vae.data.limits import fits
from lifelong_vae.data.names import folded
from lifelong_vae.data.randomness import generator
from lifelong_vae.data.readers.image_files import Unreadable
from lifelong_vae.data.sources import Source
from lifelong_vae.data.split import Choices, Reading, Split

_STANDING_FOR_ALL = 256


@dataclass(frozen=True)
class OnDisk:
    """Stands for an array of images, and decodes only those that are indexed."""

    size: int
    read: Callable[[np.ndarray], np.ndarray]

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        return self.read(rows)


def whole(pixels: np.ndarray | OnDisk) -> np.ndarray:
    return pixels[np.arange(len(pixels))] if isinstance(pixels, OnDisk) else pixels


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
    label_fault: str = ""
    """Why the labels cannot be trusted."""
    set_sha256: str | None = None
    """For a published set under a cap, which no seed changes: that of a fixed few images."""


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
    classifies: bool = False
    by_place: bool = False
    """Hold out by an image's place, as the run that is being reopened did."""


class Loaded(NamedTuple):
    train: Images
    test: Images
    summary: str


def load_source(name: str, source: Source, choices: Choices, selection: Selection) -> Loaded:
    with using(name):
        return _Loader(name, source, selection).load(choices)


@contextmanager
def using(name: str) -> Iterator[None]:
    """Any fault within it names the source."""
    try:
        yield
    except InputError as error:
        advice = "; --skip_unreadable leaves such files out" * isinstance(error, Unreadable)
        raise InputError(f"cannot use {name}: {error}{advice}") from error


class _Loader:
    def __init__(self, name: str, source: Source, selection: Selection) -> None:
        self.name, self.source, self.selection = name, source, selection
        self.fit = Fit(selection.image_size, selection.channels, source.crop)
        self.traits: list[np.ndarray] = []
        """Of the images that were decoded, as they are stored."""
        self.has_seen_all = False

    def load(self, choices: Choices) -> Loaded:
        selection = self.selection
        if selection.from_disk and self.source.kind == "tfds":
            raise InputError(
                "TensorFlow Datasets cannot be read in a stream's order; provide image files, or "
                "pass --nofrom_disk to hold them all in memory"
            )
        reading = self.source.read(replace(choices, skip_unreadable=selection.skip_unreadable))
        if selection.classifies and reading.label_fault:
            raise InputError(reading.label_fault)
        train, test, origin = self.sides(reading)
        if selection.classifies:
            _check_classes(train, test)
        if selection.validation:
            train, test = self.validation(train, test.size)
            origin = "scored on validation images, held out from the training ones"

        subsets = selection.subsets.get(self.name, (None, None))
        caps = selection.train_images, selection.test_images
        sides = map(self.images, ("train", "test"), (train, test), subsets, caps)
        ours, theirs = (replace(each, label_fault=reading.label_fault) for each in sides)
        traits = self.checked_traits()
        counts = [(each.chosen, each.available) for each in (ours, theirs)]
        return Loaded(
            ours, theirs, summary.of_source(reading, origin, counts, traits, train, self.fit)
        )

    def checked_traits(self) -> dict[str, np.ndarray]:
        traits = dict(zip(TRAITS, np.concatenate(self.traits).T, strict=True))
        for white in np.unique(traits["white"]).tolist():
            check_bright(float(traits["peak"][traits["white"] == white].max()), white, "its files")
        return traits

    def sides(self, reading: Reading) -> tuple[Split, Split, str]:
        """The training and test images, and where the latter came from if not from the source."""
        train, test, why = reading.train, reading.test, ""
        is_secret = reading.is_competition and test and test.labels is None
        if is_secret and train.labels is not None and self.selection.classifies:
            test, why = None, ", since its own have no labels"
        if test:
            if not (train.size and test.size):
                raise InputError("one of its splits has no readable image")
            return train, test, ""
        if self.source.is_fixed:
            held, how = hold_out.by_place(train.size, self.source.test_images), "at random"
        elif self.selection.by_place:
            held, how = hold_out.by_place(train.size), "at random"
            if (hold_out.without_twins(held, self.digests(train)) != held).any():
                raise InputError(
                    "this run trained on copies of its test images, so it cannot be scored or "
                    "resumed; it can still predict and learn more"
                )
        else:
            train, digests = self.seen_whole(train)
            held, how = hold_out.by_content(digests, train.labels), "by their content"
        return *train.divided(held), f"the test images were held out {how}{why}"

    def seen_whole(self, split: Split) -> tuple[Split, np.ndarray]:
        """With every image's digest, and where they fit in memory, needing no second decoding."""
        keeps = not self.selection.from_disk and fits(2 * prod(self.fit.shape(split.size)))
        decoded = self.decode(split, "all", self.fit if keeps else self.fit._replace(size=0))
        self.has_seen_all = True
        self.checked_traits()  # Black images would all be copies of one another.
        if keeps:
            split = replace(split, read=Split.from_array(decoded.pixels).read, files=None)
        return replace(split, digests=decoded.digests), decoded.digests

    def digests(self, split: Split) -> np.ndarray:
        if split.digests is not None:
            return split.digests
        return decode(split, self.fit._replace(size=0), self.name).digests

    def validation(self, train: Split, count: int) -> tuple[Split, Split]:
        held = hold_out.by_place(train.size, count)
        if not self.source.is_fixed:
            digests = self.digests(train)
            alone = hold_out.without_twins(held, digests)
            # Where most images have a copy, too few would be left to score on.
            enough = 2 * alone.sum() >= held.sum()
            held = alone if enough else hold_out.by_content(digests[:, ::-1], train.labels)
        return train.divided(held)

    def images(self, part: str, split: Split, subset: int | None, cap: int | None) -> Images:
        split = split.sample(subset, generator(0, "subset", part))
        chosen = split.sample(cap, generator(self.selection.seed, "cap", part))
        pixels: Any
        if self.selection.from_disk and part == "train":
            pixels, sha256 = (
                OnDisk(chosen.size, partial(self.fetch, chosen)),
                self.few(chosen, part),
            )
        else:
            decoded = self.decode(chosen, part, self.fit)
            pixels, sha256 = self.as_in_papers(decoded.pixels), _sha256(chosen, decoded)
        labels = None if chosen.labels is None else str(chosen.labels.tolist()).encode()
        is_capped = self.source.is_fixed and chosen.size < split.size
        return Images(
            pixels,
            chosen.labels,
            split.size,
            chosen.size,
            sha256,
            None if labels is None else hashlib.sha256(labels).hexdigest(),
            split.class_names,
            set_sha256=self.few(split, part) if is_capped else None,
        )

    def decode(self, split: Split, part: str, fit: Fit) -> Decoded:
        decoded = decode(split, fit, f"{self.name} {part}")
        if not self.has_seen_all:
            self.traits.append(decoded.traits)
        return decoded

    def few(self, split: Split, part: str) -> str:
        few = split.sample(_STANDING_FOR_ALL, generator(0, "hash"))
        return f"{_sha256(few, self.decode(few, part, self.fit))} of {split.size}"

    def fetch(self, split: Split, rows: np.ndarray) -> np.ndarray:
        ascending, places = np.unique(rows, return_inverse=True)
        try:
            decoded = decode(split.select(ascending), self.fit, self.name, once=False)
        except InputError as error:
            advice = "put a readable image in its place; without the file the run cannot resume"
            raise InputError(f"{error}; {advice}") from error
        return self.as_in_papers(decoded.pixels)[places]

    def as_in_papers(self, pixels: np.ndarray) -> np.ndarray:
        return 255 - pixels if self.source.inverted else pixels


def _sha256(split: Split, decoded: Decoded) -> str:
    if split.digests is None:
        return decoded.sha256
    return hashlib.sha256(split.digests.tobytes()).hexdigest()


def _check_classes(train: Split, test: Split) -> None:
    """A test image of a class that nothing teaches can only be wrong."""
    if train.labels is None or test.labels is None or train.labels.ndim * test.labels.ndim != 1:
        return
    taught, tested = ({folded(n): n for n in summary.class_counts(s)} for s in (train, test))
    untaught = [name for key, name in tested.items() if key not in taught]
    untested = [name for key, name in taught.items() if key not in tested]
    if untaught and (untested or len(untaught) == len(tested)):
        raise InputError(
            f"its test images have classes that no training image has ({some_of(untaught)}), and "
            f"the training images have {some_of(untested or taught.values())}. Give each class one "
            "name on both sides"
        )
    if untaught:
        warn(f"no training image is of the classes {some_of(untaught)}, so those count as errors")

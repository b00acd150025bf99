"""Sources held as image files: their splits and their classes."""

import os
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np

from data.errors import InputError, warn
from data.image_files import EXTENSIONS, decode, image_files
from data.split import Split, Splits

_TRAINING_NAMES = ("train", "training")
_TEST_NAMES = ("test", "testing", "val", "valid", "validation")
_ANNOTATIONS = "val_annotations.txt"
NO_CLASS = -1


@dataclass(frozen=True)
class _Tree:
    """A folder and the images below it. A sub-folder that has none does not count."""

    path: Path
    files: Sequence[str]

    @property
    def branches(self) -> list[str]:
        """The sub-folder of each file, which is empty for one that lies at the top."""
        return [file.partition(os.sep)[0] if os.sep in file else "" for file in self.files]

    @property
    def folders(self) -> list[str]:
        return sorted(set(self.branches) - {""})

    def called(self, names: Sequence[str]) -> list["_Tree"]:
        """The sub-folders of those names, in any case. `train/train/` counts as `train/`."""
        inside = {name.lower(): name for name in self.folders}
        found = [self.below(inside[name]) for name in names if name in inside]
        return [t.below(t.path.name) if t.folders == [t.path.name] else t for t in found]

    def below(self, name: str) -> "_Tree":
        prefix = name + os.sep
        files = [file.removeprefix(prefix) for file in self.files if file.startswith(prefix)]
        return _Tree(self.path / name, files)


def read_folder(
    folder: Path, test_images: int | None = None, skip_unreadable: bool = False
) -> Splits:
    """`train/` with `test/` or `val/`; where there is no such pair, a fixed random split."""
    tree = _Tree(folder, image_files(folder, skip_unreadable))
    if not tree.files:
        raise InputError(f"{folder} holds no image ({', '.join(EXTENSIONS)})")
    tree = _unwrapped(tree)
    if (tree.path / "val" / _ANNOTATIONS).is_file():
        return _read_tiny_imagenet(tree.below("train"), tree.below("val"))
    trains, tests = tree.called(_TRAINING_NAMES), tree.called(_TEST_NAMES)
    if tests and not trains:
        raise InputError(
            f"{tests[0].path} looks like a test split, but there is no train folder beside it"
        )
    # Among flat folders such as bus and car, train is a class.
    if not trains or not (tests or trains[0].folders or len(tree.folders) == 1):
        return _split(tree).hold_out(test_images)
    if unused := [n for n in tree.folders if n.lower() not in _TRAINING_NAMES + _TEST_NAMES]:
        warn(f"{tree.path} has a train folder, so these go unused: {', '.join(unused)}")
    train = trains[0]
    if not tests:
        return _split(train).hold_out(test_images)
    # A competition's test folder has no classes, and its validation folder has.
    test = next((each for each in tests if each.folders and train.folders), tests[0])
    return _split(train, test), _split(test, train)


def _unwrapped(tree: _Tree) -> _Tree:
    """An archive often unpacks into one more folder, around the real one."""
    if len(tree.folders) != 1 or tree.called(_TRAINING_NAMES):
        return tree
    inner = tree.below(tree.folders[0])
    is_alone = len(inner.files) == len(tree.files)
    return inner if inner.called(_TRAINING_NAMES) or (is_alone and inner.folders) else tree


def _read_tiny_imagenet(train: _Tree, val: _Tree) -> Splits:
    """A list gives the classes of `val/`. The images in `test/` have none, and go unused."""
    training = _split(train)
    numbers = {name: number for number, name in enumerate(training.class_names)}
    lines = (line.split() for line in (val.path / _ANNOTATIONS).read_text("utf-8").splitlines())
    listed = {words[0]: numbers.get(words[1], NO_CLASS) for words in lines if len(words) > 1}
    labels = np.array([listed.get(os.path.basename(file), NO_CLASS) for file in val.files])
    return training, replace(_split(val), labels=labels, class_names=training.class_names)


def _split(tree: _Tree, *others: _Tree) -> Split:
    """Labelled by sub-folder, if any image is in one. The others' classes get numbers too."""
    own = tree.branches
    names = {name: _as_text(name) for name in set(chain(own, *(o.branches for o in others)))}
    # 2 comes before 10.
    classes = sorted(set(names.values()) - {""}, key=lambda n: (n.zfill(20 * n.isdecimal()), n))
    numbers = {name: number for number, name in enumerate(classes)}
    labels = np.array([numbers.get(names[name], NO_CLASS) for name in own])

    def read(rows: np.ndarray) -> Iterable[np.ndarray]:
        return (decode(tree.path / tree.files[row])[None] for row in rows)

    return Split(len(own), read, labels if any(own) else None, tuple(classes))


def _as_text(name: str) -> str:
    """macOS stores an accent apart from its letter, and a file's name need not be UTF-8."""
    return unicodedata.normalize("NFC", os.fsencode(name).decode(errors="backslashreplace"))

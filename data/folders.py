"""Sources held as image files."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from data.errors import InputError
from data.split import Split, Splits

_EXTENSIONS = {".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}
_TRAINING_NAMES = ("train", "training")
_TEST_NAMES = ("test", "testing", "val", "valid", "validation")
_ANNOTATIONS = "val_annotations.txt"
NO_CLASS = -1


def read_folder(folder: Path, test_images: int | None = None) -> Splits:
    """`train/` with `test/` or `val/`; where there is no such pair, a fixed random split."""
    if (folder / "val" / _ANNOTATIONS).is_file():
        return _read_tiny_imagenet(folder)
    inside = {name.lower(): folder / name for name in _class_names(folder)}
    train, test = (
        next((inside[name] for name in names if name in inside), None)
        for names in (_TRAINING_NAMES, _TEST_NAMES)
    )
    if test is None:
        return _split(train or folder).hold_out(test_images)
    if train is None:
        raise InputError(f"{test} looks like a test split, but there is no train folder beside it")
    classes = _class_names(train, test)
    return _split(train, classes), _split(test, classes)


def _read_tiny_imagenet(folder: Path) -> Splits:
    """A list gives the classes of `val/`. The images in `test/` have none, and go unused."""
    train, val = folder / "train", folder / "val"
    classes = _class_names(train)
    numbers = {name: number for number, name in enumerate(classes)}
    lines = (line.split() for line in (val / _ANNOTATIONS).read_text("utf-8").splitlines())
    listed = {words[0]: numbers.get(words[1], NO_CLASS) for words in lines if len(words) > 1}
    labels = [listed.get(os.path.basename(file), NO_CLASS) for file in _image_files(val)]
    return _split(train, classes), replace(_split(val), labels=np.array(labels))


def _split(folder: Path, classes: list[str] | None = None) -> Split:
    """Every image below the folder, labelled by its sub-folder if any image is in one."""
    files = _image_files(folder)
    if not files:
        raise InputError(f"{folder} holds no image ({', '.join(sorted(_EXTENSIONS))})")
    numbers = {name: number for number, name in enumerate(classes or _class_names(folder))}
    labels = np.array([numbers.get(file.partition(os.sep)[0], NO_CLASS) for file in files])

    def read(rows: np.ndarray) -> Iterable[np.ndarray]:
        return (_decode(folder / files[row])[None] for row in rows)

    return Split(len(files), read, None if (labels == NO_CLASS).all() else labels)


def _class_names(*folders: Path) -> list[str]:
    """Sorted, with 2 before 10."""
    names = {path.name for folder in folders for path in folder.iterdir() if path.is_dir()}
    return sorted(filter(_visible, names), key=lambda n: (n.zfill(20) if n.isdecimal() else n, n))


def _image_files(folder: Path) -> list[str]:
    """Paths relative to the folder, sorted."""
    files = []
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = filter(_visible, folders)
        prefix = os.path.relpath(parent, folder)
        files += [
            os.path.normpath(os.path.join(prefix, name))
            for name in filter(_visible, names)
            if os.path.splitext(name)[1].lower() in _EXTENSIONS
        ]
    return sorted(files)


def _visible(name: str) -> bool:
    return not name.startswith(".") and name != "__MACOSX"


def _decode(path: Path) -> np.ndarray:
    """The picture as a viewer shows it: upright, in RGB, with transparency on white."""
    try:
        with Image.open(path) as stored:
            image = ImageOps.exif_transpose(stored)
            if image.mode.startswith("I;16"):
                # Pillow's convert would clip these to white.
                image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
            if image.has_transparency_data:
                white = Image.new("RGBA", image.size, "white")
                image = Image.alpha_composite(white, image.convert("RGBA"))
            return np.asarray(image.convert("RGB"))
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"{path} is not a readable image ({error})") from error

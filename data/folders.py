"""Sources held as image files."""

import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from data.errors import InputError
from data.split import Split, Splits

_EXTENSIONS = {".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}


def read_folder(folder: Path, test_images: int | None = None) -> Splits:
    """`train/` with `test/` or `val/`; where there is no such pair, a fixed random split."""
    train = folder / "train"
    if not train.is_dir():
        return _split(folder).hold_out(test_images)
    for test in (folder / "test", folder / "val"):
        if test.is_dir():
            classes = sorted({*_class_names(train), *_class_names(test)})
            return _split(train, classes), _split(test, classes)
    return _split(train).hold_out(test_images)


def _split(folder: Path, classes: list[str] | None = None) -> Split:
    """Every image below the folder. They have labels if all lie in its sub-folders."""
    files = _image_files(folder)
    if not files:
        raise InputError(f"{folder} holds no image ({', '.join(sorted(_EXTENSIONS))})")
    numbers = {name: number for number, name in enumerate(classes or _class_names(folder))}
    labels = [numbers.get(file.partition(os.sep)[0]) for file in files]

    def read(rows: np.ndarray) -> Iterable[np.ndarray]:
        return (_decode(folder / files[row])[None] for row in rows)

    return Split(len(files), read, None if None in labels else np.array(labels))


def _class_names(folder: Path) -> list[str]:
    return sorted(path.name for path in folder.iterdir() if path.is_dir() and _visible(path.name))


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

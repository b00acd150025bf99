"""Finds and decodes image files."""

import os
import warnings
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

from data.errors import InputError, warn
from data.limits import MOST_PIXELS
from data.progress import image_bar

EXTENSIONS = (".bmp", ".jfif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp")
_WHITE = {"I": 65_535, "F": 1}
_TURNS = {
    2: "FLIP_LEFT_RIGHT",
    3: "ROTATE_180",
    4: "FLIP_TOP_BOTTOM",
    5: "TRANSPOSE",
    6: "ROTATE_270",
    7: "TRANSVERSE",
    8: "ROTATE_90",
}

Image.MAX_IMAGE_PIXELS = MOST_PIXELS


def image_files(folder: Path, skip_unreadable: bool = False) -> list[str]:
    """Paths relative to the folder, sorted."""
    files = []
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = [n for n in filter(_visible, folders) if not _loops(Path(parent, n))]
        prefix = os.path.relpath(parent, folder)
        files += [
            os.path.normpath(os.path.join(prefix, name))
            for name in filter(_visible, names)
            if name.lower().endswith(EXTENSIONS)
        ]
    if skip_unreadable:
        checked = image_bar(f"checking {folder.name}", iterable=files)
        files = [file for file in checked if _readable(folder / file)]
    return sorted(files)


def decode(path: Path) -> np.ndarray:
    """The picture as a viewer shows it: upright, in RGB, with transparency on white."""
    try:
        return _as_rgb(path)
    except InputError as error:
        raise InputError(f"{error}; --skip_unreadable leaves such files out") from error


def _readable(path: Path) -> bool:
    try:
        _as_rgb(path)
    except InputError as error:
        warn(f"{error}; leaving it out")
        return False
    return True


def _as_rgb(path: Path) -> np.ndarray:
    try:
        with (
            warnings.catch_warnings(action="error", category=Image.DecompressionBombWarning),
            Image.open(path) as stored,
        ):
            image = _in_eight_bits(_upright(stored))
            if image.has_transparency_data:
                white = Image.new("RGBA", image.size, "white")
                image = Image.alpha_composite(white, image.convert("RGBA"))
            return np.asarray(image.convert("RGB"))
    except (Image.DecompressionBombWarning, Image.DecompressionBombError) as error:
        raise InputError(f"{path} has more than {MOST_PIXELS:,} pixels") from error
    except (OSError, ValueError, SyntaxError) as error:
        raise InputError(f"{path} is not a readable image ({error})") from error


def _upright(image: Image.Image) -> Image.Image:
    """Pillow's `exif_transpose` also writes the other tags out, and fails on a mistyped one."""
    image.load()  # This turns a TIFF, and drops its tag.
    turn = _TURNS.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    return image.transpose(Image.Transpose[turn]) if turn else image


def _in_eight_bits(image: Image.Image) -> Image.Image:
    """Pillow's convert would clip 16-bit grey to white, and round floats to black."""
    if (white := _WHITE.get(image.mode[0])) is None:
        return image
    levels = np.asarray(image)
    if not 0 <= levels.min() <= levels.max() <= white:
        raise ValueError(f"it runs from {levels.min()} to {levels.max()}, not 0 to {white}")
    scaled = np.rint(levels * 255) if image.mode == "F" else levels >> 8
    return Image.fromarray(scaled.astype(np.uint8))


def _visible(name: str) -> bool:
    return not name.startswith(".") and name != "__MACOSX"


def _loops(folder: Path) -> bool:
    return folder.is_symlink() and any(map(folder.samefile, folder.absolute().parents))

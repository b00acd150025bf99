"""Sources held as arrays: `.npz` files and SVHN's `.mat` files."""

import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import scipy.io

from data.errors import InputError
from data.limits import check_fits
from data.split import Split, Splits

NPZ_ERRORS = (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile, zlib.error, MemoryError)
"""What NumPy raises for a file that is not a whole `.npz`."""


def read_npz(path: Path, test_images: int | None = None) -> Splits:
    """`x_train`, and optionally `x_test`, `y_train` and `y_test`."""
    arrays = load_arrays(path, required=("x_train",), optional=("y_train", "x_test", "y_test"))

    def split(part: str) -> Split:
        x, y = f"x_{part}", f"y_{part}"
        return checked_split(arrays[x], arrays.get(y), f"{x} in {path}", y)

    train = split("train")
    return (train, split("test")) if "x_test" in arrays else train.hold_out(test_images)


@contextmanager
def _opened(path: Path, what: str = "") -> Iterator[Mapping[str, np.ndarray]]:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            yield archive
    except NPZ_ERRORS as error:
        raise InputError(f"{what}{path} cannot be read as an .npz file ({error})") from error


def npz_names(path: Path) -> list[str]:
    with _opened(path) as archive:
        return list(archive)


def load_arrays(
    path: Path, required: Sequence[str], optional: Sequence[str]
) -> dict[str, np.ndarray]:
    names = npz_names(path)
    if missing := [name for name in required if name not in names]:
        held = ", ".join(names) or "nothing"
        raise InputError(f"{path} has no array {missing[0]}; it holds {held}")
    arrays = {}
    for name in filter(names.__contains__, (*required, *optional)):
        with _opened(path, f"{name} in ") as archive, zipfile.ZipFile(path) as members:
            size = members.getinfo(f"{name}.npy").file_size
            check_fits(size, f"{name} in {path}", "save fewer or smaller images, as uint8")
            arrays[name] = archive[name]
    return arrays


def checked_pixels(array: np.ndarray, where: str) -> np.ndarray:
    """As uint8 with a channel axis. `where` names the array in an error."""
    if array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (1, 3)):
        raise InputError(
            f"{where} has shape {array.shape}, like one image; expected (images, height, width), "
            "with or without channels after that"
        )
    images = array[..., None] if array.ndim == 3 else array
    if images.ndim != 4 or images.shape[3] not in (1, 3) or images.size == 0:
        is_first = images.ndim == 4 and images.shape[1] in (1, 3)
        raise InputError(
            f"{where} has shape {array.shape}{', with channels first' * is_first}; "
            "expected (images, height, width, 1 or 3) with at least one image"
        )
    if images.dtype.kind == "f" and np.isnan(images).any():
        raise InputError(f"{where} holds NaN")
    if images.dtype == np.uint8 and images.max() == 1:
        raise InputError(
            f"{where} holds only 0 and 1, which are both black in uint8; save it as floats"
        )
    if images.dtype.kind == "f" and images.min() >= 0 and images.max() <= 1:
        images = np.rint(images * 255).astype(np.uint8)
    if images.dtype != np.uint8:
        found = f" from {images.min()} to {images.max()}" if images.dtype.kind in "fiu" else ""
        raise InputError(f"{where} holds {images.dtype}{found}; expected uint8 or floats in [0, 1]")
    return images


def checked_split(images: np.ndarray, labels: np.ndarray | None, where: str, other: str) -> Split:
    images = checked_pixels(images, where)
    if labels is not None and labels.shape[:1] != images.shape[:1]:
        raise InputError(f"{where} has {len(images)} images, but {other} has shape {labels.shape}")
    return Split.from_array(images, labels if labels is None else _one_each(labels))


def _one_each(labels: np.ndarray) -> np.ndarray:
    """A column of classes, or one-hot rows, as a list of classes."""
    if labels.ndim == 2 and labels.shape[1] == 1:
        return labels[:, 0]
    if labels.ndim == 2 and np.isin(labels, (0, 1)).all() and (labels.sum(axis=1) == 1).all():
        return labels.argmax(axis=1)
    return labels


def read_svhn(folder: Path) -> Splits:
    return _svhn_split(folder / "train_32x32.mat"), _svhn_split(folder / "test_32x32.mat")


def _svhn_split(path: Path) -> Split:
    try:
        with path.open("rb") as file:
            contents = scipy.io.loadmat(file)
        images, labels = contents["X"].transpose(3, 0, 1, 2), contents["y"].ravel()
    except (OSError, ValueError, KeyError, IndexError, scipy.io.matlab.MatReadError) as error:
        raise InputError(f"{path} is not one of SVHN's .mat files ({error})") from error
    # The publisher calls the digit zero 10.
    return Split.from_array(images, labels.astype(np.int64) % 10)

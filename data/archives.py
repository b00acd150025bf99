"""Sources held as arrays: `.npz` files and SVHN's `.mat` files."""

import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import scipy.io

from data.errors import InputError
from data.split import Split, Splits

NPZ_ERRORS = (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error)
"""What NumPy raises for a file that is not a whole `.npz`."""


def read_npz(path: Path) -> Splits:
    """`x_train`, and optionally `x_test`, `y_train` and `y_test`."""
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            names = list(archive)
            wanted = {"x_train", "y_train", "x_test", "y_test"}.intersection(names)
            arrays = {name: archive[name] for name in wanted}
    except NPZ_ERRORS as error:
        raise InputError(f"{path} is not a readable .npz file ({error})") from error
    if "x_train" not in arrays:
        raise InputError(f"{path} has no array x_train; it holds {', '.join(names) or 'nothing'}")
    train = _npz_split(path, arrays, "train")
    return (train, _npz_split(path, arrays, "test")) if "x_test" in arrays else train.hold_out()


def _npz_split(path: Path, arrays: Mapping[str, np.ndarray], part: str) -> Split:
    images, labels = arrays[f"x_{part}"], arrays.get(f"y_{part}")
    where = f"x_{part} in {path}"
    if images.ndim == 3:
        images = images[..., None]
    if images.ndim != 4 or images.shape[3] not in (1, 3) or images.size == 0:
        raise InputError(
            f"{where} has shape {arrays[f'x_{part}'].shape}; "
            "expected (images, height, width, 1 or 3) with at least one image"
        )
    if labels is not None and labels.shape[:1] != images.shape[:1]:
        raise InputError(f"{where} has {len(images)} images, but y_{part} has shape {labels.shape}")
    if images.dtype.kind == "f" and images.min() >= 0 and images.max() <= 1:
        images = np.rint(images * 255).astype(np.uint8)
    if images.dtype != np.uint8:
        found = f" from {images.min()} to {images.max()}" if images.dtype.kind in "fiu" else ""
        raise InputError(f"{where} holds {images.dtype}{found}; expected uint8 or floats in [0, 1]")
    return Split.from_array(images, labels)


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

"""Sources for translation. A pair is one image of six channels: the input's, then the target's."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np

from data.archives import checked_pixels, load_arrays, npz_names
from data.errors import InputError
from data.folders import read_folder
from data.pixels import with_channels
from data.split import Split, Splits

PAIR_CHANNELS = 6


def read_pairs(path: Path, target_on_left: bool = False, skip_unreadable: bool = False) -> Splits:
    """An `.npz` file of `a_train` and `b_train`, or a folder of pix2pix's side-by-side files."""
    if path.is_dir():
        splits = read_folder(path, skip_unreadable=skip_unreadable)
        train, test = (_halved(path, split, target_on_left) for split in splits)
        return train, test
    arrays = load_arrays(path, required=("a_train", "b_train"), optional=("a_test", "b_test"))

    def split(part: str) -> Split:
        if not {f"a_{part}", f"b_{part}"} <= arrays.keys():
            raise InputError(f"{path} has only one of a_{part} and b_{part}")
        names = (f"a_{part}", f"b_{part}")
        inputs, targets = (checked_pixels(arrays[name], f"{name} in {path}") for name in names)
        if inputs.shape[:3] != targets.shape[:3]:
            raise InputError(
                f"a_{part} in {path} has shape {inputs.shape}, but b_{part} has {targets.shape}"
            )
        return Split.from_array(_paired(inputs, targets))

    return (split("train"), split("test")) if len(arrays) > 2 else split("train").hold_out()


def holds_pairs(path: Path) -> bool:
    """By an `.npz` file's names, or by whether a folder has no classes and a wide first image."""
    if not path.is_dir():
        return "a_train" in npz_names(path)
    train, _ = read_folder(path)
    for row in range(train.size if train.labels is None else 0):
        with suppress(InputError):  # Loading will name the file, or leave it out.
            _, height, width, _ = next(iter(train.read(np.array([row])))).shape
            return width >= 2 * height
    return False


def _halved(folder: Path, split: Split, target_on_left: bool) -> Split:
    def read(rows: np.ndarray) -> Iterable[np.ndarray]:
        for batch in split.read(rows):
            _, height, width, _ = batch.shape
            if width % 2 or width <= height:
                raise InputError(
                    f"{folder} has an image {width} wide and {height} high, which is not "
                    "two pictures side by side"
                )
            left, right = np.split(batch, 2, axis=2)
            yield _paired(right, left) if target_on_left else _paired(left, right)

    return Split(split.size, read)


def _paired(inputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
    return np.concatenate([with_channels(inputs, 3), with_channels(targets, 3)], axis=3)

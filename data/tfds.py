"""Sources prepared by TensorFlow Datasets. Only `download` may use the network."""

import importlib.util
import json
import os
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from data.errors import InputError
from data.split import Split, Splits


def find_prepared(name: str, data_dir: Path) -> Path | None:
    """The newest prepared version, in `data_dir` or else in TFDS's own folder."""
    usual = Path(os.environ.get("TFDS_DATA_DIR", "~/tensorflow_datasets")).expanduser()
    for root in (data_dir / name, usual / name):
        versions = prepared_versions(root)
        if len({version.parent for version in versions}) > 1:
            raise InputError(f"{root} holds several TFDS configurations; give the folder of one")
        if versions:
            return max(versions, key=lambda path: [n.zfill(9) for n in path.name.split(".")])
    return None


def prepared_versions(root: Path) -> list[Path]:
    """The folders `VERSION` and `CONFIGURATION/VERSION` below a data set's own."""
    patterns = ("[0-9]*/dataset_info.json", "*/[0-9]*/dataset_info.json")
    return [info.parent for pattern in patterns for info in root.glob(pattern)]


def is_prepared(folder: Path) -> bool:
    return (folder / "dataset_info.json").is_file() and (folder / "features.json").is_file()


def is_unfinished(root: Path) -> bool:
    """A download that failed, or is under way, leaves a data set's folder like this."""
    files = (path.relative_to(root) for path in root.rglob("*") if path.is_file())
    return all("incomplete." in str(file) for file in files)


def can_download(name: str) -> bool:
    return _installed() and name in _library().list_builders(with_community_datasets=False)


def download(name: str, data_dir: Path) -> Path:
    try:
        with FileLock(data_dir / f".{name}.lock"):  # Runs side by side would each fetch it.
            builder = _library().builder(name, data_dir=data_dir)
            builder.download_and_prepare()
    except Exception as error:  # Each data set's own code runs here, and raises what it likes.
        raise InputError(f"TensorFlow Datasets could not download {name}: {error}") from error
    return Path(builder.data_dir)


def read_prepared(folder: Path, test_images: int | None = None) -> Splits:
    """The `train` and `test` splits; with `test_images`, a fixed random split of all images."""
    json.loads((folder / "features.json").read_bytes(), object_hook=partial(_check_class, folder))
    builder = _library().builder_from_directory(folder)
    names = set(builder.info.splits)
    if "image" not in builder.info.features or "train" not in names:
        raise InputError(f"the TFDS data set in {folder} has no `image` feature or no train split")
    held = (_split(builder, name) for name in ("test", "validation") if name in names)
    # Where a test split's labels are secret, as ImageNet's are, they are all -1.
    scored = (split for split in held if split.labels is None or split.labels.max() >= 0)
    if test_images or (test := next(scored, None)) is None:
        return _split(builder, "all" if test_images else "train").hold_out(test_images)
    return _split(builder, "train"), test


def _check_class(folder: Path, feature: dict[str, Any]) -> None:
    """TFDS imports whichever module a feature names."""
    name = feature.get("pythonClassName") or feature.get("type")
    if isinstance(name, str) and "." in name and not name.startswith("tensorflow_datasets."):
        raise InputError(f"the TFDS data set in {folder} would run code that is not TFDS's: {name}")


def _split(builder: Any, name: str) -> Split:
    tfds = _library()
    feature = builder.info.features["image"]
    records = builder.as_dataset(split=name, decoders={"image": tfds.decode.SkipDecoding()})

    def read(rows: np.ndarray) -> Iterable[np.ndarray]:
        wanted = set(rows.tolist())
        for row, record in enumerate(records.take(int(rows[-1]) + 1)):
            if row in wanted:
                yield feature.decode_example(record["image"]).numpy()[None]

    labels = None
    if "label" in builder.info.features:
        labels = np.array([record["label"] for record in records.as_numpy_iterator()])
    return Split(builder.info.splits[name].num_examples, read, labels)


def _installed() -> bool:
    return all(importlib.util.find_spec(name) for name in ("tensorflow", "tensorflow_datasets"))


def _library() -> Any:
    if not _installed():
        raise InputError("reading TensorFlow Datasets needs the packages in requirements.txt")
    import tensorflow_datasets

    return tensorflow_datasets

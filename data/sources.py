"""Finds what a source's name or path refers to, without reading any image."""

import difflib
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from data import tfds
from data.archives import read_npz, read_svhn
from data.catalogue import CATALOGUE, EMBEDDED, Entry
from data.errors import InputError
from data.folders import read_folder
from data.pairs import holds_pairs, read_pairs
from data.split import Splits


@dataclass(frozen=True)
class Source:
    kind: str
    read: Callable[..., Splits]
    crop: int | None = None
    inverted: bool = False
    """Stored as dark ink on white, where the papers have bright ink on black."""
    has_files: bool = False
    """One for each image, so that `read` takes `skip_unreadable`."""
    path: Path | None = None
    """Its `.npz` file or plain folder, either of which may hold pairs."""


def find_sources(
    names: Iterable[str], data_dir: Path, download: bool = False, paired: bool = False
) -> dict[str, Source]:
    """Every source by name, or one error that lists all that are missing."""
    found = {name: find_source(name, data_dir, download, paired) for name in names}
    missing = [advice(name, data_dir) for name, source in found.items() if source is None]
    if missing:
        raise InputError("\n  ".join(["missing data:", *missing]))
    return {name: source for name, source in found.items() if source is not None}


def find_source(name: str, data_dir: Path, download: bool, paired: bool) -> Source | None:
    return _find_pairs(name, data_dir) if paired else _find(name, data_dir, download)


def is_paired(name: str, data_dir: Path) -> bool:
    """Whether a source is one for translation. This may decode one image."""
    if name in CATALOGUE or name in EMBEDDED:
        return name in CATALOGUE and CATALOGUE[name].paired
    path = _place(name, data_dir)
    return path is not None and holds_pairs(path)


def _place(name: str, data_dir: Path) -> Path | None:
    source = _find(name, data_dir, download=False)
    return source.path if source else None


def _find_pairs(name: str, data_dir: Path) -> Source | None:
    entry = CATALOGUE.get(name, Entry(home="", paired=name not in EMBEDDED))
    if not entry.paired:
        raise InputError(f"{name} holds single images, and a translation needs pairs")
    if (path := _place(name, data_dir)) is None:
        return None
    kind = "folder" if path.is_dir() else "npz"
    return Source(kind, partial(read_pairs, path, entry.target_on_left), has_files=path.is_dir())


def _find(name: str, data_dir: Path, download: bool) -> Source | None:
    if name in EMBEDDED:
        path = Path(__file__).parent / "samples" / f"{name}.npz"
        return Source("embedded", partial(read_npz, path))
    path = Path(os.path.expanduser(name))
    if _is_path(name):
        return _at_path(path)
    entry = CATALOGUE.get(name, Entry(home="", tfds_name=name))
    if found := _in_data_dir(name, entry, data_dir, download):
        return found
    if name not in CATALOGUE and path.is_dir() and not tfds.prepared_versions(path):
        return _at_path(path)
    return _through_tfds(entry, data_dir, download)


def _is_path(name: str) -> bool:
    return os.sep in name or name.startswith(("~", ".")) or name.lower().endswith(".npz")


def _at_path(path: Path) -> Source | None:
    if tfds.is_prepared(path):
        return Source("tfds", partial(tfds.read_prepared, path))
    if path.is_dir():
        return Source("folder", partial(read_folder, path), has_files=True, path=path)
    return Source("npz", partial(read_npz, path), path=path) if path.exists() else None


def _in_data_dir(name: str, entry: Entry, data_dir: Path, download: bool) -> Source | None:
    archive, folder = data_dir / f"{name}.npz", data_dir / name
    if archive.is_file():
        return Source(
            "npz", partial(read_npz, archive, entry.test_images), entry.crop, path=archive
        )
    if entry.marker:
        # An archive is as often unpacked straight into data_dir as into a folder of its own.
        places = (folder / entry.marker, data_dir / entry.marker)
        found = next((place for place in places if place.exists()), None)
        if found is None:
            return None
        if name == "svhn":
            return Source("publisher", partial(read_svhn, found.parent))
        read = partial(read_folder, found, entry.test_images)
        return Source("publisher", read, entry.crop, has_files=True)
    if entry.unpacks_to:
        places = (folder / entry.unpacks_to, data_dir / entry.unpacks_to)
        folder = next((place for place in places if place.is_dir()), folder)
    # TFDS keeps its own files in a folder of the same name.
    if not folder.is_dir() or tfds.prepared_versions(folder):
        return None
    return None if download and tfds.is_unfinished(folder) else _at_path(folder)


def _through_tfds(entry: Entry, data_dir: Path, download: bool) -> Source | None:
    name = entry.tfds_name
    if name is None:
        return None
    prepared = tfds.find_prepared(name, data_dir)
    if prepared is None and (entry.tfds_manual or not (download and tfds.can_download(name))):
        return None

    def read() -> Splits:
        return tfds.read_prepared(prepared or tfds.download(name, data_dir), entry.test_images)

    return Source("tfds", read, entry.crop, entry.tfds_inverted)


def advice(name: str, data_dir: Path) -> str:
    if _is_path(name):
        return f"{name}: no such file or folder"
    archive, folder = data_dir / f"{name}.npz", data_dir / name
    if name not in CATALOGUE:
        known = [*CATALOGUE, *EMBEDDED]
        close = difflib.get_close_matches(name, known, n=1)
        hint = f"Did you mean {close[0]}?" if close else f"Known names: {', '.join(known)}."
        return f"{name}: unknown name, and neither {archive} nor {folder}{os.sep} exists. {hint}"
    entry = CATALOGUE[name]
    layout = folder / entry.marker if entry.marker else f"images in {folder / 'train'}{os.sep}"
    where = f"{name}: get it from {entry.home} and provide {layout} or {archive}"
    fetchable = entry.tfds_name and not entry.tfds_manual
    return where + (", or pass --download (needs TensorFlow)" if fetchable else "")

"""Fetches and unpacks publishers' files. A file or folder appears whole, or not at all."""

import os
import tarfile
import tempfile
import time
import zipfile
import zlib
from pathlib import Path
from urllib.parse import quote

from filelock import FileLock

from lifelong_vae.data.catalogue import Published
from lifelong_vae.data.errors import InputError
from lifelong_vae.data.progress import progress_bar

ARCHIVES = (".zip", ".tar", ".tar.gz")
PAUSES = (0, 2, 10)
"""Seconds before each round of a file's sources."""
TIMEOUT = 60
"""Seconds for which a server may say nothing."""


def download(file: Published, folder: Path) -> Path:
    """A file that is already there stays as it is."""
    path = folder / file.name
    with FileLock(folder / f".{file.name}.lock"):  # Processes side by side would each fetch it.
        failures: dict[str, str] = {}
        for pause in PAUSES:
            if path.exists():
                return path
            time.sleep(pause)
            for url in _sources(file, folder.name):
                if not path.exists() and (failure := _fetch(url, path, file.checksum)):
                    failures[url] = failure
        if path.exists():
            return path
    tried = "; ".join(f"{url} {why}" for url, why in failures.items())
    raise InputError(
        f"could not download {file.name}: {tried}. Repeat the command, or put the file in {folder}"
    )


def has_checksum(file: Published, path: Path) -> bool:
    import pooch

    algorithm, _, expected = (file.checksum or "").rpartition(":")
    return not expected or pooch.file_hash(str(path), algorithm or "sha256") == expected


def _sources(file: Published, name: str) -> list[str]:
    """A mirror is laid out like a data folder, and is the only source once it is set."""
    mirror = os.environ.get("LIFELONG_VAE_MIRROR", "").rstrip("/")
    return [f"{mirror}/{quote(name)}/{file.name}"] if mirror else list(file.urls)


def _fetch(url: str, path: Path, checksum: str | None) -> str | None:
    """Returns why it failed, if it did."""
    import pooch
    import requests

    pooch.get_logger().setLevel("WARNING")
    # Pooch draws the bar only if it is true, which takes a total.
    bar = progress_bar(desc=path.name, total=1, unit="B", unit_scale=True, delay=1, leave=False)
    downloader = pooch.HTTPDownloader(bar, chunk_size=2**20, timeout=TIMEOUT)

    def checked(url: str, unfinished: str, _: object) -> None:
        os.unlink(unfinished)  # Pooch made it for its owner alone. A new file follows the umask.
        downloader(url, unfinished, None)
        if not checksum and not (tarfile.is_tarfile(unfinished) or zipfile.is_zipfile(unfinished)):
            raise ValueError("it is no archive")

    try:
        with bar:
            pooch.retrieve(url, checksum, path.name, path.parent, downloader=checked)
    except requests.HTTPError as error:
        return f"answered {getattr(error.response, 'status_code', 'with an error')}"
    except requests.RequestException as error:
        return f"did not deliver it ({type(error).__name__})"
    except ValueError:
        return f"sent a file {'with a wrong checksum' if checksum else 'that is no archive'}"
    return None


def unpack(archive: Path, folder: Path, last: str = "") -> None:
    """Moves what the archive holds into the folder, and replaces nothing there.

    `last` is the entry by which the rest is taken to be there.
    """
    marker = folder / f".{archive.name}.unpacked"
    with FileLock(folder / f".{archive.name}.lock"):
        known = marker.read_text().splitlines() if marker.exists() else None
        if known and all((folder / name).exists() for name in known):
            return
        print(f"Unpacking {archive}", flush=True)
        with tempfile.TemporaryDirectory(dir=folder, prefix=".unpacking") as unfinished:
            _extract(archive, unfinished)
            names = sorted(os.listdir(unfinished), key=lambda name: name == last)
            for name in (name for name in names if not (folder / name).exists()):
                Path(unfinished, name).rename(folder / name)
        marker.write_text("\n".join(names))


def _extract(archive: Path, folder: str) -> None:
    try:
        if archive.suffix == ".zip":
            with zipfile.ZipFile(archive) as zipped:
                zipped.extractall(folder)
        else:
            with tarfile.open(archive) as tarred:
                tarred.extractall(folder, filter="data")
    except (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError) as error:
        cause = str(error).partition("\n")[0].rstrip(":")
        raise InputError(
            f"{archive} is not a whole archive ({cause}); replace or remove it"
        ) from error

"""Fetching the benchmarks' files from pinned addresses, once."""

import hashlib
import logging
import os
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pooch

from recbole_rmcen.errors import UserError

log = logging.getLogger(__name__)

_GIT = "git:"


@dataclass(frozen=True)
class Download:
    url: str
    checksum: str
    """A SHA-256, or `git:` and the id that git gives a file with this content."""
    members: tuple[str, ...] = ()
    """The files to take from it, if it is an archive."""

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]


def cache_folder(benchmark: str) -> Path:
    return Path(os.environ.get("RMCEN_CACHE") or pooch.os_cache("recbole-rmcen"), benchmark)


def fetch(benchmark: str, downloads: Sequence[Download], terms: str) -> Path:
    """The folder that then holds the files. One that is there with the right checksum is kept."""
    folder = cache_folder(benchmark).expanduser()
    folder.mkdir(parents=True, exist_ok=True)
    missing = [each for each in downloads if not _is_intact(folder / each.name, each)]
    if missing:
        log.warning("%s has terms of its own. %s", benchmark, terms)
    pooch.get_logger().setLevel(logging.WARNING)
    for done, download in enumerate(missing):
        log.info("Downloading %s to %s.", download.url, folder)
        try:
            _retrieve(download, folder)
        except (OSError, ValueError) as error:
            cause = error if isinstance(error, ValueError) else type(error).__name__
            raise UserError(
                f"Cannot download {download.url}: {cause}.\nPut these files in {folder} and run "
                "the command again, or name a folder of unpacked files with --source:\n"
                + "\n".join(f"  {each.name}, from {each.url}" for each in missing[done:])
            ) from error
    for download in downloads:
        for member in download.members:
            with zipfile.ZipFile(folder / download.name) as archive:
                (folder / Path(member).name).write_bytes(archive.read(member))
    return folder


def _retrieve(download: Download, folder: Path) -> None:
    """pooch moves a file into the folder only when its downloader has returned."""

    def checked(url: str, target: str, caller: Any) -> None:
        pooch.HTTPDownloader(chunk_size=1 << 20)(url, target, caller)
        if not _is_intact(Path(target), download):
            raise ValueError("its checksum is not the expected one")

    (folder / download.name).unlink(missing_ok=True)
    known = None if download.checksum.startswith(_GIT) else download.checksum
    pooch.retrieve(download.url, known, download.name, folder, downloader=checked)


def _is_intact(path: Path, download: Download) -> bool:
    if not path.is_file():
        return False
    if not download.checksum.startswith(_GIT):
        return pooch.file_hash(str(path)) == download.checksum
    blob = b"blob %d\0" % path.stat().st_size + path.read_bytes()
    return _GIT + hashlib.sha1(blob).hexdigest() == download.checksum

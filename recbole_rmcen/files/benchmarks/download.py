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
import requests

from recbole_rmcen.core.errors import UserError
from recbole_rmcen.files.writing import write_whole

log = logging.getLogger(__name__)

_GIT = "git:"
_RETRIES = 3
_TIMEOUT = 30
"""Seconds of silence from the server. A download that goes on may take any time."""


class _FinalError(Exception):
    """Another try would end the same way. pooch tries again only after errors of other kinds."""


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
        except (OSError, ValueError, _FinalError) as error:
            raise UserError(
                f"Cannot download {download.url}: {_cause(error)}.\nPut these files in {folder} "
                "and run the command again, or name a folder of unpacked files with --source:\n"
                + "\n".join(f"  {each.name}, from {each.url}" for each in missing[done:])
            ) from error
    for download in downloads:
        for member in download.members:
            with zipfile.ZipFile(folder / download.name) as archive:
                write_whole(folder / Path(member).name, archive.read(member))
    return folder


def _retrieve(download: Download, folder: Path) -> None:
    """pooch moves a file into the folder only when its downloader has returned."""
    name, causes = download.name, list[str]()

    def checked(url: str, target: str, caller: Any) -> None:
        if causes:
            log.warning("Downloading %s failed: %s. Trying again.", name, causes[-1])
        try:
            pooch.HTTPDownloader(chunk_size=1 << 20, timeout=_TIMEOUT)(url, target, caller)
        except requests.RequestException as error:
            status = None if error.response is None else error.response.status_code
            if status and status < 500 and status not in (408, 429):
                raise _FinalError from error
            causes.append(_cause(error))
            raise
        if not _is_intact(Path(target), download):
            raise _FinalError("its checksum is not the expected one")

    (folder / name).unlink(missing_ok=True)
    source = pooch.Pooch(folder, "", {name: None}, {name: download.url}, retry_if_failed=_RETRIES)
    source.fetch(name, downloader=checked)


def _cause(error: BaseException) -> str:
    """The innermost error says it plainly; requests and urllib3 each wrap it in their own."""
    if isinstance(error, requests.HTTPError) and error.response is not None:
        return f"HTTP {error.response.status_code} {error.response.reason}".strip()
    if isinstance(error, TimeoutError):
        return f"the server sent nothing for {_TIMEOUT} seconds"
    # Not `__context__`, which leads on to any error that our caller is handling.
    inner = error.__cause__ or next((arg for arg in error.args if isinstance(arg, Exception)), None)
    return _cause(inner) if inner else str(error) or type(error).__name__


def _is_intact(path: Path, download: Download) -> bool:
    if not path.is_file():
        return False
    if not download.checksum.startswith(_GIT):
        return pooch.file_hash(str(path)) == download.checksum
    blob = b"blob %d\0" % path.stat().st_size + path.read_bytes()
    return _GIT + hashlib.sha1(blob).hexdigest() == download.checksum

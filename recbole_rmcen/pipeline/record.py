"""What a run records about itself: its name, its log, its data, its memory and its versions."""

import hashlib
import json
import logging
import platform
import secrets
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from importlib.metadata import version
from logging.handlers import MemoryHandler
from pathlib import Path

import numpy as np

from recbole_rmcen import __version__
from recbole_rmcen.core.escaping import printable

_PACKAGES = ("recbole", "torch", "numpy", "scipy", "pandas")


class _LogFile(logging.FileHandler):
    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record))

    def handleError(self, record: logging.LogRecord) -> None:
        """A full disk gets one message, from the next file that the run cannot write."""
        if not isinstance(sys.exception(), OSError):
            super().handleError(record)


@contextmanager
def run_log() -> Iterator[Callable[[Path, bool], None]]:
    """Hold our log lines until the yielded function names their file, then write them there."""
    logger = logging.getLogger("recbole_rmcen")
    held, level = MemoryHandler(capacity=1), logger.level
    # Any handler switches off Python's default of showing warnings, so keep that default.
    fallback = [logging.lastResort] if logging.lastResort and not logger.hasHandlers() else []
    handlers = [held, *fallback]

    def write_to(path: Path, append: bool) -> None:
        file = _LogFile(path, mode="a" if append else "w", encoding="utf-8")
        file.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
        held.setTarget(file)
        held.flush()

    logger.setLevel(logging.INFO)
    for handler in handlers:
        logger.addHandler(handler)
    try:
        yield write_to
    finally:
        logger.setLevel(level)
        for handler in handlers:
            logger.removeHandler(handler)
        if held.target:
            with suppress(OSError):
                held.target.close()
        held.close()


def new_folder(*words: str) -> Path:
    # The random part keeps apart runs that start in the same second.
    when = f"{datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"
    return Path("runs", "-".join([*words, when]))


def digest(described: object, *tables: np.ndarray) -> str:
    """The SHA-256 of something that JSON can hold, and of some arrays."""
    shapes = [table.shape for table in tables]
    summary = hashlib.sha256(json.dumps([described, shapes], sort_keys=True).encode())
    for table in tables:
        summary.update(table.tobytes())
    return summary.hexdigest()


def versions() -> dict[str, str]:
    own = {"python": platform.python_version(), "recbole-rmcen": __version__}
    return own | {name: version(name) for name in _PACKAGES}


def peak_rss_mb() -> float:
    if sys.platform == "linux":  # getrusage would count the parent process's peak too.
        status = Path("/proc/self/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) / 2**10
    if sys.platform == "win32":
        import psutil

        return psutil.Process().memory_info().peak_wset / 2**20
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20

"""A file of ids that is yet to be read. It needs none of the readers, which are slow to import."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class ListFile:
    path: Path
    encoding: str = "utf-8"

"""Writing vectors and ids for a vector index."""

import tempfile
from pathlib import Path

import numpy as np

from recbole_rmcen.core.errors import UserError
from recbole_rmcen.core.escaping import json_text


def write_vectors(folder: Path, vectors: dict[str, np.ndarray], ids: dict[str, list[str]]) -> None:
    """All of the files or none, and never over a file that is there."""
    for name in [*(f"{side}.npy" for side in vectors), "ids.json"]:
        if (folder / name).exists():
            raise UserError(f"{folder / name} exists. Remove it, or choose another --out.")
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=folder) as scratch:
        for side, table in vectors.items():
            np.save(Path(scratch, f"{side}.npy"), np.ascontiguousarray(table, np.float32))
        Path(scratch, "ids.json").write_text(json_text(ids), encoding="utf-8")
        for written in list(Path(scratch).iterdir()):
            written.rename(folder / written.name)

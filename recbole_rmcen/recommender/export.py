"""Writing vectors and ids for a vector index."""

from pathlib import Path

import numpy as np

from recbole_rmcen.core.escaping import json_text
from recbole_rmcen.files.writing import staged


def write_vectors(folder: Path, vectors: dict[str, np.ndarray], ids: dict[str, list[str]]) -> None:
    """All of the files or none, and never over a file that is there."""
    with staged(folder) as scratch:
        for side, table in vectors.items():
            np.save(scratch / f"{side}.npy", np.ascontiguousarray(table, np.float32))
        (scratch / "ids.json").write_text(json_text(ids), encoding="utf-8")

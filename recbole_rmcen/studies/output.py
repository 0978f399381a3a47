"""A study's folder, and the files that go into it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import NoneType
from typing import Any

import pandas as pd

from recbole_rmcen.core.errors import UserError
from recbole_rmcen.files import run_folder
from recbole_rmcen.files.spreadsheets import csv_text

REPORTS = (
    *("results.csv", "significance.csv", "table.md", "table.tex", "report.html"),
    *("recall_at_k.png", "recall_at_k.pdf", "accuracy_vs_time.png", "accuracy_vs_time.pdf"),
)
OF_VARIANTS = ("effects.png", "effects.pdf")
_OUTPUTS = ("runs", "logs", "best.yaml", "trials.db", "trials.csv", *REPORTS, *OF_VARIANTS)
_MARKER = ".rmcen-study"


@contextmanager
def study_folder(folder: Path) -> Iterator[None]:
    """Keep other commands out of the folder, and refuse one in which files would be lost."""
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder} is a file, not a folder. Choose another --out.")
    taken = [folder / name for name in _OUTPUTS if (folder / name).exists()]
    if taken and not (folder / _MARKER).exists():
        raise UserError(f"{taken[0]} is not from an earlier study. Choose another --out.")
    with run_folder.locked(folder):
        (folder / _MARKER).touch()
        yield


def table_of(rows: list[dict[str, Any]]) -> pd.DataFrame:
    """Whole numbers stay whole in a column that some rows lack."""
    table = pd.DataFrame(rows)
    whole = [key for key in table if {type(row.get(key)) for row in rows} - {NoneType} == {int}]
    return table.astype(dict.fromkeys(whole, "Int64"))


def write_csv(table: pd.DataFrame, path: Path) -> None:
    run_folder.write_whole(path, csv_text(table).encode())

"""One function for each command that uses a saved run."""

from pathlib import Path
from typing import Any

import pandas as pd

from recbole_rmcen.files.tables.reading import Source
from recbole_rmcen.recommender.saved_run import SavedRun


def load(
    run: str | Path, model: Any = None, new_items: Source | None = None, encoding: str = "utf-8"
) -> SavedRun:
    """Open a run folder. No code from its files is executed.

    `model` is needed only for a class of your own: the class, or its name. `new_items` goes to
    `add_items`.
    """
    saved = SavedRun(run, model)
    if new_items is not None:
        saved.add_items(new_items, encoding)
    return saved


def predict(
    run: str | Path,
    pairs: str | Path | pd.DataFrame,
    encoding: str = "utf-8",
    model: Any = None,
    new_items: Source | None = None,
) -> pd.DataFrame:
    """Score the pairs in a data frame or a file with a saved run."""
    saved = load(run, model, new_items, encoding)
    return saved.predict(pairs, encoding)


def recommend(run: str | Path, *arguments: Any, **options: Any) -> pd.DataFrame:
    """`load(run).recommend(...)`."""
    return load(run).recommend(*arguments, **options)


def explain(run: str | Path, *arguments: Any, **options: Any) -> pd.DataFrame:
    """`load(run).explain(...)`."""
    return load(run).explain(*arguments, **options)


def export(run: str | Path, out: str | Path) -> None:
    """`load(run).export(out)`."""
    load(run).export(out)

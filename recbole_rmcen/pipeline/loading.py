"""Opening a saved model, and one function for each command that uses one."""

from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

import pandas as pd

from recbole_rmcen.files import run_folder
from recbole_rmcen.plugin.registry.catalogue import SCORERS
from recbole_rmcen.recommender import saving
from recbole_rmcen.recommender.recommender import Recommender
from recbole_rmcen.recommender.scorer import Scorer, Settings, TrainingData
from recbole_rmcen.recommender.vectors import VectorScorer

if TYPE_CHECKING:
    from recbole_rmcen.files.tables.reading import Source


def load(
    run: str | Path, model: Any = None, new_items: "Source | None" = None, encoding: str = "utf-8"
) -> Recommender:
    """Open a saved model or a run folder. No code from its files is executed.

    Args:
        run: The folder, which is not read again afterwards.
        model: Only for a run of a class of your own: the class, or its name.
        new_items: Triples for `add_items`.
        encoding: Of `new_items`, if that is a file and not UTF-8.

    Returns:
        The fitted model.

    Example:
        top = recbole_rmcen.load("model").recommend(items=["dune"], k=5)
    """
    folder = run_folder.RunFolder(run)
    loaded = Recommender(saving.restore(folder, partial(_scorer, folder, model)))
    if new_items is not None:
        loaded.add_items(new_items, encoding)
    return loaded


def _scorer(
    folder: run_folder.RunFolder, own_class: Any, data: TrainingData, settings: Settings
) -> Scorer:
    if settings["model"] in SCORERS:
        return resolve_name(SCORERS[settings["model"]]).restore(data, settings, folder.of_model())
    if own_class is None and folder.has(folder.stage + run_folder.VECTORS):
        return VectorScorer(data, settings, folder.of_model(run_folder.VECTORS))
    from recbole_rmcen.pipeline.rebuilding import rebuild
    from recbole_rmcen.plugin.scoring.served import RecBoleScorer

    return RecBoleScorer(data, settings, rebuild(folder, own_class, folder.stage))


def predict(
    run: str | Path,
    pairs: str | Path | pd.DataFrame,
    encoding: str = "utf-8",
    model: Any = None,
    new_items: "Source | None" = None,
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

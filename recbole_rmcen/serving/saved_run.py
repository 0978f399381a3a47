"""Scores from a run folder: from its vectors where it has them, else from its rebuilt model."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from recbole_rmcen import artifacts
from recbole_rmcen.data.atomic import PAIRS
from recbole_rmcen.data.tables.pairs import read_pairs
from recbole_rmcen.errors import UserError

log = logging.getLogger(__name__)

_PAIRS_AT_ONCE = 4096
_IDS_SHOWN = 5
_SIDES = ("users", "items")


class SavedRun:
    def __init__(self, path: str | Path, model: Any = None) -> None:
        folder = artifacts.RunFolder(path)
        self.result = folder.result()
        self._calibration = folder.calibration()
        ids = folder.ids()
        self._score: Callable[[np.ndarray, np.ndarray], np.ndarray]
        if folder.has(artifacts.VECTORS):
            self._score = _Vectors(folder, ids).products
        else:
            from recbole_rmcen.pipeline.rebuilding import rebuild

            self._score = rebuild(folder, model).predict
        # Row 0 is RecBole's padding.
        self._user_ids, self._item_ids = (pd.Index(ids[side][1:], dtype=object) for side in _SIDES)

    def predict(self, pairs: pd.DataFrame) -> pd.DataFrame:
        """`user_id`, `item_id`, `score` and `probability` for each row of `pairs`, in its order."""
        if missing := [name for name in PAIRS if name not in pairs]:
            raise UserError(f"The pairs have no column {missing[0]}, only {list(pairs.columns)}.")
        users = _positions(pairs["user_id"], self._user_ids) + 1
        items = _positions(pairs["item_id"], self._item_ids) + 1
        scores = self._score(users, items).astype(np.float64)
        probabilities = expit(self._calibration.slope * scores + self._calibration.intercept)
        return pairs[PAIRS].assign(score=scores, probability=probabilities)


class _Vectors:
    def __init__(self, folder: artifacts.RunFolder, ids: dict[str, list[str]]) -> None:
        vectors = folder.arrays(artifacts.VECTORS)
        if any(len(ids.get(side, ())) != len(vectors.get(side, [None])) for side in _SIDES):
            raise UserError(
                f"In {folder.path}, {artifacts.IDS} and {artifacts.VECTORS} do not belong together."
            )
        self.users, self.items = (vectors[side] for side in _SIDES)

    def products(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        scores = np.empty(len(users))
        for start in range(0, len(users), _PAIRS_AT_ONCE):
            part = slice(start, start + _PAIRS_AT_ONCE)
            vectors = self.users[users[part]], self.items[items[part]]
            scores[part] = np.einsum("ij,ij->i", *vectors, dtype=np.float64)
        if cold := np.count_nonzero(~self.users[np.unique(users)].any(axis=1)):
            log.warning("Users with no training positive score 0 for every item: %d here.", cold)
        return scores


def load(run: str | Path, model: Any = None) -> SavedRun:
    """Open a run folder. No code from its files is executed.

    `model` is needed only for a class of your own: the class, or its name.
    """
    return SavedRun(run, model)


def predict(
    run: str | Path, pairs: str | Path | pd.DataFrame, encoding: str = "utf-8", model: Any = None
) -> pd.DataFrame:
    """Score the pairs in a data frame or a file with a saved run."""
    saved = load(run, model)
    if isinstance(pairs, pd.DataFrame):
        return saved.predict(pairs)
    return saved.predict(read_pairs(Path(pairs), encoding)).reset_index(drop=True)


def _positions(column: pd.Series, known: pd.Index) -> np.ndarray:
    given = column.astype(str).astype(object)
    positions = known.get_indexer(given)
    if len(unknown := given[positions < 0].drop_duplicates()):
        place = column.index.name or "row"
        shown = ", ".join(f"{id_!r} ({place} {at})" for at, id_ in unknown.head(_IDS_SHOWN).items())
        more = f" and {len(unknown) - _IDS_SHOWN:,} more" if len(unknown) > _IDS_SHOWN else ""
        raise UserError(f"This run does not know the {column.name} {shown}{more}.")
    return positions

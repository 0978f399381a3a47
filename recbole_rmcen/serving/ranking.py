"""The top items of some users, as a table."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from recbole_rmcen.serving.ids import Ids


@dataclass(frozen=True)
class Ranker:
    items: Ids
    k: int
    is_barred: np.ndarray
    """For each item, whether nobody gets it."""

    def table(
        self, user_ids: np.ndarray, scores: np.ndarray, seen: Iterable[np.ndarray]
    ) -> pd.DataFrame:
        """`scores` is users by items, and is changed. Of equal scores, the earlier item wins."""
        scores[:, self.is_barred] = -np.inf
        tops = [self._top(own, hidden) for own, hidden in zip(scores, seen, strict=True)]
        sizes = np.array([len(top) for top in tops], dtype=np.int64)
        rows, items = np.arange(len(tops)).repeat(sizes), np.concatenate([sizes[:0], *tops])
        columns = {
            "user_id": user_ids[rows],
            "item_id": (item_ids := self.items.texts[items]),
            "rank": np.arange(len(rows)) - (sizes.cumsum() - sizes)[rows] + 1,
            "score": scores[rows, items].astype(np.float64),
        }
        if self.items.names:
            columns["name"] = np.array([*map(self.items.names.get, item_ids)], dtype=object)
        return pd.DataFrame(columns, copy=False)

    def _top(self, scores: np.ndarray, hidden: np.ndarray) -> np.ndarray:
        scores[hidden] = -np.inf
        place = max(len(scores) - self.k, 0)
        lowest = max(np.partition(scores, place)[place], np.finfo(scores.dtype).min)
        candidates = np.flatnonzero(scores >= lowest)
        return candidates[np.argsort(-scores[candidates], kind="stable")[: self.k]]

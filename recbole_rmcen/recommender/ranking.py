"""The top items of some users, as a table."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from recbole_rmcen.core.errors import counted
from recbole_rmcen.recommender.ids import Ids
from recbole_rmcen.recommender.item_lists import ItemLists

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Ranker:
    items: Ids
    k: int
    allowed: ItemLists | None
    banned: ItemLists

    def warn_of_empty_lists(self, user_ids: np.ndarray) -> None:
        def is_empty(user: str | None) -> bool:
            banned = np.append(self.banned.of(user), 0)
            if self.allowed:
                return bool(np.isin(self.allowed.of(user), banned).all())
            return len(banned) >= len(self.items) and len(np.unique(banned)) == len(self.items)

        own = self.banned.by_user.keys() | (self.allowed.by_user if self.allowed else ())
        for_the_rest = is_empty(None)
        if empty := [
            user for user in user_ids if (is_empty(user) if user in own else for_the_rest)
        ]:
            whom = f" to {counted(len(empty), 'user')}, such as {empty[0]!r}" * bool(own)
            log.warning(f"The lists of allowed and banned items leave nothing to recommend{whom}.")

    def hide(self, scores: np.ndarray, user_ids: np.ndarray, seen: Sequence[np.ndarray]) -> None:
        """Set to -inf what each of these users may not get. `scores` is users by items."""
        for own, user, had in zip(scores, user_ids, seen, strict=True):
            if self.allowed is not None:
                kept = own[items := self.allowed.of(user)]
                own[:] = -np.inf
                own[items] = kept
            own[0] = own[had] = own[self.banned.of(user)] = -np.inf

    def table(self, scores: np.ndarray, user_ids: np.ndarray) -> pd.DataFrame:
        """Of equal scores, the earlier item wins."""
        tops = list(map(self._top, scores))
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

    def _top(self, scores: np.ndarray) -> np.ndarray:
        place = max(len(scores) - self.k, 0)
        lowest = max(np.partition(scores, place)[place], np.finfo(scores.dtype).min)
        candidates = np.flatnonzero(scores >= lowest)
        return candidates[np.argsort(-scores[candidates], kind="stable")[: self.k]]

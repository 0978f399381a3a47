"""The top items of some people, as a table."""

import logging
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from recbole_rmcen.core import kernels
from recbole_rmcen.core.errors import counted
from recbole_rmcen.core.frames import frame
from recbole_rmcen.core.ragged import Ragged
from recbole_rmcen.core.top import Scored
from recbole_rmcen.recommender.fitted import Fitted
from recbole_rmcen.recommender.item_lists import ItemLists
from recbole_rmcen.recommender.scorer import Histories

log = logging.getLogger(__name__)

_ROWS_AT_ONCE, _LISTED_AT_ONCE = 1 << 16, 1 << 22
_HEADINGS = {n: pd.Index(["user_id", "item_id", "rank", "score", "name"][:n]) for n in (4, 5)}
_SMALL_HISTORY, _SMALL_LIST = 100, 100


@dataclass(frozen=True)
class Request:
    """What is asked for everyone in one call."""

    model: Fitted
    k: int
    allowed: ItemLists | None
    banned: ItemLists | None

    def warn_of_empty_lists(self, user_ids: np.ndarray) -> None:
        if self.allowed is None and self.banned is None:
            return
        lists, n_items = self.banned or ItemLists(), len(self.model.items)

        def is_empty(user: str | None) -> bool:
            banned = np.append(lists.of(user), 0)
            if self.allowed:
                return bool(np.isin(self.allowed.of(user), banned).all())
            return len(banned) >= n_items and len(np.unique(banned)) == n_items

        own = lists.by_user.keys() | (self.allowed.by_user if self.allowed else ())
        for_the_rest = is_empty(None)
        if empty := [
            user for user in user_ids if (is_empty(user) if user in own else for_the_rest)
        ]:
            whom = f" to {counted(len(empty), 'user')}, such as {empty[0]!r}" * bool(own)
            log.warning(f"The lists of allowed and banned items leave nothing to recommend{whom}.")

    def blocks(self, n_people: int) -> list[slice]:
        """There is always one, so that a table with no rows still has its columns."""
        if n_people <= 1:
            return [slice(None)]
        n_listed = sum(len(each.shared) for each in (self.allowed, self.banned) if each)
        step = min(
            self.model.scorer.people_at_once,
            _ROWS_AT_ONCE // self.k + 1,
            _LISTED_AT_ONCE // (n_listed + 1) + 1,
        )
        return [slice(start, start + step) for start in range(0, n_people, step)]

    def best(
        self, people: Histories, is_cold: list[bool], user_ids: np.ndarray, seen: Ragged
    ) -> Scored:
        """Those who are cold get the most popular items, unless the scorer has a list for them.

        Of equal scores, the earlier item wins.
        """
        hidden, allowed = seen, None
        if self.banned:
            hidden = Ragged.of(
                [np.r_[seen.row(n), self.banned.of(u)] for n, u in enumerate(user_ids)]
            )
        if self.allowed:
            allowed = Ragged.of([self.allowed.of(user) for user in user_ids]).without(hidden)
        with kernels.request(self._is_small(people, allowed)):
            if is_cold and (self.model.scorer.reads_events or not any(is_cold)):
                return self._scored(people, hidden, allowed).top(self.k)
            found = []
            for places, score in (
                (np.flatnonzero(is_cold), self._by_popularity),
                (np.flatnonzero(np.logical_not(is_cold)), self._scored),
            ):
                if len(places):
                    own = hidden.rows(places), allowed and allowed.rows(places)
                    found.append((places, score(people.rows(places), *own).top(self.k)))
        return Scored.merged(found, len(is_cold))

    def table(self, best: Scored, user_ids: Any) -> pd.DataFrame:
        """`user_ids` is an array of any kind."""
        lists, items = best.lists, self.model.items
        rows = lists.owners
        columns = [
            user_ids.take(rows),
            items.values.take(lists.values),
            np.arange(1, len(rows) + 1) - lists.starts.take(rows),
            best.scores.astype(np.float64),
        ]
        if items.names:
            columns.append(items.display_names.take(lists.values))
        return frame(_HEADINGS[len(columns)], columns)

    def _scored(self, people: Histories, hidden: Ragged, allowed: Ragged | None) -> Scored:
        if allowed is None:
            return self.model.scorer.shortlist(people, hidden, self.k)
        return Scored(*allowed, self.model.scorer.listed_scores(people, allowed))

    def _by_popularity(self, people: Histories, hidden: Ragged, allowed: Ragged | None) -> Scored:
        counts = self.model.popularity
        counts = np.pad(counts, (0, len(self.model.items) - len(counts))).astype(np.float32)
        if allowed is None:
            n_needed = self.k + hidden.sizes.max()
            popular = Scored.of_table(counts[None].copy(), Ragged.of([[]])).top(n_needed).lists
            allowed = Ragged.repeated(popular.values, len(people.users)).without(hidden)
        return Scored(*allowed, counts[allowed.values])

    def _is_small(self, people: Histories, allowed: Ragged | None) -> bool:
        return (
            len(people.users) == 1
            and not self.model.scorer.reads_events  # Its loops are too long for plain Python.
            and len(people.items.values) <= _SMALL_HISTORY
            and (self.k if allowed is None else len(allowed.values)) <= _SMALL_LIST
            and (allowed is not None or self.model.scorer.is_quick)
        )

"""The one ranker: the best entries of each of several lists."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from recbole_rmcen.core.ragged import Ragged, are_among

_NO_ITEMS: np.ndarray = np.zeros(0, np.int32)
_LOWEST = np.finfo(np.float32).min


class Scored(NamedTuple):
    """For each of some users, items with their scores. An item with -inf counts as absent."""

    starts: np.ndarray
    items: np.ndarray | None
    """None where each user has every item, in order."""
    scores: np.ndarray

    @classmethod
    def of_table(cls, table: np.ndarray, hidden: Ragged) -> "Scored":
        """`table` is users by items. The `hidden` ones and the padding are struck out in it."""
        table[:, 0] = table[hidden.owners, hidden.values] = -np.inf
        return cls(np.arange(len(table) + 1) * table.shape[1], None, table.ravel())

    @classmethod
    def merged(cls, parts: Sequence[tuple[np.ndarray, "Scored"]], n_users: int) -> "Scored":
        """Each part is of the users at some places. A user's entries keep their order."""
        nothing = np.zeros(0, np.int32)
        owners = np.concatenate([nothing, *(places[each.lists.owners] for places, each in parts)])
        items = np.concatenate([nothing, *(each.lists.values for _, each in parts)])
        scores = np.concatenate([np.zeros(0), *(each.scores for _, each in parts)])
        order, sizes = np.argsort(owners, kind="stable"), np.bincount(owners, minlength=n_users)
        return cls(*Ragged.of_sizes(sizes, items[order]), scores[order])

    @property
    def lists(self) -> Ragged:
        assert self.items is not None
        return Ragged(self.starts, self.items)

    def top(self, k: int, last: Ragged | None = None) -> "Scored":
        """Each user's best k, in order. Of equal scores, the earlier item wins, but those in
        `last` lose to all others.
        """
        starts, best_items, best_scores = [0], [_NO_ITEMS], [self.scores[:0]]
        for user, (start, stop) in enumerate(pairwise(self.starts.tolist())):
            scores, lowest = self.scores[start:stop], _LOWEST
            if k < stop - start:
                sorting = scores.copy()
                sorting.partition(-k)
                lowest = max(sorting[-k], lowest)
            (places,) = (scores >= lowest).nonzero()
            items = places if self.items is None else self.items[start:stop][places]
            keys = [items, -(scores := scores[places])]
            if last is not None:
                keys.insert(1, are_among(items, last.row(user)))
            best = np.lexsort(keys)[:k]
            starts.append(starts[-1] + len(best))
            best_items.append(items[best])
            best_scores.append(scores[best])
        items = np.concatenate(best_items, dtype=np.int32)
        return Scored(np.array(starts, np.int64), items, np.concatenate(best_scores))

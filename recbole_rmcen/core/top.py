"""The one ranker: the best entries of each of several lists."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from recbole_rmcen.core.kernels import kernel
from recbole_rmcen.core.ragged import Ragged

_NO_KEYS = np.zeros(0, np.int32)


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
        keys = _NO_KEYS if self.items is None else self.items
        if last is not None and self.items is None:
            keys = np.zeros(len(self.scores), np.int32)
            keys[self.starts[last.owners] + last.values] = 1
        elif last is not None:
            keys = keys + (self.lists.is_in(last) << 30).astype(np.int32)
        starts, places = best_places(self.starts, self.scores, keys, min(k, len(self.scores)))
        if self.items is None:
            items = places - self.starts[:-1].repeat(np.diff(starts))
            return Scored(starts, items.astype(np.int32), self.scores[places])
        return Scored(starts, self.items[places], self.scores[places])


@kernel
def best_places(
    starts: np.ndarray, scores: np.ndarray, keys: np.ndarray, k: int
) -> tuple[np.ndarray, np.ndarray]:
    """The places of each list's k highest scores, best first, and where each list's then start.

    Of equal scores, the lower key wins, if there are keys, and then the earlier place.
    """

    def loses(one: int, other: int) -> bool:
        if scores[one] != scores[other]:
            return scores[one] < scores[other]
        if len(keys) and keys[one] != keys[other]:
            return keys[one] > keys[other]
        return one > other

    def sink(heap: np.ndarray, size: int, at: int, place: int) -> None:
        """The worst of a heap is its first."""
        while 2 * at + 1 < size:
            child = 2 * at + 1
            if child + 1 < size and loses(heap[child + 1], heap[child]):
                child += 1
            if not loses(heap[child], place):
                break
            heap[at], at = heap[child], child
        heap[at] = place

    ends = np.zeros(len(starts), np.int64)
    places = np.empty(min(len(scores), k * (len(starts) - 1)), np.int64)
    for row in range(len(starts) - 1):
        heap, size, first, stop = places[ends[row] :], 0, starts[row], starts[row + 1]
        while first < stop and size < k:
            if scores[first] > -np.inf:
                heap[size], size = first, size + 1
            first += 1
        for at in range(size // 2 - 1, -1, -1):
            sink(heap, size, at, heap[at])
        if size:
            worst = scores[heap[0]]
            for place in range(first, stop):
                if scores[place] >= worst and loses(heap[0], place):
                    sink(heap, size, 0, place)
                    worst = scores[heap[0]]
        for end in range(size - 1, 0, -1):
            moved, heap[end] = heap[end], heap[0]
            sink(heap, end, 0, moved)
        ends[row + 1] = ends[row] + size
    return ends, places[: ends[-1]]

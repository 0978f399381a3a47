"""The first stage: the items that get the most from a history's rows and from popularity."""

import numpy as np

from recbole_rmcen.core.kernels import kernel
from recbole_rmcen.core.ragged import Ragged
from recbole_rmcen.core.top import Scored
from recbole_rmcen.plus.channels import Table
from recbole_rmcen.plus.scratch import zeros

_ROWS_OF_POPULARITY = 5
"""Popularity weighs as much as so many items of a history, so it decides most for a short one."""
_CANDIDATES_FOR_A_PLACE = 3


def for_a_list(n: int, k: int, n_items: int) -> int:
    """How many candidates a list of k has, if a short one has n.

    It grows in steps, so that a few rankings give the metrics of lists of all lengths.
    """
    while n < min(_CANDIDATES_FOR_A_PLACE * k, n_items):
        n *= _CANDIDATES_FOR_A_PLACE
    return min(n, n_items)


class Retriever:
    def __init__(self, table: Table, prior: np.ndarray) -> None:
        """`prior` is what each item gets without any link, and is above 0."""
        self.table, self.prior = table, prior
        self._by_popularity = np.argsort(-prior[1:], kind="stable").astype(np.int32) + 1

    @classmethod
    def by_popularity(cls, table: Table, popularity: np.ndarray) -> "Retriever":
        prior = (popularity + 1) / (popularity + 1).sum()
        return cls(table, (_ROWS_OF_POPULARITY * prior).astype(np.float32))

    def candidates(
        self, histories: Ragged, hidden: Ragged, n: int, weights: np.ndarray | None = None
    ) -> Ragged:
        """For each history, the n best items that are not hidden, or all of them, in order."""
        n = min(n, len(self.prior))
        if weights is None:
            weights = np.ones(len(histories.values), np.float32)
        with zeros(len(self.prior)) as totals:
            popular = (self._by_popularity, self.prior, n)
            pool = _pool(*self.table, *popular, totals, *histories, weights, *hidden)
        return Scored(*pool).top(n).lists


@kernel
def _pool(
    rows: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    by_popularity: np.ndarray,
    prior: np.ndarray,
    n_popular: int,
    totals: np.ndarray,
    own_starts: np.ndarray,
    own: np.ndarray,
    weights: np.ndarray,
    hidden_starts: np.ndarray,
    hidden: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The most popular items and those that a history reaches, with their scores. In `totals`,
    an item has 0 until it is in the pool, and -inf if it is hidden.
    """
    n_people, room = len(own_starts) - 1, 0
    for person in range(n_people):
        size = n_popular
        for item in own[own_starts[person] : own_starts[person + 1]]:
            size += rows[item + 1] - rows[item]
        room += min(size, len(totals)) + 1
    starts, size = np.zeros(n_people + 1, np.int64), 0
    items, scores = np.empty(room, np.int32), np.empty(room, np.float32)
    for person in range(n_people):
        unwanted = hidden[hidden_starts[person] : hidden_starts[person + 1]]
        for item in unwanted:
            totals[item] = -np.inf
        for item in by_popularity:
            if size - starts[person] == n_popular:
                break
            if totals[item] == 0:
                totals[item], items[size], size = prior[item], item, size + 1
        for place in range(own_starts[person], own_starts[person + 1]):
            source, weight = own[place], weights[place]
            for entry in range(np.uint64(rows[source]), np.uint64(rows[source + 1])):
                item = np.uint32(columns[entry])
                is_new = totals[item] == 0
                items[size] = item
                size += int(is_new)
                totals[item] += weight * values[entry] + np.float32(is_new) * prior[item]
        for at in range(starts[person], size):
            scores[at], totals[items[at]] = totals[items[at]], 0
        for item in unwanted:
            totals[item] = 0
        starts[person + 1] = size
    return starts, items[:size], scores[:size]

"""Each user's top items, with the right answer last among equal scores."""

from typing import NamedTuple

import numpy as np

from recbole_rmcen.core.ragged import Ragged
from recbole_rmcen.core.top import Scored


class Ranking(NamedTuple):
    """Of every user who has an answer."""

    users: np.ndarray
    answers: Ragged
    """Of all users."""
    items: np.ndarray
    """Users by k. Item 0, the padding, fills the places that no item is left for."""

    @classmethod
    def empty(cls, answers: Ragged, k: int) -> "Ranking":
        users = np.flatnonzero(answers.sizes)
        return cls(users, answers, np.zeros((len(users), k), np.int64))

    @classmethod
    def joined(cls, first: "Ranking", second: "Ranking") -> "Ranking":
        """Of two that share no user."""
        both = cls.empty(first.answers.union(second.answers), first.items.shape[1])
        for each in (first, second):
            both.items[np.searchsorted(both.users, each.users)] = each.items
        return both

    def add(self, users: np.ndarray, scored: Scored) -> None:
        best = scored.top(self.items.shape[1], last=self.answers.rows(users)).lists
        owners = best.owners
        places = np.arange(len(owners)) - best.starts[owners]
        self.items[np.searchsorted(self.users, users)[owners], places] = best.values

    def hits(self) -> np.ndarray:
        n_users, k = self.items.shape
        listed = Ragged.of_sizes(np.full(n_users, k), self.items.ravel())
        return listed.is_in(self.answers.rows(self.users)).reshape(n_users, k)

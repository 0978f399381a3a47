"""Exact channels, which cost a walk over the whole graph for each user. Format 1 has them."""

from collections.abc import Collection, Iterator

import numpy as np
import scipy.sparse as sp

from recbole_rmcen.core.ragged import Ragged
from recbole_rmcen.core.rows import row_means
from recbole_rmcen.plus.channels import FRIEND, MIXED, SHARED, USERS, Channel, Starts
from recbole_rmcen.plus.kg_paths import ANY, KGPaths
from recbole_rmcen.plus.tables import cosines

_FLOATS_IN_A_TABLE = 1 << 21
Found = Iterator[tuple[Channel, np.ndarray]]


class _Walks:
    """Masses are items or users by people."""

    def __init__(self, history: sp.csr_array) -> None:
        self._n_users, self._n_items = history.shape
        self._to_users = row_means(history.T).T.astype(np.float32)
        self._to_items = row_means(history).T.astype(np.float32)
        shares, friends = (np.zeros((size, 0), np.float32) for size in history.shape[::-1])
        self.listed = [each for each, _ in self._walk(shares, friends, np.zeros(0, int), False)]

    def masses(self, starts: Starts, items: Ragged) -> np.ndarray:
        shares = starts.items.matrix(self._n_items, starts.weights[0])
        friends = starts.friends.matrix(self._n_users, starts.friend_weights)
        found, owners = np.empty((len(self.listed), len(items.values)), np.float32), items.owners
        step = _FLOATS_IN_A_TABLE // max(self._n_users, self._n_items) + 1
        step = max(step, items.n_owners * starts.are_terms)
        for first in range(0, items.n_owners, step):
            some = slice(first, min(first + step, items.n_owners))
            pairs = slice(items.starts[first], items.starts[some.stop])
            own, of_friends = (each[some].T.toarray(order="C") for each in (shares, friends))
            walked = self._walk(own, of_friends, starts.users[some], starts.are_terms)
            for at, (_, table) in enumerate(walked):
                found[at, pairs] = table[items.values[pairs], owners[pairs] - first]
        return found

    def _walk(
        self, shares: np.ndarray, friends: np.ndarray, users: np.ndarray, are_terms: bool
    ) -> Found:
        raise NotImplementedError

    def _cooccur(self, masses: np.ndarray, users: np.ndarray) -> np.ndarray:
        return self._to_items @ _others(self._to_users @ masses, users)


class HistoryWalks(_Walks):
    def __init__(self, history: sp.csr_array, paths: KGPaths, groups: Collection[str]) -> None:
        self._paths, self._groups = paths, groups
        self._cosines = cosines(history).astype(np.float32)
        self._roots = np.sqrt(history.sum(0) + 1).astype(np.float32)[:, None]
        super().__init__(history)

    def _walk(
        self, shares: np.ndarray, friends: np.ndarray, users: np.ndarray, are_terms: bool
    ) -> Found:
        def whole(table: np.ndarray) -> np.ndarray:
            return table.sum(1, keepdims=True) if are_terms else table

        def votes(masses: np.ndarray, power: int) -> np.ndarray:
            """For a term, all but one factor is of the whole history, so a vote stays a sum."""
            likeness = _others(self._cosines @ masses, users)
            likeness /= whole(likeness).max(0).clip(1e-30)
            given = self._cosines.T @ (likeness * whole(likeness) ** (power - 1))
            return given / whole(given).sum(0, dtype=float).clip(1e-30)

        groups, step, rare = self._groups, self._paths.steps[ANY], shares / self._roots
        first_steps = []
        if "cooccurrence" in groups:
            first_steps.append(once := self._cooccur(shares, users))
            yield Channel("C", USERS), once
            yield Channel("CC", USERS), (twice := self._cooccur(once, users))
            yield Channel("CCC", USERS), self._cooccur(twice, users)
        if "knowledge" in groups:
            first_steps.append(related := step(shares))
            yield Channel(ANY, SHARED, onward=ANY), related
            yield Channel(f"{ANY} rare", SHARED, onward=ANY), step(rare / self._roots)
            for name, own in self._paths.by_relation.items():
                yield Channel(name, SHARED, onward=name), own(shares)
            if "cooccurrence" in groups:
                yield Channel("CK", MIXED), step(once)
                yield Channel("KC", MIXED), (near := self._cooccur(related, users))
                yield Channel("KCK", MIXED), step(near)
        if "neighbours" in groups:
            yield Channel("votes", USERS), votes(shares, 4)
            yield Channel("votes rare", USERS), votes(rare, 2)
            if first_steps:
                yield (
                    Channel("votes of steps", USERS),
                    votes(sum(first_steps[1:], first_steps[0]), 3),
                )


class FriendWalks(_Walks):
    def __init__(self, history: sp.csr_array, friends: Ragged) -> None:
        self._to_friends = row_means(friends.matrix(friends.n_owners)).T.astype(np.float32)
        super().__init__(history)

    def _walk(
        self, shares: np.ndarray, friends: np.ndarray, users: np.ndarray, are_terms: bool
    ) -> Found:
        yield Channel("friends", FRIEND), (of_friends := self._to_items @ friends)
        further = _others(self._to_friends @ friends, users)
        yield Channel("their friends", FRIEND), self._to_items @ further
        yield Channel("friends C", FRIEND), self._cooccur(of_friends, users)


def _others(of_users: np.ndarray, users: np.ndarray) -> np.ndarray:
    """A path through the user would only lead back to the history."""
    of_users[users, np.arange(len(users))] = 0
    return of_users

"""Validation asks for the same paths in every epoch, so they are walked once."""

import hashlib
from collections.abc import Callable

import numpy as np
from torch import Tensor

from recbole_rmcen.plus.path_scores import PathScores

_MOST_FLOATS = 1 << 28


class Remembered:
    def __init__(self, paths: PathScores) -> None:
        self._paths = paths
        self._features: dict[bytes, Tensor] = {}
        self._scores: dict[bytes, Tensor] = {}
        self._room = _MOST_FLOATS

    def forget_scores(self) -> None:
        """For a new head. The features stay."""
        self._room += sum(scores.numel() for scores in self._scores.values())
        self._scores = {}

    def of_pairs(self, users: np.ndarray, items: np.ndarray) -> Tensor:
        paths, key = self._paths, _key(users, items)

        def score() -> Tensor:
            if key not in self._features and len(users) * paths.channels.n_features > self._room:
                return paths.of_pairs(users, items)
            features = self._kept(
                self._features, key, lambda: paths.channels.of_pairs(users, items)
            )
            return paths.head.of_many(features)

        return self._kept(self._scores, key, score)

    def of_users(self, users: np.ndarray) -> Tensor:
        return self._kept(self._scores, _key(users), lambda: self._paths.of_users(users))

    def _kept(self, store: dict[bytes, Tensor], key: bytes, make: Callable[[], Tensor]) -> Tensor:
        if key in store:
            return store[key]
        if (table := make()).numel() <= self._room:
            store[key] = table
            self._room -= table.numel()
        return table


def _key(*ids: np.ndarray) -> bytes:
    return hashlib.sha256(np.r_[len(ids), *ids].tobytes()).digest()

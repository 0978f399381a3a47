"""Validation asks for the same candidates and the same head's scores in every epoch."""

import hashlib
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import numpy as np

from recbole_rmcen.core.ragged import Ragged
from recbole_rmcen.plus.scorer import RMCENPlusScorer
from recbole_rmcen.recommender.scorer import Histories

Found = TypeVar("Found", np.ndarray, Ragged)

_MOST_NUMBERS = 1 << 28


class Cache:
    """For one head."""

    def __init__(self) -> None:
        self._found: dict[bytes, Any] = {}
        self._room = _MOST_NUMBERS

    def get(self, make: Callable[[], Found], people: Histories, items: Ragged, n: int = 0) -> Found:
        own: Ragged = people.timelines.items if people.timelines else people.items
        asked = np.r_[n, len(people.users), people.users, *own, *items]
        key = hashlib.sha256(asked.tobytes()).digest()
        if key in self._found:
            return self._found[key]
        found = make()
        if (size := len(found.values if isinstance(found, Ragged) else found)) <= self._room:
            self._found[key], self._room = found, self._room - size
        return found


class CachingScorer(RMCENPlusScorer):
    """For known users only."""

    cache: Cache

    def candidates(self, people: Histories, hidden: Ragged, n: int) -> Ragged:
        return self.cache.get(partial(super().candidates, people, hidden, n), people, hidden, n)

    def head_scores(self, people: Histories, items: Ragged) -> np.ndarray:
        return self.cache.get(partial(super().head_scores, people, items), people, items)

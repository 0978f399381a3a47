"""Each user's best unseen items, kept from the scores that a run computes anyway."""

from collections.abc import Callable

import numpy as np
import torch

from recbole_rmcen.artifacts import Arrays
from recbole_rmcen.data.rows import Rows

LENGTH = 100
_MOST_EXTRA_SCORES = 500_000_000
"""About a minute of RMCENPlus's time on two cores."""
_SCORES_AT_ONCE = 1 << 22


class TopLists:
    def __init__(self, seen: Rows, shape: tuple[int, int]) -> None:
        self._seen, self._n_items = seen.matrix(shape), shape[1]
        self._items = np.zeros((shape[0], min(LENGTH, shape[1])), dtype=np.int32)
        self._scores = np.full(self._items.shape, -np.inf, dtype=np.float32)

    def add(self, users: np.ndarray, scores: torch.Tensor) -> None:
        """`scores` is those users by all items."""
        unseen = scores.to(torch.float32, copy=True)
        unseen[:, 0] = unseen[self._seen[users].nonzero()] = -torch.inf
        top = unseen.topk(self._items.shape[1])
        self._scores[users], self._items[users] = top.values.cpu(), top.indices.cpu()

    def completed(self, users: np.ndarray, score_all: Callable[[np.ndarray], np.ndarray]) -> Arrays:
        """With as many more of `users` as is cheap. One who has no list has scores of -inf."""
        missing = users[np.isinf(self._scores[users, 0])][: _MOST_EXTRA_SCORES // self._n_items]
        step = _SCORES_AT_ONCE // self._n_items + 1
        for start in range(0, len(missing), step):
            some = missing[start : start + step]
            self.add(some, torch.from_numpy(score_all(some)))
        return {"items": self._items, "scores": self._scores}

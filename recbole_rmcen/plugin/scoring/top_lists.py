"""Each user's best unseen items, kept from the scores that a run computes anyway."""

from collections.abc import Callable

import numpy as np
import torch

from recbole_rmcen.core.rows import pair_matrix
from recbole_rmcen.evaluation.ranking import blocks
from recbole_rmcen.files.run_folder import Arrays
from recbole_rmcen.ops import distributed
from recbole_rmcen.ops.top import top

LENGTH = 100
_MOST_EXTRA_SCORES = 500_000_000
"""About a minute of RMCENPlus's time on two cores."""


class TopLists:
    def __init__(self, seen: np.ndarray, shape: tuple[int, int]) -> None:
        """`seen` has pairs of a user and an item."""
        self._seen, self._n_items = pair_matrix(seen[:, 0], seen[:, 1], shape), shape[1]
        self._items = np.zeros((shape[0], min(LENGTH, shape[1])), dtype=np.int32)
        self._scores = np.zeros(self._items.shape, dtype=np.float32)
        self._has_list = np.zeros(shape[0], dtype=np.uint8)

    def add(self, users: np.ndarray, scores: torch.Tensor) -> None:
        """`scores` is those users by all items."""
        unseen = scores.to(torch.float32, copy=True)
        unseen[:, 0] = unseen[self._seen[users].nonzero()] = -torch.inf
        self._scores[users], self._items[users] = (part.cpu() for part in top(unseen, LENGTH))
        self._has_list[users] = 1

    def completed(
        self, users: np.ndarray, score: Callable[[np.ndarray, int], torch.Tensor]
    ) -> Arrays:
        """With as many more of `users` as is cheap. One who has no list has scores of -inf."""
        distributed.merge(self._has_list)
        missing = users[self._has_list[users] == 0][: _MOST_EXTRA_SCORES // self._n_items]
        for some in blocks(missing, self._n_items):
            self.add(some, score(some, LENGTH))
        distributed.merge(self._items, self._scores, self._has_list)
        self._scores[self._has_list == 0] = -np.inf
        return {"items": self._items, "scores": self._scores}

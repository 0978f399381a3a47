"""What a run knows of its users."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from recbole_rmcen.core.rows import Rows, pair_matrix
from recbole_rmcen.files.run_folder import Arrays
from recbole_rmcen.recommender.older_runs import seen_rows


class History(NamedTuple):
    positives: np.ndarray
    """The items that the model goes by."""
    seen: np.ndarray
    """Every item with a row."""
    ratings: dict[int, float]


class Histories:
    def __init__(self, data: Arrays, settings: dict[str, Any], n_users: int, n_items: int) -> None:
        shape = (n_users, n_items)
        self._trained = Rows.from_array(data.get("refit", data["train"])).matrix(shape)
        if "seen" in data:
            self._seen = pair_matrix(data["seen"][:, 0], data["seen"][:, 1], shape)
        else:
            self._seen = seen_rows(data, settings, n_items).matrix(shape)
        self._ratings = data.get("ratings")
        self.popularity = self._trained.sum(0).astype(float)
        self.is_cold = np.diff(self._trained.indptr) == 0
        """For each user, whether the model has nothing to go on."""
        if "friends" in data:
            users, others = data["friends"].T
            friends = pair_matrix(users, others, (n_users, n_users))
            self.is_cold &= ~(friends @ ~self.is_cold)

    def seen(self, user: int) -> np.ndarray:
        return _row(self._seen, user)

    def of(self, user: int) -> History:
        seen, ratings = self.seen(user), {}
        if self._ratings is not None:  # They are saved in the matrix's own order.
            own = self._ratings[self._seen.indptr[user] : self._seen.indptr[user + 1]]
            ratings = rated(seen, own)
        return History(_row(self._trained, user), seen, ratings)


def rated(items: np.ndarray, ratings: np.ndarray) -> dict[int, float]:
    has_one = ~np.isnan(ratings)
    as_written = map(float, ratings[has_one].astype(str))  # Not float32's 4.300000190734863.
    return dict(zip(items[has_one].tolist(), as_written, strict=True))


def _row(matrix: sp.csr_array, row: int) -> np.ndarray:
    return matrix.indices[matrix.indptr[row] : matrix.indptr[row + 1]].astype(np.int64)

"""What a run knows of its users."""

import numpy as np
import scipy.sparse as sp

from recbole_rmcen.artifacts import Arrays
from recbole_rmcen.data.rows import Rows, pair_matrix


class Histories:
    def __init__(self, data: Arrays, n_users: int, n_items: int) -> None:
        shape = (n_users, n_items)
        trained = Rows.from_array(data.get("refit", data["train"]))
        # `unscored` has the validation positives of users with no training positive.
        later = [Rows.from_array(data[name]) for name in ("valid", "unscored") if name in data]
        self._trained = trained.matrix(shape)
        self._seen = sum(later, trained).positives().matrix(shape)
        self.popularity = self._trained.sum(0).astype(float)
        self.is_cold = np.diff(self._trained.indptr) == 0
        """For each user, whether the model has nothing to go on."""
        if "friends" in data:
            users, others = data["friends"].T
            friends = pair_matrix(users, others, (n_users, n_users))
            self.is_cold &= ~(friends @ ~self.is_cold)

    def trained(self, user: int) -> np.ndarray:
        return _row(self._trained, user)

    def seen(self, user: int) -> np.ndarray:
        return _row(self._seen, user)


def _row(matrix: sp.csr_array, row: int) -> np.ndarray:
    return matrix.indices[matrix.indptr[row] : matrix.indptr[row + 1]].astype(np.int64)

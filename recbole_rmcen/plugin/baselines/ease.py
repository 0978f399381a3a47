"""EASE: Steck, WWW 2019. On plain pairs it gives the scores of RecBole's EASE.

With X the users' counts:

    P     = (XᵀX + reg_weight · I)⁻¹
    B_ij  = -P_ij / P_jj, and B_jj = 0
    score = the history's counts · B

RecBole's class holds several times as much memory, and inverts the larger of XᵀX and XXᵀ too.
"""

from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from pydantic import PositiveFloat
from scipy.linalg import lapack

from recbole_rmcen.core.errors import UserError
from recbole_rmcen.plugin.baselines.parts.counts import CountSettings
from recbole_rmcen.plugin.baselines.parts.history_model import CountModel, shares_of_most
from recbole_rmcen.plugin.capacity import check_fit
from recbole_rmcen.plugin.config.schema import Count
from recbole_rmcen.recommender.scorer import Histories

_BYTES_OF_AN_ENTRY = 12
"""In float64 while it is solved for, and in float32 afterwards."""
_ROWS_AT_ONCE = 256
_REMEDY = "Use RP3beta or ALS, or keep fewer items with item_inter_num_interval"


class EASESettings(CountSettings):
    reg_weight: PositiveFloat
    max_items: Count | None = None


class EASE(CountModel):
    settings_class = EASESettings

    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__(config, dataset)
        counts = self.counts(self.everyone, self.settings.to_fit)
        self.popularity = shares_of_most(counts.sum(0))
        # The others' rows and columns of B are 0.
        self._items = np.unique(counts.indices)
        self._check_size(len(self._items))
        self._weights = _weights(counts[:, self._items], self.settings.reg_weight)

    def personal_scores(self, people: Histories) -> np.ndarray:
        counts = self.counts(people, self.settings.to_score)[:, self._items]
        scores = np.zeros((len(people.users), self.n_items), np.float32)
        scores[:, self._items] = counts.astype(np.float32) @ self._weights
        return scores

    def _check_size(self, n_items: int) -> None:
        if n_items > (most := self.settings.max_items or n_items):
            raise UserError(
                f"EASE needs a dense matrix of items by items, and {n_items:,} items are more "
                f"than max_items={most}. {_REMEDY}, or raise max_items."
            )
        check_fit("EASE", {_REMEDY: _BYTES_OF_AN_ENTRY * n_items**2}, torch.device("cpu"))


def _weights(counts: sp.csr_array, penalty: float) -> np.ndarray:
    n_users, n_items = counts.shape
    by_item = counts.T.tocsr()
    weights = np.empty((n_items, n_items), np.float32)
    # With half as many users or fewer, penalty · P = I - Xᵀ(XXᵀ + penalty · I)⁻¹X is quicker.
    is_by_user = 2 * n_users <= n_items
    inverse = _inverse(counts if is_by_user else by_item, penalty)
    for rows in _blocks(n_items):
        if is_by_user:
            columns = -(by_item @ (by_item[rows] @ inverse).T)
            columns[rows] += np.eye(columns.shape[1])
        else:
            columns = inverse[:, rows]
        weights[:, rows] = -columns / columns[rows].diagonal()
    np.fill_diagonal(weights, 0)
    return weights


def _inverse(matrix: sp.csr_array, penalty: float) -> np.ndarray:
    """(MMᵀ + penalty · I)⁻¹, with no second matrix of that size."""
    size, transposed = matrix.shape[0], matrix.T.tocsr()
    gram = np.empty((size, size))
    for rows in _blocks(size):
        gram[rows] = (matrix[rows] @ transposed).toarray()
    gram[np.diag_indices(size)] += penalty
    factor, has_failed = lapack.dpotrf(gram.T, overwrite_a=True)
    if has_failed:
        raise UserError(f"EASE's matrix has no inverse at reg_weight={penalty:g}. Raise it.")
    inverse = lapack.dpotri(factor, overwrite_c=True)[0].T
    for rows in _blocks(size):  # LAPACK fills one triangle.
        inverse[: rows.stop, rows] += np.tril(inverse[rows, : rows.stop], rows.start - 1).T
    return inverse


def _blocks(size: int) -> list[slice]:
    return [slice(first, first + _ROWS_AT_ONCE) for first in range(0, size, _ROWS_AT_ONCE)]

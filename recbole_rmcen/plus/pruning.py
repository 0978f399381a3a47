"""Sparse matrices whose rows have a bounded number of entries, and products of such rows."""

from itertools import pairwise

import numpy as np
import scipy.sparse as sp

from recbole_rmcen.core.threads import each_block

_ENTRIES_AT_ONCE = 1 << 23


def thinned(matrix: sp.csr_array, most: int) -> sp.csr_array:
    """Of a longer row, evenly spaced entries stay. Which ones differs from row to row."""
    counts = np.diff(matrix.indptr)
    rows = np.repeat(np.arange(len(counts)), counts)
    strides = -(-counts // most)
    return _only(matrix, (np.arange(matrix.nnz) - matrix.indptr[rows] + rows) % strides[rows] == 0)


def largest(matrix: sp.csr_array, most: int, weights: np.ndarray | None = None) -> sp.csr_array:
    """Each row's largest entries, as judged after each column is multiplied by its weight."""
    sizes = matrix.data if weights is None else matrix.data * weights[matrix.indices]
    counts = np.diff(matrix.indptr)
    is_kept = np.repeat(counts <= most, counts)
    for row in np.flatnonzero(counts > most):
        start, stop = matrix.indptr[row : row + 2]
        own = sizes[start:stop]
        # Which ties stay must not depend on the machine's way of partitioning.
        good = np.flatnonzero(own >= np.partition(own, -most)[-most])
        is_kept[start + good[np.argsort(own[good], kind="stable")[-most:]]] = True
    return _only(matrix, is_kept)


def pruned_product(
    left: sp.sparray, right: sp.sparray, most: int, weights: np.ndarray | None = None
) -> sp.csr_array:
    """`largest` of the product, which is never held whole."""
    left, right = left.tocsr(), right.tocsr()
    work = np.r_[0, np.cumsum(np.diff(right.indptr)[left.indices])][left.indptr[:-1]]
    cuts = [0, *np.flatnonzero(np.diff(work // _ENTRIES_AT_ONCE)) + 1, left.shape[0]]
    blocks = [slice(*ends) for ends in pairwise(cuts)]
    found = each_block(lambda rows: largest(left[rows] @ right, most, weights), blocks)
    return sp.vstack([*found], format="csr")


def _only(matrix: sp.csr_array, is_kept: np.ndarray) -> sp.csr_array:
    kept = np.flatnonzero(is_kept)
    starts = np.searchsorted(kept, matrix.indptr).astype(matrix.indptr.dtype)
    return sp.csr_array((matrix.data[kept], matrix.indices[kept], starts), matrix.shape)

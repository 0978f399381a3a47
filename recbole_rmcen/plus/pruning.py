"""Sparse matrices whose rows have a bounded number of entries, and products of such rows."""

from itertools import pairwise

import numpy as np
import scipy.sparse as sp

from recbole_rmcen.core.kernels import kernel
from recbole_rmcen.core.threads import each_block

_ENTRIES_AT_ONCE = 1 << 21


def thinned(matrix: sp.csr_array, most: int) -> sp.csr_array:
    """Of a longer row, evenly spaced entries stay. Which ones differs from row to row."""
    counts = np.diff(matrix.indptr)
    rows = np.repeat(np.arange(len(counts)), counts)
    strides = -(-counts // most)
    return _only(matrix, (np.arange(matrix.nnz) - matrix.indptr[rows] + rows) % strides[rows] == 0)


def largest(matrix: sp.csr_array, most: int, weights: np.ndarray | None = None) -> sp.csr_array:
    """Each row's largest entries, as judged after each column is multiplied by its weight."""
    sizes = matrix.data if weights is None else matrix.data * weights[matrix.indices]
    return _only(matrix, _are_largest(matrix.indptr.astype(np.int64), sizes.astype(float), most))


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


@kernel
def _are_largest(starts: np.ndarray, sizes: np.ndarray, most: int) -> np.ndarray:
    """Of equal entries, the later ones stay."""
    is_kept, heap = np.ones(len(sizes), np.bool_), np.empty(most)
    for row in range(len(starts) - 1):
        own = sizes[starts[row] : starts[row + 1]]
        if len(own) <= most:
            continue
        heap[:] = -np.inf  # The largest so far, with the least of them at the root.
        for size in own:
            if size > heap[0]:
                at, child = 0, 1
                while child < most:
                    child += int(child + 1 < most and heap[child + 1] < heap[child])
                    if heap[child] >= size:
                        break
                    heap[at], at, child = heap[child], child, 2 * child + 1
                heap[at] = size
        n_ties = np.sum(heap == heap[0])
        for at in range(len(own) - 1, -1, -1):
            is_tie = own[at] == heap[0] and n_ties > 0
            is_kept[starts[row] + at] = is_tie or own[at] > heap[0]
            n_ties -= int(is_tie)
    return is_kept


def _only(matrix: sp.csr_array, is_kept: np.ndarray) -> sp.csr_array:
    kept = np.flatnonzero(is_kept)
    starts = np.searchsorted(kept, matrix.indptr).astype(matrix.indptr.dtype)
    return sp.csr_array((matrix.data[kept], matrix.indices[kept], starts), matrix.shape)

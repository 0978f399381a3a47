"""Preferences diffused along item-attribute-item paths, and their non-negative factors."""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import LinearOperator, aslinearoperator

_TINY = 1e-12


def shared_attributes(triples: np.ndarray, n_items: int, most: int) -> list[sp.csr_array]:
    """Items by attributes, for up to `most` relations: those that join the most items to others."""
    heads, relations, tails = np.unique(triples[triples[:, 0] < n_items], axis=0).T
    shape, found = (n_items, tails.max(initial=0) + 1), []
    for relation in np.unique(relations):
        of = relations == relation
        attributes = sp.csr_array((np.ones(of.sum()), (heads[of], tails[of])), shape=shape)
        if joined := np.count_nonzero(attributes @ (attributes.sum(0) > 1)):
            found.append((joined, attributes))
    return [attributes for _, attributes in sorted(found, key=lambda pair: -pair[0])[:most]]


def path_similarity(attributes: sp.csr_array) -> LinearOperator:
    """PathSim: 2 · shared attributes / (attributes of i + attributes of j), items by items.

    One common attribute would make it dense. It is kept as a product of two sparse matrices,
    with a column for each pair of an attribute and a count that some item j has.
    """
    counts, entries = np.diff(attributes.indptr), attributes.tocoo()
    kinds, kind = np.unique(np.c_[entries.col, counts[entries.row]], axis=0, return_inverse=True)
    shape = (attributes.shape[0], len(kinds))
    right = sp.csr_array((entries.data, (entries.row, kind.ravel())), shape=shape)
    left = attributes[:, kinds[:, 0]].tocoo()
    left.data = 2 / (counts[left.row] + kinds[left.col, 1])
    return aslinearoperator(left.tocsr()) @ aslinearoperator(right.T)


def factorise(
    matrix: LinearOperator, rank: int, n_steps: int, generator: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Non-negative U and V with matrix ≈ U Vᵀ, by Lee and Seung's multiplicative updates.

    scikit-learn's NMF would need the matrix itself, where these need only products with it.
    """
    left, right = (generator.random((size, rank)) for size in matrix.shape)
    for _ in range(n_steps):
        left *= matrix.matmat(right) / (left @ (right.T @ right) + _TINY)
        right *= matrix.rmatmat(left) / (right @ (left.T @ left) + _TINY)
    return left, right

"""Sums of the vectors of a history's items, and their products with other items' vectors."""

import numpy as np

from recbole_rmcen.core.kernels import kernel


@kernel
def pooled(
    starts: np.ndarray, items: np.ndarray, weights: np.ndarray, vectors: np.ndarray
) -> np.ndarray:
    """A row for each list of items."""
    sums = np.zeros((len(starts) - 1, vectors.shape[1]), np.float32)
    for person in range(len(sums)):
        total = sums[person]
        for at in range(starts[person], starts[person + 1]):
            weight, vector = weights[at], vectors[items[at]]
            for place in range(len(total)):
                total[place] += weight * vector[place]
    return sums


@kernel
def products(
    sums: np.ndarray, starts: np.ndarray, items: np.ndarray, vectors: np.ndarray, ranks: np.ndarray
) -> np.ndarray:
    """Pairs by ranks: a row of `sums` times the vectors of its items, up to each of `ranks`."""
    found = np.empty((len(items), len(ranks)), np.float32)
    for person in range(len(sums)):
        own = sums[person]
        for pair in range(starts[person], starts[person + 1]):
            vector, total, first = vectors[items[pair]], np.float32(0), np.uint64(0)
            for at in range(len(ranks)):
                for place in range(first, np.uint64(ranks[at])):
                    total += own[place] * vector[place]
                found[pair, at], first = total, np.uint64(ranks[at])
    return found

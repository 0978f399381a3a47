"""Sums of the vectors of a history's items, and their products with other items' vectors."""

import numpy as np

from recbole_rmcen.core.kernels import kernel, summing_kernel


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


@summing_kernel
def products(
    sums: np.ndarray, starts: np.ndarray, items: np.ndarray, vectors: np.ndarray, spans: np.ndarray
) -> np.ndarray:
    """Spans by pairs: a row of `sums` times the vectors of its items, over each span of columns."""
    found = np.empty((len(spans), len(items)), np.float32)
    for person in range(len(sums)):
        own = sums[person].astype(np.float64)
        for at in range(len(spans)):
            first, stop = np.uint64(spans[at, 0]), np.uint64(spans[at, 1])
            for pair in range(starts[person], starts[person + 1]):
                item, total = np.uint32(items[pair]), 0.0
                for place in range(first, stop):
                    total += own[place] * vectors[item, place]
                found[at, pair] = total
    return found

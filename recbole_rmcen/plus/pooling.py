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
    sums: np.ndarray, starts: np.ndarray, items: np.ndarray, vectors: np.ndarray, spans: np.ndarray
) -> np.ndarray:
    """Pairs by spans: a row of `sums` times the vectors of its items, over each span of columns.

    It keeps four sums, which need not wait for each other.
    """
    found = np.empty((len(items), len(spans)), np.float32)
    for person in range(len(sums)):
        for pair in range(starts[person], starts[person + 1]):
            item = np.uint32(items[pair])
            for at in range(len(spans)):
                first, stop = np.uint32(spans[at, 0]), np.uint32(spans[at, 1])
                middle = np.uint32(stop - (stop - first) % 4)
                a = b = c = d = np.float32(0)
                for n in range(first, middle, 4):
                    a += sums[person, np.uint32(n)] * vectors[item, np.uint32(n)]
                    b += sums[person, np.uint32(n + 1)] * vectors[item, np.uint32(n + 1)]
                    c += sums[person, np.uint32(n + 2)] * vectors[item, np.uint32(n + 2)]
                    d += sums[person, np.uint32(n + 3)] * vectors[item, np.uint32(n + 3)]
                for place in range(middle, stop):
                    a += sums[person, place] * vectors[item, place]
                found[pair, at] = (a + b) + (c + d)
    return found

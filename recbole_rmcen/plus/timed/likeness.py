"""How like an item is to a history, by the items' vectors."""

import numpy as np

from recbole_rmcen.core.kernels import summing_kernel
from recbole_rmcen.core.ragged import Ragged
from recbole_rmcen.plus.timed.weightings import MOST_SOURCES

RANK, LOW_RANK = 128, 64
WIDTH = RANK + 3 * LOW_RANK
_SPANS = np.array(
    [(0, 0, RANK), (RANK, RANK, LOW_RANK), (RANK + LOW_RANK, RANK + 2 * LOW_RANK, LOW_RANK)]
)
"""Of each product: where a source's vector starts, where the item's does, and their length."""
N_LIKENESSES = len(_SPANS) + 1
MOST_COMPARED = 16
"""The last likeness compares an item with so many of the latest sources, one by one. It is large
where the item is very like one of them, as a product with their mean is not."""


def likenesses(
    vectors: np.ndarray, sources: Ragged, shares: np.ndarray, items: Ragged
) -> tuple[np.ndarray, np.ndarray]:
    """For each pair, each likeness in each weighting. And for each history, how alike its own
    items are in each weighting.
    """
    return _likenesses(vectors, _SPANS, *sources, shares, *items)


@summing_kernel
def _likenesses(
    vectors: np.ndarray,
    spans: np.ndarray,
    own_starts: np.ndarray,
    own: np.ndarray,
    shares: np.ndarray,
    starts: np.ndarray,
    items: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    def product(left: np.ndarray, right: np.ndarray) -> float:
        total = 0.0
        for at in range(len(left)):
            total += left[at] * right[at]
        return total

    n_ways, last = shares.shape[1], len(spans) * shares.shape[1]
    found = np.zeros((len(items), last + n_ways), np.float32)
    focus = np.empty((len(starts) - 1, n_ways), np.float32)
    sums, closeness = np.empty((n_ways, WIDTH)), np.empty(n_ways)
    for person in range(len(focus)):
        first = own_starts[person]
        sources = vectors[own[first : min(own_starts[person + 1], first + MOST_SOURCES)]]
        sources = sources.astype(np.float64)
        sums[:] = 0
        for way in range(n_ways):
            for source in range(len(sources)):
                share = np.float64(shares[first + source, way])
                for at in range(WIDTH if share else 0):
                    sums[way, at] += share * sources[source, at]
            focus[person, way] = np.sqrt(product(sums[way, :RANK], sums[way, :RANK]))
        for pair in range(starts[person], starts[person + 1]):
            vector = vectors[items[pair]]
            for span in range(len(spans)):
                left, right, size = spans[span, 0], spans[span, 1], spans[span, 2]
                for way in range(n_ways):
                    likeness = product(sums[way, left : left + size], vector[right:])
                    found[pair, span * n_ways + way] = likeness
            closeness[:] = 0
            for source in range(min(len(sources), MOST_COMPARED)):
                cosine = max(product(sources[source, :RANK], vector), 0.0)
                for way in range(n_ways):
                    closeness[way] += shares[first + source, way] * (cosine * cosine * cosine)
            for way in range(n_ways):
                found[pair, last + way] = closeness[way]
    return found, focus

"""What the KG alone says of the items."""

from functools import cached_property

import numpy as np
import scipy.sparse as sp

from recbole_rmcen.plus.pruning import largest, pruned_product
from recbole_rmcen.plus.timed.scaling import (
    inverse,
    lots,
    powered,
    scaled,
    unit_rows,
    without_diagonal,
)
from recbole_rmcen.plus.timed.usage import n_kept
from recbole_rmcen.recommender.scorer import TrainingData

_MOST_ATTRIBUTES, _MOST_OF_AN_ATTRIBUTE = 32, 1024
_SHARPNESS = 4
"""A power of the cosine, which sets items that share most attributes apart from the others."""


class Knowledge:
    def __init__(self, data: TrainingData) -> None:
        n_items, ends = data.n_items, np.r_[data.triples[:, ::2], data.triples[:, ::-2]]
        # An item counts as next to itself, so a triple between two items links them too.
        ends = np.r_[ends[ends[:, 0] < n_items], np.arange(n_items).repeat(2).reshape(-1, 2)]
        shape = n_items, max(data.n_entities, n_items)
        around = sp.csr_array((np.ones(len(ends), np.float32), ends.T), shape).sign()
        counts = around.sum(0)
        self.entities = np.flatnonzero(counts > 1)
        rarity = np.log(n_items / counts[self.entities])
        rows = scaled(around[:, self.entities], columns=rarity)
        self.attributes = unit_rows(largest(rows, _MOST_ATTRIBUTES), 2)
        """Items by those `entities` that they are next to, the rare ones weighing more."""

    @cached_property
    def alike(self) -> sp.csr_array:
        """Items by items."""
        rows, ties = self.attributes, lots(self.attributes.shape[0])
        onward = largest(rows.T.tocsr(), _MOST_OF_AN_ATTRIBUTE, ties)
        cosines = pruned_product(rows, onward, n_kept(len(ties)) + 1, ties)
        return powered(without_diagonal(cosines), _SHARPNESS)

    def usual(self, values: np.ndarray) -> np.ndarray:
        """For each item, the mean of `values` over each attribute's items, summed."""
        has = powered(self.attributes, 0)
        return has @ (has.T @ values * inverse(has.sum(0), 1))

    def ways(self, starts: np.ndarray, end: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """As `KGStep.ways`."""
        ways = self.attributes[starts].astype(float).multiply(self.attributes[[end]]).tocoo()
        return ways.row, self.entities[ways.col], ways.data / ways.sum(1)[ways.row]

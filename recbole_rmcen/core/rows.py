"""Labelled rows, and the label-0 rows that the protocol draws."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp


@dataclass(frozen=True)
class Rows:
    users: np.ndarray
    items: np.ndarray
    labels: np.ndarray

    @classmethod
    def from_array(cls, array: np.ndarray) -> "Rows":
        users, items, labels = array.astype(np.int64).T
        return cls(users, items, labels)

    def to_array(self) -> np.ndarray:
        return np.c_[self.users, self.items, self.labels]

    def __len__(self) -> int:
        return len(self.users)

    def __getitem__(self, index: np.ndarray | slice) -> "Rows":
        return Rows(self.users[index], self.items[index], self.labels[index])

    def __add__(self, other: "Rows") -> "Rows":
        return Rows.from_array(np.r_[self.to_array(), other.to_array()])

    def positives(self) -> "Rows":
        return self[self.labels == 1]

    def matrix(self, shape: tuple[int, int]) -> sp.csr_array:
        """Users by items, true where there is a row."""
        return pair_matrix(self.users, self.items, shape)


def pair_matrix(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sp.csr_array:
    return sp.csr_array((np.ones(len(rows), dtype=bool), (rows, columns)), shape=shape)


def row_means(matrix: sp.sparray) -> sp.sparray:
    """The matrix of ones, scaled so that each row that is not empty sums to 1."""
    return sp.diags_array(1 / np.maximum(matrix.sum(1), 1)) @ matrix


def item_baskets(history: sp.csr_array) -> sp.csr_array:
    """The non-empty histories, and one for each item that is in none, so that it seeds itself."""
    alone = sp.eye_array(history.shape[1], format="csr")[history.sum(0) == 0]
    return sp.vstack([history[history.sum(1) > 0], alone], format="csr")


def draw_negatives(
    positives: Rows, touched: Rows, items: range, generator: np.random.Generator
) -> Rows:
    """As many distinct label-0 rows per user as positives, uniform over the untouched items.

    A user with too few untouched items gets all of them.
    """
    taken = touched.matrix((touched.users.max(initial=0) + 1, items.stop))[:, items.start :]
    taken.sort_indices()
    users, counts = np.unique(positives.users, return_counts=True)
    drawn = [np.empty((0, 3), dtype=np.int64)]
    for user, count in zip(users, counts, strict=True):
        own = taken.indices[taken.indptr[user] : taken.indptr[user + 1]]
        n_free = len(items) - len(own)
        ranks = generator.choice(n_free, min(count, n_free), replace=False)
        # The free item of rank r lies past every touched item with at most r free items below it.
        chosen = ranks + np.searchsorted(own - np.arange(len(own)), ranks, side="right")
        drawn.append(np.stack(np.broadcast_arrays(user, chosen + items.start, 0), axis=1))
    return Rows.from_array(np.concatenate(drawn))

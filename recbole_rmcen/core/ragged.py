"""A list of row numbers for each of several owners, such as the items of some users."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    import scipy.sparse as sp


def check_rows(rows: np.ndarray, limit: int, what: str) -> None:
    """The kernels check no index, so those from outside are checked first."""
    if rows.size and not 0 <= rows.min() <= rows.max() < limit:
        raise IndexError(f"{what} are not all among the {limit:,} rows that there are")


def are_among(values: np.ndarray, others: np.ndarray) -> np.ndarray:
    """As `np.isin`, which takes several times as long."""
    others = np.sort(others)
    return others.searchsorted(values, "right") > others.searchsorted(values)


class Ragged(NamedTuple):
    """A sparse matrix's pattern. SciPy's own takes as long to make as a request to answer."""

    starts: np.ndarray
    """In int64, with the end of the last list too."""
    values: np.ndarray
    """In int32."""

    @classmethod
    def of(cls, lists: Sequence[np.ndarray | list[int]]) -> "Ragged":
        if len(lists) == 1:  # As for most requests.
            return cls(np.array([0, len(lists[0])], np.int64), np.array(lists[0], np.int32))
        values = np.concatenate(lists or [[]], dtype=np.int32, casting="unsafe")
        return cls.of_sizes([len(each) for each in lists], values)

    @classmethod
    def of_sizes(cls, sizes: np.ndarray | Sequence[int], values: np.ndarray) -> "Ragged":
        starts = np.zeros(len(sizes) + 1, np.int64)
        np.add.accumulate(sizes, out=starts[1:], dtype=np.int64)
        return cls(starts, np.ascontiguousarray(values, np.int32))

    @classmethod
    def of_pairs(cls, owners: np.ndarray, values: np.ndarray, n_owners: int) -> "Ragged":
        """Each owner's distinct values, in order."""
        keys = np.sort(owners.astype(np.int64) << 32 | values)
        keys = keys[np.diff(keys, prepend=-1) > 0]
        return cls.of_sizes(np.bincount(keys >> 32, minlength=n_owners), keys & 0xFFFFFFFF)

    @classmethod
    def of_matrix(cls, matrix: "sp.csr_array") -> "Ragged":
        return cls(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32))

    @classmethod
    def repeated(cls, values: np.ndarray, n_owners: int) -> "Ragged":
        return cls.of_sizes([len(values)] * n_owners, np.tile(values, n_owners))

    @property
    def n_owners(self) -> int:
        return len(self.starts) - 1

    @property
    def sizes(self) -> np.ndarray:
        return self.starts[1:] - self.starts[:-1]

    @property
    def owners(self) -> np.ndarray:
        """Of each value."""
        return np.arange(self.n_owners).repeat(self.sizes)

    @property
    def places(self) -> np.ndarray:
        """Of each value in its own list."""
        return np.arange(len(self.values)) - self.starts[:-1].repeat(self.sizes)

    def row(self, owner: int) -> np.ndarray:
        return self.values[self.starts[owner] : self.starts[owner + 1]]

    def rows(self, owners: np.ndarray) -> "Ragged":
        firsts = self.starts[owners]
        sizes = self.starts[owners + 1] - firsts
        places = (firsts - sizes.cumsum() + sizes).repeat(sizes) + np.arange(sizes.sum())
        return Ragged.of_sizes(sizes, self.values[places])

    def where(self, is_kept: np.ndarray) -> "Ragged":
        kept = np.flatnonzero(is_kept)
        return Ragged(np.searchsorted(kept, self.starts), self.values[kept])

    def union(self, other: "Ragged") -> "Ragged":
        owners, values = np.r_[self.owners, other.owners], np.r_[self.values, other.values]
        return Ragged.of_pairs(owners, values, self.n_owners)

    def joined(self, other: "Ragged") -> "Ragged":
        """Each list, followed by its owner's in `other`."""
        order = np.concatenate([self.owners, other.owners]).argsort(kind="stable")
        return Ragged(
            self.starts + other.starts, np.concatenate([self.values, other.values])[order]
        )

    def without(self, other: "Ragged") -> "Ragged":
        return self.where(~self.is_in(other))

    def is_in(self, other: "Ragged") -> np.ndarray:
        """For each value, whether its owner has it in `other` too."""
        own, others = (each.owners << 32 | each.values for each in (self, other))
        return are_among(own, others)

    def pieces(self, most: int) -> Iterator[tuple[np.ndarray, "Ragged"]]:
        """So many values at a time: their owners, and their lists. A long list is cut."""
        for start in range(0, len(self.values), most):
            values = self.values[start : start + most]
            first, last = np.searchsorted(self.starts, [start + 1, start + len(values)])
            starts = (self.starts[first - 1 : last + 1] - start).clip(0, len(values))
            yield np.arange(first - 1, last), Ragged(starts, values)

    def matrix(self, width: int, weights: np.ndarray | None = None) -> "sp.csr_array":
        import scipy.sparse as sp

        weights = np.ones(len(self.values)) if weights is None else weights
        return sp.csr_array((weights, self.values, self.starts), (self.n_owners, width), copy=True)

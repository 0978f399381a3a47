"""The part of a knowledge graph that propagation can reach."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp


@dataclass(frozen=True)
class Subgraph:
    """The distinct triples within some hops of an item, sorted by head.

    Entities are numbered by distance: the items keep their ids, and the heads come before all
    other entities, so both are slices of an embedding table.
    """

    heads: np.ndarray
    relations: np.ndarray
    tails: np.ndarray
    entities: np.ndarray
    """Each entity's id in the whole graph."""
    n_items: int
    n_heads: int

    @classmethod
    def around_items(
        cls, triples: np.ndarray, n_items: int, n_entities: int, hops: int
    ) -> "Subgraph":
        """`triples` has the columns head, relation, tail. Items are entities 0 to n_items - 1."""
        heads, _, tails = triples.T
        distance = np.full(n_entities, hops + 1)
        distance[:n_items] = 0
        for hop in range(1, hops + 1):
            reached = tails[distance[heads] == hop - 1]
            distance[reached] = np.minimum(distance[reached], hop)
        by_distance = np.argsort(distance, kind="stable")
        new_id = np.argsort(by_distance)
        kept = triples[distance[heads] < hops]
        kept = distinct_rows(np.c_[new_id[kept[:, 0]], kept[:, 1], new_id[kept[:, 2]]])
        return cls(
            heads=kept[:, 0],
            relations=kept[:, 1],
            tails=kept[:, 2],
            entities=by_distance[: np.count_nonzero(distance <= hops)],
            n_items=n_items,
            n_heads=int(np.count_nonzero(distance < hops)),
        )

    @property
    def n_entities(self) -> int:
        return len(self.entities)

    def steps(self) -> sp.csr_array:
        """Heads by heads: the number of triples that lead from one to the other."""
        onward = self.tails < self.n_heads
        positions = (self.heads[onward], self.tails[onward])
        shape = (self.n_heads, self.n_heads)
        return sp.csr_array((np.ones(len(positions[0])), positions), shape=shape)

    def own_plus_tails(self) -> sp.csr_array:
        """Items by entities, for a graph of one hop: an item, plus the mean of its tails."""
        shares = 1 / np.bincount(self.heads)[self.heads]
        shape = (self.n_items, self.n_entities)
        return sp.csr_array((shares, (self.heads, self.tails)), shape) + sp.eye_array(*shape)


def distinct_rows(table: np.ndarray) -> np.ndarray:
    """np.unique(table, axis=0) for ids, ten times as fast."""
    limits = table.max(0, initial=0) + 1
    keys = np.sort(np.ravel_multi_index(table.T, limits))
    return np.column_stack(np.unravel_index(keys[np.diff(keys, prepend=-1) > 0], limits))

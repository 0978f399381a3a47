"""Steps from an item to an entity next to it, and on to another item next to that."""

import numpy as np
import scipy.sparse as sp

from recbole_rmcen.core.graph import distinct_rows
from recbole_rmcen.core.rows import row_means
from recbole_rmcen.recommender.scorer import TrainingData

ANY = "K"
"""The name of the step along any relation."""
_N_RELATIONS = 4


class KGStep:
    def __init__(self, around: sp.csr_array) -> None:
        """`around` is items by entities, 1 where they are next to each other."""
        self._entities = np.flatnonzero(around.sum(0) > 1)
        shared = around[:, self._entities]
        there, back = row_means(shared), row_means(shared.T).T
        self.there, self.back = (end.tocsr().astype(np.float32) for end in (there, back))
        """Items by entities: where a step from each item leads, and where one to it comes from."""
        # What comes back to an item is taken off, with a little more, so that rounding leaves
        # no mass where there is none.
        self.returns = back.multiply(there).sum(1) * (1 + 1e-5)

    def __call__(self, masses: np.ndarray) -> np.ndarray:
        """Items by columns: what each item gets from the others."""
        returned = self.returns[:, None].astype(masses.dtype) * masses
        return np.maximum(self.back @ (self.there.T @ masses) - returned, 0)

    def ways(self, starts: np.ndarray, end: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each way from one of `starts` to `end`: the start's place among them, the entity that
        it passes, and its share of that start's ways.
        """
        ways = self.there[starts].astype(float).multiply(self.back[[end]]).tocoo()
        return ways.row, self._entities[ways.col], ways.data / ways.sum(1)[ways.row]


class KGPaths:
    """What the channels need of the KG. No interaction has a part in it."""

    def __init__(self, data: TrainingData, relations: np.ndarray | None = None) -> None:
        """`relations` get a step of their own; by default, those that link the most items."""
        triples, n_items, n_entities = data.triples.astype(np.int64), data.n_items, data.n_entities
        edges = _edges(triples, n_entities)
        edges = (edges + edges.T).sign()
        around = edges[:n_items]
        self.degrees = around.sum(1)
        self.neighbour_degrees = row_means(around) @ np.log1p(edges.sum(1))
        of_items = distinct_rows(triples[triples[:, 0] < n_items])
        self.relations = _widest_relations(of_items) if relations is None else relations
        self.by_relation = {
            f"{ANY}{relation}": KGStep(
                _edges(of_items[of_items[:, 1] == relation], n_entities)[:n_items]
            )
            for relation in self.relations
        }
        # An item counts as next to itself, so a triple between two items links them too.
        by_any = KGStep((around + sp.eye_array(n_items, n_entities)).sign().tocsr())
        self.steps = {ANY: by_any} | self.by_relation


def _edges(triples: np.ndarray, n_entities: int) -> sp.csr_array:
    ends = triples[:, 0], triples[:, 2]
    return sp.csr_array((np.ones(len(triples)), ends), shape=(n_entities, n_entities))


def _widest_relations(of_items: np.ndarray) -> np.ndarray:
    """Those by which the most items share a tail with another."""
    keys = of_items[:, 1] * (of_items[:, 2].max(initial=0) + 1) + of_items[:, 2]
    _, places, counts = np.unique(keys, return_inverse=True, return_counts=True)
    sharing = distinct_rows(of_items[counts[places] > 1, :2])
    relations, n_items = np.unique(sharing[:, 1], return_counts=True)
    return relations[np.argsort(-n_items, kind="stable")[:_N_RELATIONS]]

"""Steps from an item to an entity next to it, and on to another item next to that."""

from functools import cached_property

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn

from recbole_rmcen.core.graph import distinct_rows
from recbole_rmcen.ops.sparse import SparseMatrix, row_means

_N_RELATIONS = 4


class KinStep(nn.Module):
    returns: Tensor

    def __init__(self, around: sp.csr_array) -> None:
        """`around` is items by entities, 1 where they are next to each other."""
        super().__init__()
        self._entities = np.flatnonzero(around.sum(0) > 1)
        shared = around[:, self._entities]
        self._there, self._back = row_means(shared).T, row_means(shared.T).T
        self.step = nn.Sequential(*map(SparseMatrix, (self._there, self._back)))
        # What comes back to an item is taken off, with a little more, so that rounding leaves
        # no mass where there is none.
        self._returns = self._back.multiply(self._there.T).sum(1) * (1 + 1e-5)
        returns = torch.tensor(self._returns, dtype=torch.get_default_dtype())
        self.register_buffer("returns", returns[:, None], persistent=False)

    def forward(self, masses: Tensor) -> Tensor:
        return self.step(masses).addcmul_(self.returns, masses, value=-1).relu_()

    @cached_property
    def ends(self) -> tuple[sp.csr_array, sp.csr_array]:
        """Items by entities: where a step from each item leads, and where one to it comes from."""
        return self._there.T.tocsr().astype(np.float32), self._back.tocsr().astype(np.float32)

    def without_returns(self, masses: np.ndarray, items: np.ndarray, own: np.ndarray) -> np.ndarray:
        """What others brought to `items`, which started with `own` and ended with `masses`."""
        return np.maximum(masses - self._returns[items] * own, 0)

    def of_vector(self, masses: np.ndarray) -> np.ndarray:
        ended = self._back @ (self._there @ masses)
        return self.without_returns(ended, np.arange(len(masses)), masses)

    def ways(self, starts: np.ndarray, end: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each way from one of `starts` to `end`: the start's place among them, the entity that
        it passes, and its share of that start's ways.
        """
        ways = self._there.T.tocsr()[starts].multiply(self._back.tocsr()[[end]]).tocoo()
        return ways.row, self._entities[ways.col], ways.data / ways.sum(1)[ways.row]


class Kinship(nn.Module):
    """What the channels need of the KG. No interaction has a part in it."""

    def __init__(
        self,
        triples: np.ndarray,
        n_items: int,
        n_entities: int,
        relations: np.ndarray | None = None,
    ) -> None:
        """`relations` get a step of their own; by default, those that link the most items."""
        super().__init__()
        edges = _edges(triples, n_entities)
        edges = (edges + edges.T).sign()
        around = edges[:n_items]
        self.degrees = around.sum(1)
        self.neighbour_degrees = row_means(around) @ np.log1p(edges.sum(1))
        # An item counts as next to itself, so a triple between two items links them too.
        self.by_any = KinStep((around + sp.eye_array(n_items, n_entities)).sign().tocsr())

        of_items = distinct_rows(triples[triples[:, 0] < n_items])
        self.relations = _widest_relations(of_items) if relations is None else relations
        self.steps_by_relation = [
            KinStep(_edges(of_items[of_items[:, 1] == relation], n_entities)[:n_items])
            for relation in self.relations
        ]
        self._registered = nn.ModuleList(self.steps_by_relation)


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

"""A trained model's hops for one history, and their split by the triples that they start with."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp

from recbole_rmcen.core.graph import Subgraph
from recbole_rmcen.recommender.parts import parts
from recbole_rmcen.rmcen.reach import Reach


class Shares(NamedTuple):
    """For each triple that leaves an item of the history, its share of a hop's two sums."""

    triples: np.ndarray
    products: np.ndarray
    """Of the weighted tails with a target vector."""
    weights: np.ndarray


def divisors(totals: np.ndarray | float) -> np.ndarray:
    """An empty hop has a total of 0, and stays a zero vector."""
    return np.where(np.greater(totals, 0), totals, 1)


class Tracer:
    def __init__(self, graph: Subgraph, entities: np.ndarray, weights: np.ndarray | None) -> None:
        """`weights` is exp(ρ) for each triple, or None for equal weights."""
        self.graph, self.entities, self.steps = graph, entities.astype(float), graph.steps()
        self._has_attention = weights is not None
        self._weights = np.ones(len(graph.heads)) if weights is None else weights.astype(float)

    @cached_property
    def _by_head(self) -> np.ndarray:
        """The sum of each head's weighted tails, and last, the sum of their weights."""
        graph = self.graph
        shape = (graph.n_heads, graph.n_entities)
        tails = sp.csr_array((self._weights, (graph.heads, graph.tails)), shape)
        return np.c_[tails @ self.entities, tails.sum(1)]

    def sums(self, reach: Reach, histories: sp.csr_array) -> np.ndarray:
        """Histories by hops by size + 1: a hop's vector before it is divided, and its divisor."""
        own = np.c_[histories @ self.entities[: histories.shape[1]], histories.sum(1)]
        later = (heads @ self._by_head[: heads.shape[1]] for heads in reach.heads(histories))
        return np.stack([own, *later], axis=1)

    def shares(
        self,
        items: np.ndarray,
        targets: Iterable[np.ndarray],
        discounts: list[np.ndarray] | None = None,
    ) -> Iterator[Shares]:
        """For hop 1, 2 and so on, with a row of `targets` each. Past hop 1, a triple stands for all
        that lies beyond it. `discounts` scales, for each hop, the walks that reach each head.
        """
        graph = self.graph
        first = np.flatnonzero(np.isin(graph.heads, items))
        for hop, target in enumerate(targets, start=1):
            if hop == 1:
                weights = self._weights[first]
                yield Shares(first, weights * (self.entities[graph.tails[first]] @ target), weights)
                continue
            beyond = np.c_[self._by_head[:, :-1] @ target, self._by_head[:, -1]]
            if discounts:
                beyond *= discounts[hop - 1][:, None]
            for _ in range(2, hop):
                beyond = self.steps @ beyond
            yield Shares(first, *beyond[graph.tails[first]].T)

    def discounts(self, reach: Reach, history: sp.csr_array) -> list[np.ndarray]:
        """In a set, a head counts once, so the walks that lead to it share that one count."""
        found, walks = [], np.zeros(self.graph.n_heads)
        walks[history.indices] = 1
        for heads in reach.heads(history):
            counts = np.zeros_like(walks)
            counts[heads.indices] = heads.data
            found.append(counts / np.maximum(walks, 1))
            walks = walks @ self.steps
        return found

    def triple_parts(
        self, hop: int, shares: Shares, totals: np.ndarray | float, scale: float
    ) -> pd.DataFrame:
        graph, triples = self.graph, shares.triples
        totals = divisors(totals)
        return parts(
            "triple",
            scale * shares.products / totals,
            attention=shares.weights / totals if self._has_attention else np.nan,
            item=graph.heads[triples],
            head=graph.heads[triples],
            relation=graph.relations[triples],
            tail=graph.entities[graph.tails[triples]],
            hop=hop,
        )

"""A trained model's hops in NumPy, and their split by the triples that they start with."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp

from recbole_rmcen.core.graph import Subgraph
from recbole_rmcen.core.ragged import Ragged
from recbole_rmcen.core.rows import pair_matrix, row_means
from recbole_rmcen.recommender.parts import parts
from recbole_rmcen.recommender.scorer import TrainingData
from recbole_rmcen.rmcen.neighbourhood import heads_by_hop

LEAKY_SLOPE = 0.01
_ENTITIES = "entity_embedding.weight"


class Shares(NamedTuple):
    """For each triple that leaves an item of the history, its share of a hop's two sums."""

    triples: np.ndarray
    products: np.ndarray
    """Of the weighted tails with a target vector."""
    weights: np.ndarray


class Tracer:
    def __init__(
        self, data: TrainingData, weights: Mapping[str, np.ndarray], hops: int, as_sets: bool
    ) -> None:
        """`weights` is the model's `state_dict`."""
        self.graph = graph = Subgraph.around_items(
            data.triples, data.n_items, data.n_entities, hops
        )
        self.weights, self.hops, self._as_sets = weights, hops, as_sets
        self.entities, self._steps = weights[_ENTITIES], graph.steps()
        self._has_attention = "attention.first.weight" in weights
        self.triple_weights = (
            np.exp(self._attention()) if self._has_attention else np.ones(len(graph.heads))
        )

    def _attention(self) -> np.ndarray:
        """ρ of each triple (Eq. 5-6)."""
        graph = self.graph
        own = {name.removeprefix("attention."): each for name, each in self.weights.items()}
        of_head, of_relation, of_tail = np.split(own["first.weight"].T, 3)
        values = (self.entities[: graph.n_heads] @ of_head)[graph.heads]
        values += (own["relation_embedding.weight"] @ of_relation + own["first.bias"])[
            graph.relations
        ]
        values += (self.entities @ of_tail)[graph.tails]
        values = np.maximum(values, LEAKY_SLOPE * values) @ own["second.weight"].T
        values += own["second.bias"]
        logits = np.maximum(values, LEAKY_SLOPE * values) @ own["output.weight"][0]
        return (1 + np.tanh(logits.astype(float) / 2)) / 2

    @cached_property
    def _by_head(self) -> np.ndarray:
        """The sum of each head's weighted tails, and last, the sum of their weights."""
        graph = self.graph
        shape = (graph.n_heads, graph.n_entities)
        tails = sp.csr_array((self.triple_weights, (graph.heads, graph.tails)), shape)
        return np.c_[tails @ self.entities, tails.sum(1)]

    def sums(self, histories: Ragged) -> np.ndarray:
        """Histories by hops by size + 1: a hop's vector before it is divided, and its divisor."""
        items, places = np.unique(histories.values, return_inverse=True)
        own = histories._replace(values=places).matrix(len(items)) @ self.entities[items]
        later = (heads @ self._by_head[: heads.shape[1]] for heads in self._heads(histories))
        return np.stack([np.c_[own, histories.sizes], *later], axis=1)

    def item_vectors(self) -> np.ndarray:
        """For each item, the sum of the hops that start from it alone."""
        n_items, table = self.graph.n_items, self._by_head
        vectors = self.entities[:n_items] + self.means(table[:n_items])
        for _ in range(1, self.hops):
            table = self._steps @ table
            vectors += self.means(table[:n_items])
        return vectors.astype(np.float32)

    @classmethod
    def means(cls, sums: np.ndarray) -> np.ndarray:
        return sums[..., :-1] / cls.divisors(sums[..., -1:])

    @staticmethod
    def divisors(totals: np.ndarray | float) -> np.ndarray:
        """An empty hop has a total of 0, and stays a zero vector."""
        return np.where(np.greater(totals, 0), totals, 1)

    def with_items(self, data: TrainingData) -> "Tracer":
        """A new item's own embedding is a mean of those of the items that share its entities."""
        n_known, n_entities = self.graph.n_items, data.n_entities
        table = np.zeros((n_entities, self.entities.shape[1]), self.entities.dtype)
        places = self.graph.entities
        table[places + (data.n_items - n_known) * (places >= n_known)] = self.entities

        edges = pair_matrix(data.triples[:, 0], data.triples[:, 2], (n_entities, n_entities))
        around = (edges + edges.T + sp.eye_array(n_entities, dtype=bool)).astype(float)
        related = row_means(around[n_known : data.n_items] @ row_means(around[:, :n_known]))
        table[n_known : data.n_items] = related @ table[:n_known]
        graph = Subgraph.around_items(data.triples, data.n_items, n_entities, self.hops)
        weights = {**self.weights, _ENTITIES: table[graph.entities]}
        return Tracer(data, weights, self.hops, self._as_sets)

    def shares(self, items: np.ndarray, targets: Iterable[np.ndarray]) -> Iterator[Shares]:
        """For hop 1, 2 and so on, with a row of `targets` each. Past hop 1, a triple stands for all
        that lies beyond it.
        """
        graph = self.graph
        first = np.flatnonzero(np.isin(graph.heads, items))
        discounts = self._discounts(items) if self._as_sets else None
        for hop, target in enumerate(targets, start=1):
            if hop == 1:
                weights = self.triple_weights[first]
                yield Shares(first, weights * (self.entities[graph.tails[first]] @ target), weights)
                continue
            beyond = np.c_[self._by_head[:, :-1] @ target, self._by_head[:, -1]]
            if discounts:
                beyond *= discounts[hop - 1][:, None]
            for _ in range(2, hop):
                beyond = self._steps @ beyond
            yield Shares(first, *beyond[graph.tails[first]].T)

    def _heads(self, histories: Ragged) -> Iterator[sp.csr_array]:
        seeds = histories.matrix(self.graph.n_items)
        return heads_by_hop(seeds, self._steps, self.hops, self._as_sets)

    def _discounts(self, items: np.ndarray) -> list[np.ndarray]:
        """In a set, a head counts once, so the walks that lead to it share that one count."""
        found, walks = [], np.zeros(self.graph.n_heads)
        walks[items] = 1
        for heads in self._heads(Ragged.of([items])):
            counts = np.zeros_like(walks)
            counts[heads.indices] = heads.data
            found.append(counts / np.maximum(walks, 1))
            walks = walks @ self._steps
        return found

    def triple_parts(
        self, hop: int, shares: Shares, totals: np.ndarray | float, scale: float
    ) -> pd.DataFrame:
        graph, triples = self.graph, shares.triples
        totals = self.divisors(totals)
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

"""The vector of every hop of users and items (Eq. 7-8), with no sampling."""

from typing import Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from recbole_rmcen.nn.graph import Subgraph
from recbole_rmcen.nn.reach import Reach
from recbole_rmcen.nn.sparse import SparseMatrix, select_rows

ItemHop0 = Literal["own", "seeds", "sum"]


class Hops(NamedTuple):
    vectors: Tensor
    """Hops by rows by size. An empty hop is a zero vector."""
    filled: Tensor
    """Hops by rows: whether the hop holds anything."""


class Propagation(nn.Module):
    """A softmax over the triples of a hop is a ratio of two sums, and both add up head by head."""

    def __init__(self, graph: Subgraph, reach: Reach, item_hop0: ItemHop0) -> None:
        super().__init__()
        self.reach = reach
        self.item_hop0 = item_hop0
        self.n_items = graph.n_items
        shape = (graph.n_heads, graph.n_entities)
        self.tails_by_head = SparseMatrix(
            graph.heads, graph.tails, np.ones(len(graph.heads)), shape
        )

    def forward(
        self, entities: Tensor, weights: Tensor | None, users: Tensor, items: Tensor
    ) -> tuple[Hops, Hops]:
        """The hops of `users` and `items`. `weights` is exp(ρ) per triple, or None for equal."""
        ones = entities.new_ones(len(entities), 1)
        sums = self.reach(self.tails_by_head(entities, weights))
        totals = self.reach(self.tails_by_head(ones, weights))

        own, counts = entities[: self.n_items], ones[: self.n_items]
        user_hops = [_mean(self.reach.user_seeds(own), self.reach.user_seeds(counts), users)]
        item_hops = [self._item_hop0(own, counts, items)]
        for (user_sums, item_sums), (user_totals, item_totals) in zip(sums, totals, strict=True):
            user_hops.append(_mean(user_sums, user_totals, users))
            item_hops.append(_mean(item_sums, item_totals, items))
        return _stack(user_hops), _stack(item_hops)

    def _item_hop0(self, own: Tensor, counts: Tensor, items: Tensor) -> Hops:
        if self.item_hop0 == "own":
            return Hops(select_rows(own, items), torch.ones_like(items, dtype=torch.bool))
        seeds = _mean(self.reach.item_seeds(own), self.reach.item_seeds(counts), items)
        if self.item_hop0 == "seeds":
            return seeds
        return Hops(seeds.vectors + select_rows(own, items), seeds.filled)


def _mean(sums: Tensor, totals: Tensor, rows: Tensor) -> Hops:
    totals = select_rows(totals, rows)
    filled = totals > 0
    return Hops(select_rows(sums, rows) * totals.where(filled, 1).reciprocal(), filled.squeeze(1))


def _stack(hops: list[Hops]) -> Hops:
    vectors, filled = zip(*hops, strict=True)
    return Hops(torch.stack(vectors), torch.stack(filled))

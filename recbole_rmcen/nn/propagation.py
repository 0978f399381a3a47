"""The vector of every hop of users and items (Eq. 7-8), with no sampling."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn

from recbole_rmcen.nn.graph import Subgraph
from recbole_rmcen.nn.reach import Reach
from recbole_rmcen.nn.sparse import SparseMatrix

ItemHop0 = Literal["own", "seeds", "sum"]


class Hops(NamedTuple):
    """A row for each user, then a row for each item. An empty hop is a zero vector."""

    vectors: Tensor
    """Rows by hops by size."""
    filled: Tensor
    """Rows by hops: whether the hop holds anything."""


class Propagation(nn.Module):
    """A softmax over the triples of a hop is a ratio of two sums, and both add up head by head."""

    user_seed_totals: Tensor
    item_seed_totals: Tensor

    def __init__(
        self, graph: Subgraph, reach: Reach, item_hop0: ItemHop0, friends: sp.sparray | None = None
    ) -> None:
        """`friends` is users by users: what another user's seeds weigh among one's own."""
        super().__init__()
        self.with_friends = (
            nn.Identity()
            if friends is None
            else SparseMatrix.from_scipy(friends + sp.eye_array(friends.shape[0]))
        )
        self.reach = reach
        self.item_hop0 = item_hop0
        self.n_items = graph.n_items
        self.tails_by_head = _tails_by_head(graph)

        with torch.no_grad():
            ones = torch.ones(graph.n_items, 1)
            self.register_buffer("user_seed_totals", reach.user_seeds(ones), persistent=False)
            item_totals = ones if item_hop0 == "own" else reach.item_seeds(ones)
            self.register_buffer("item_seed_totals", item_totals, persistent=False)

    def forward(
        self, entities: Tensor, weights: Tensor | None, users: Tensor, items: Tensor
    ) -> Hops:
        """`weights` is exp(ρ) for each triple, or None for equal weights."""
        own = entities[: self.n_items]
        sums = [(self.reach.user_seeds(own), self._item_seed_sums(own))]
        sums += self.reach(self.tails_by_head(entities, weights))
        totals = [(self.user_seed_totals, self.item_seed_totals)]
        totals += self.reach(self.tails_by_head(entities.new_ones(len(entities), 1), weights))

        return _means(self._gather(sums, users, items), self._gather(totals, users, items))

    def _gather(self, hops: list[tuple[Tensor, Tensor]], users: Tensor, items: Tensor) -> Tensor:
        """From each hop's tables of all users and all items, the chosen rows by hops by width."""
        pairs = [(self.with_friends(of_users), of_items) for of_users, of_items in hops]
        return _Gather.apply(users, items, *(table for pair in pairs for table in pair))

    def _item_seed_sums(self, own: Tensor) -> Tensor:
        if self.item_hop0 == "own":
            return own
        seeds = self.reach.item_seeds(own)
        return seeds if self.item_hop0 == "seeds" else seeds.addcmul(own, self.item_seed_totals)


class ItemPropagation(nn.Module):
    """The hops of every item, from the item itself: no interaction has a part in them."""

    def __init__(self, graph: Subgraph, hops: int) -> None:
        super().__init__()
        self.n_items, self.hops = graph.n_items, hops
        self.tails_by_head = _tails_by_head(graph)
        self.step = SparseMatrix.from_scipy(graph.steps())

    def forward(self, entities: Tensor, weights: Tensor | None) -> Hops:
        return _means(
            self._sums(entities, weights), self._sums(torch.ones_like(entities[:, :1]), weights)
        )

    def _sums(self, table: Tensor, weights: Tensor | None) -> Tensor:
        sums = [table, self.tails_by_head(table, weights)]
        for _ in range(1, self.hops):
            sums.append(self.step(sums[-1]))
        return torch.stack([hop[: self.n_items] for hop in sums], dim=1)


def _tails_by_head(graph: Subgraph) -> SparseMatrix:
    shape = (graph.n_heads, graph.n_entities)
    return SparseMatrix(graph.heads, graph.tails, np.ones(len(graph.heads)), shape)


def _means(sums: Tensor, totals: Tensor) -> Hops:
    filled = totals > 0
    return Hops(sums * totals.where(filled, 1).reciprocal(), filled[..., 0])


class _Gather(torch.autograd.Function):
    """No row is chosen twice, so a gradient is copied back instead of summed."""

    @staticmethod
    def forward(ctx: Any, users: Tensor, items: Tensor, *tables: Tensor) -> Tensor:
        ctx.save_for_backward(users, items)
        ctx.shapes = [table.shape for table in tables]
        gathered = tables[0].new_empty(
            len(users) + len(items), len(tables) // 2, tables[0].shape[1]
        )
        for table, (rows, part) in zip(tables, _parts(gathered, users, items), strict=True):
            part.copy_(table.index_select(0, rows))
        return gathered

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        parts = zip(
            ctx.needs_input_grad[2:], ctx.shapes, _parts(grad, *ctx.saved_tensors), strict=True
        )
        return (
            None,
            None,
            *(
                grad.new_zeros(shape).index_copy_(0, *part) if needed else None
                for needed, shape, part in parts
            ),
        )


def _parts(gathered: Tensor, users: Tensor, items: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
    for hop in gathered.unbind(1):
        yield from zip((users, items), hop.split([len(users), len(items)]), strict=True)

"""The vector of every hop of users and items (Eq. 7-8), with no sampling.

The tables here are sums whose last column is their divisor, as triple_sums.py makes them.
"""

from collections.abc import Iterator
from functools import cache
from typing import Any, Literal, NamedTuple

import scipy.sparse as sp
import torch
from torch import Tensor, nn

from recbole_rmcen.core.graph import Subgraph
from recbole_rmcen.ops.sparse import SparseMatrix, first_rows
from recbole_rmcen.rmcen.reach import Reach

ItemHop0 = Literal["own", "seeds", "sum"]


class Hops(NamedTuple):
    """A row for each user, then a row for each item. An empty hop is a zero vector."""

    vectors: Tensor
    """Rows by hops by size."""
    filled: Tensor
    """Rows by hops: whether the hop holds anything."""


class Propagation(nn.Module):
    def __init__(self, reach: Reach, item_hop0: ItemHop0, friends: sp.sparray | None) -> None:
        """`friends` is users by users: what another user's seeds weigh among one's own."""
        super().__init__()
        self.reach, self.item_hop0 = reach, item_hop0
        self.with_friends = (
            None if friends is None else SparseMatrix(friends + sp.eye_array(friends.shape[0]))
        )

    def forward(self, own: Tensor, by_head: Tensor, users: Tensor, items: Tensor) -> Hops:
        reach = self.reach
        for_users = cache(lambda matrix: matrix.of_rows(users))
        for_items = cache(lambda matrix: matrix.of_rows(items))

        def of_users(matrix: SparseMatrix, table: Tensor) -> Tensor:
            if self.with_friends is None:
                return for_users(matrix)(table)
            return for_users(self.with_friends)(matrix(table))

        if self.item_hop0 == "own":
            hop0 = own.index_select(0, items)
        else:
            hop0 = for_items(reach.item_seeds)(reach.for_item_seeds(own))
        if self.item_hop0 == "sum":
            itself = own.index_select(0, items)
            itself[:, -1] = 0
            hop0 = hop0.addcmul(itself, hop0[:, -1:].detach())
        sums = [of_users(reach.user_seeds, own), hop0]
        for users_part, (matrix, table) in reach(by_head):
            sums += [of_users(*users_part), for_items(matrix)(table)]
        return Hops(*_Means.apply(2, *sums))


class ItemPropagation(nn.Module):
    """The hops of every item, from the item itself: no interaction has a part in them."""

    def __init__(self, graph: Subgraph, hops: int) -> None:
        super().__init__()
        self.hops = hops
        self.step = SparseMatrix(graph.steps())

    def forward(self, own: Tensor, by_head: Tensor) -> Hops:
        sums = [own, by_head]
        for _ in range(1, self.hops):
            sums.append(self.step(sums[-1]))
        return Hops(*_Means.apply(1, *(first_rows(table, len(own)) for table in sums)))


class _Means(torch.autograd.Function):
    """From `n_sides` tables of sums for each hop. Each mean is written straight to its place."""

    @staticmethod
    def forward(ctx: Any, n_sides: int, *sums: Tensor) -> tuple[Tensor, Tensor]:
        ctx.sizes = [len(table) for table in sums[:n_sides]]
        shape = (sum(ctx.sizes), len(sums) // n_sides)
        totals = torch.cat([table[:, -1] for table in sums]).view(shape[::-1]).T.contiguous()
        filled = totals > 0
        scales = totals.reciprocal_().where(filled, 0)[..., None]
        means = scales.new_empty(*shape, sums[0].shape[1] - 1)
        parts = (_parts(table, ctx.sizes) for table in (scales, means))
        for table, scale, into in zip(sums, *parts, strict=True):
            torch.mul(table[:, :-1], scale, out=into)
        ctx.save_for_backward(means, scales)
        ctx.mark_non_differentiable(filled)
        return means, filled

    @staticmethod
    def backward(ctx: Any, grad: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
        means, scales = ctx.saved_tensors
        of_totals = (grad * means).sum(2, keepdim=True).mul_(scales).neg_()
        grads = []
        parts = (_parts(table, ctx.sizes) for table in (grad, scales, of_totals))
        for part, scale, of_total in zip(*parts, strict=True):
            grads.append(table := part.new_empty(len(part), part.shape[1] + 1))
            torch.mul(part, scale, out=table[:, :-1])
            table[:, -1:] = of_total
        return None, *grads


def _parts(table: Tensor, sizes: list[int]) -> Iterator[Tensor]:
    for hop in table.unbind(1):
        yield from hop.split(sizes)

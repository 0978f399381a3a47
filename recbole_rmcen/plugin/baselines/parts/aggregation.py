"""Parts of the models that fold a sampled tree into its root: COAT, CG-KGR and LKGR."""

from collections.abc import Callable
from typing import Literal

import torch
from torch import Tensor, nn

Aggregator = Literal["sum", "concat", "neighbor"]


def fold(hops: list[Tensor], update: Callable[[int, int, Tensor, Tensor], Tensor]) -> list[Tensor]:
    """The root's vector after each layer. Every hop ends in the axes nodes and size.

    `update(layer, hop, nodes, children)` gives the nodes' next vectors; `children` ends in the
    axes nodes, neighbours and size. Each layer uses up the deepest hop.
    """
    roots = []
    for layer in range(len(hops) - 1):
        hops = [
            update(layer, hop, nodes, hops[hop + 1].unflatten(-2, (nodes.shape[-2], -1)))
            for hop, nodes in enumerate(hops[:-1])
        ]
        roots.append(hops[0].squeeze(-2))
    return roots


def activation(layer: int, depth: int) -> Callable[[Tensor], Tensor]:
    return torch.tanh if layer == depth - 1 else torch.relu


class Combine(nn.Module):
    """W agg(own, *neighbourhoods) + b. `neighbor` leaves the node's own vector out."""

    def __init__(self, size: int, aggregator: Aggregator, n_neighbourhoods: int = 1) -> None:
        super().__init__()
        self.aggregator = aggregator
        n_parts = 1 + n_neighbourhoods if aggregator == "concat" else 1
        self.linear = nn.Linear(n_parts * size, size)

    def forward(self, own: Tensor, *neighbourhoods: Tensor) -> Tensor:
        first, *rest = neighbourhoods if self.aggregator == "neighbor" else (own, *neighbourhoods)
        if self.aggregator == "concat":
            return self.linear(torch.cat(torch.broadcast_tensors(first, *rest), dim=-1))
        return self.linear(sum(rest, first))


class RelationMatrices(nn.Module):
    """A matrix W_r for each relation. Vectors are grouped by relation, so that no matrix is
    copied for each triple.
    """

    def __init__(self, n_relations: int, size: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(n_relations, size, size))
        for matrix in self.weight.data:
            nn.init.xavier_uniform_(matrix)

    def keys(self, relations: Tensor, tails: Tensor, n_heads: int = 1) -> Tensor:
        """k with k_j · x = the part of (W_r x) · t that lies in attention head j.

        The result has an axis of heads before the last. `relations` broadcasts against `tails`.
        """
        size, flat = tails.shape[-1], relations.expand(tails.shape[:-1]).reshape(-1)
        in_order, order = flat.sort(stable=True)
        used, counts = in_order.unique_consecutive(return_counts=True)
        by_head = tails.reshape(len(flat), n_heads, -1).index_select(0, order).transpose(0, 1)
        matrices = self.weight.index_select(0, used).view(len(used), n_heads, -1, size)
        groups = zip(by_head.split(counts.tolist(), dim=1), matrices, strict=True)
        keys = torch.cat([group.bmm(matrix).transpose(0, 1) for group, matrix in groups])
        return keys.index_select(0, order.argsort()).view(*tails.shape[:-1], n_heads, size)

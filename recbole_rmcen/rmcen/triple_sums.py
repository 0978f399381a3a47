"""All that propagation takes from the entities: the items' own rows, and a sum for each head.

A softmax over the triples of a hop is a ratio of two sums, and both add up head by head. Each
table has one more column for the divisor, so one sparse product carries both.
"""

from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from recbole_rmcen.core.graph import Subgraph
from recbole_rmcen.ops.precision import full_precision
from recbole_rmcen.ops.sparse import Reweighted, pair_products
from recbole_rmcen.rmcen.attention import TripleAttention


class TripleSums(Reweighted):
    """Heads by entities, with an entry for each triple."""

    heads: Tensor

    def __init__(self, graph: Subgraph) -> None:
        starts = np.searchsorted(graph.heads, np.arange(graph.n_heads + 1))
        entries = np.ones(len(graph.heads), np.float32), graph.tails, starts
        super().__init__(sp.csr_array(entries, (graph.n_heads, graph.n_entities)))
        self.keep("heads", graph.heads, torch.int32)
        self.n_items = graph.n_items

    def tables(self, entities: Tensor, attention: TripleAttention | None) -> tuple[Tensor, Tensor]:
        """[e ‖ 1] for each item, and Σ exp(ρ) [t ‖ 1] over the triples of each head."""
        parameters = () if attention is None else attention.parameters()
        with full_precision(entities):
            return _Tables.apply(self, attention, entities, *parameters)


class _Tables(torch.autograd.Function):
    """The entities have four uses, whose gradients go into one table."""

    @staticmethod
    def forward(
        ctx: Any, sums: TripleSums, attention: TripleAttention | None, entities: Tensor, *_: Tensor
    ) -> tuple[Tensor, Tensor]:
        ctx.sums, ctx.attention, weights = sums, attention, sums.values
        if attention is not None:
            ctx.layers = attention(entities)
            weights = ctx.layers.attention.exp()  # ρ lies in (0, 1), so this cannot overflow.
        ctx.save_for_backward(entities, weights)
        weighted, ones = sums.by_row._replace(values=weights), torch.ones_like(entities[:, :1])
        return (
            torch.cat([entities[: sums.n_items], ones[: sums.n_items]], dim=1),
            torch.cat([weighted.times(entities), weighted.times(ones)], dim=1),
        )

    @staticmethod
    def backward(ctx: Any, of_items: Tensor, of_heads: Tensor) -> tuple[Tensor | None, ...]:
        (entities, weights), sums, attention = ctx.saved_tensors, ctx.sums, ctx.attention
        of_tails = of_heads[:, :-1].contiguous()
        weighted = sums.by_column if attention is None else sums.transposed_with(weights)
        entities_grad = weighted.times(of_tails)
        entities_grad[: len(of_items)] += of_items[:, :-1]
        if attention is None:
            return None, None, entities_grad
        grad = pair_products(of_tails, sums.heads, entities, sums.columns)
        grad.add_(of_heads[:, -1].contiguous().index_select(0, sums.heads)).mul_(weights)
        others = attention.gradients(entities, ctx.layers, grad, entities_grad)
        del ctx.layers
        return None, None, entities_grad, *others

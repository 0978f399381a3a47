"""Knowledge-aware attention (Eq. 5-6), once per distinct triple."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu_, linear

from recbole_rmcen.core.graph import Subgraph
from recbole_rmcen.ops.sparse import SparseMatrix
from recbole_rmcen.rmcen.tracing import LEAKY_SLOPE

_FLOATS_IN_CACHE = 1 << 18


class Layers(NamedTuple):
    """Each has a row for each triple."""

    first: Tensor
    second: Tensor
    attention: Tensor


class TripleAttention(nn.Module):
    """ρ = σ(W2 LeakyReLU(W1 LeakyReLU(W0 [h ‖ r ‖ t] + d0) + d1)) for every triple of a graph.

    It is bound by memory, not arithmetic, so its gradient is written out: that makes one table
    of a row per triple where autograd makes four.
    """

    def __init__(self, graph: Subgraph, n_relations: int, size: int, width: int) -> None:
        super().__init__()
        self.relation_embedding = nn.Embedding(n_relations, size)
        self.first = nn.Linear(3 * size, width)
        self.second = nn.Linear(width, width)
        self.output = nn.Linear(width, 1, bias=False)
        self._sizes = [graph.n_heads, n_relations, graph.n_entities]
        offsets = np.cumsum([0, *self._sizes])
        parts = (np.c_[graph.heads, graph.relations, graph.tails] + offsets[:3]).ravel()
        entries = np.ones(len(parts), np.float32), parts, np.arange(0, len(parts) + 1, 3)
        self.add_parts = SparseMatrix(sp.csr_array(entries, (len(graph.heads), offsets[3])))

    @torch.no_grad()
    def forward(self, entities: Tensor) -> Layers:
        # W0 [h ‖ r ‖ t] is a sum of three products, each taken once per entity or relation.
        parts = entities.new_empty(sum(self._sizes), self.first.out_features)
        of_kinds = parts.split(self._sizes)
        for table, weight, into in zip(*self._inputs(entities), of_kinds, strict=True):
            torch.mm(table, weight.T, out=into)
        of_kinds[1].add_(self.first.bias)
        first = leaky_relu_(self.add_parts(parts), LEAKY_SLOPE)
        second = leaky_relu_(linear(first, self.second.weight, self.second.bias), LEAKY_SLOPE)
        return Layers(first, second, (second @ self.output.weight[0]).sigmoid_())

    def gradients(
        self, entities: Tensor, layers: Layers, grad: Tensor, entities_grad: Tensor
    ) -> list[Tensor]:
        """From that of ρ, those of `parameters()`. The entities' is added to `entities_grad`."""
        weight, bias, output = self.second.weight, self.second.bias, self.output.weight[0]
        grad = torch.ops.aten.sigmoid_backward(grad, layers.attention)
        through_relu = torch.ops.aten.leaky_relu_backward
        # `output` scales every triple's gradient alike, so it is folded into the small matrices.
        scaled_weight = output[:, None] * weight
        weight_grad, bias_grad = torch.zeros_like(weight), torch.zeros_like(bias)
        first_grad = torch.empty_like(layers.first)
        step = _FLOATS_IN_CACHE // len(output) + 1 if grad.is_cpu else max(len(grad), 1)
        blocks = (table.split(step) for table in (grad, layers.first, layers.second, first_grad))
        for grads, firsts, seconds, into in zip(*blocks, strict=True):
            second_grads = through_relu(
                grads[:, None].expand_as(seconds), seconds, LEAKY_SLOPE, True
            )
            bias_grad += second_grads.sum(0)
            weight_grad.addmm_(second_grads.T, firsts)
            torch.mm(second_grads, scaled_weight, out=into)
            through_relu.grad_input(into, firsts, LEAKY_SLOPE, True, grad_input=into)

        parts = self.add_parts.by_column.times(first_grad).split(self._sizes)
        tables, weights = self._inputs(entities)
        entities_grad[: len(parts[0])].addmm_(parts[0], weights[0])
        entities_grad.addmm_(parts[2], weights[2])
        return [
            parts[1] @ weights[1],
            torch.cat([table.T @ part for table, part in zip(tables, parts, strict=True)]).T,
            parts[1].sum(0),
            weight_grad * output[:, None],
            bias_grad * output,
            # LeakyReLU(x) is x times its slope, so this needs no pass over the triples.
            ((weight_grad * weight).sum(1) + bias_grad * bias)[None],
        ]

    def _inputs(self, entities: Tensor) -> tuple[list[Tensor], tuple[Tensor, ...]]:
        """The heads, the relations and the tails, and the part of W0 for each."""
        tables = [entities[: self._sizes[0]], self.relation_embedding.weight, entities]
        return tables, self.first.weight.chunk(3, dim=1)

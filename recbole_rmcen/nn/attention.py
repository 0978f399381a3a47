"""Knowledge-aware attention (Eq. 5-6), once per distinct triple."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu_, linear

from recbole_rmcen.nn.graph import Subgraph
from recbole_rmcen.nn.sparse import SparseMatrix

_SLOPE = 0.01
_FLOATS_IN_CACHE = 1 << 18


class TripleAttention(nn.Module):
    """ρ = σ(W2 LeakyReLU(W1 LeakyReLU(W0 [h ‖ r ‖ t] + d0) + d1)) for every triple of a graph."""

    def __init__(self, graph: Subgraph, n_relations: int, size: int, width: int) -> None:
        super().__init__()
        self.n_heads = graph.n_heads
        self.relation_embedding = nn.Embedding(n_relations, size)
        self.first = nn.Linear(3 * size, width)
        self.second = nn.Linear(width, width)
        self.output = nn.Linear(width, 1, bias=False)
        offsets = np.cumsum([0, graph.n_heads, n_relations, graph.n_entities])
        parts = (np.c_[graph.heads, graph.relations, graph.tails] + offsets[:3]).ravel()
        triples = np.arange(len(parts)) // 3
        shape = (len(graph.heads), int(offsets[3]))
        self.add_parts = SparseMatrix(triples, parts, np.ones(len(parts)), shape)

    def forward(self, entities: Tensor) -> Tensor:
        for_heads, for_relations, for_tails = self.first.weight.chunk(3, dim=1)
        with torch.autocast(entities.device.type, enabled=False):
            relations = linear(self.relation_embedding.weight, for_relations, self.first.bias)
            layers = (self.second.weight, self.second.bias, self.output.weight[0])
            return _Logits.apply(self, entities, relations, for_heads, for_tails, *layers).sigmoid()


class _Logits(torch.autograd.Function):
    """The network below the sigmoid.

    It is bound by memory, not arithmetic, so the gradient is written out: it makes one table
    of a row per triple where autograd makes four.
    """

    @staticmethod
    def forward(ctx: Any, network: TripleAttention, *tensors: Tensor) -> Tensor:
        entities, relations, for_heads, for_tails, weight, bias, output = tensors
        ctx.network, ctx.sizes = network, (network.n_heads, len(relations), len(entities))
        # W0 [h ‖ r ‖ t] is a sum of three products, each taken once per entity or relation.
        parts = entities.new_empty(sum(ctx.sizes), len(output))
        of_heads, of_relations, of_tails = parts.split(ctx.sizes)
        torch.mm(entities[: network.n_heads], for_heads.T, out=of_heads)
        of_relations.copy_(relations)
        torch.mm(entities, for_tails.T, out=of_tails)
        first = leaky_relu_(network.add_parts(parts), _SLOPE)
        second = leaky_relu_(linear(first, weight, bias), _SLOPE)
        ctx.save_for_backward(entities, for_heads, for_tails, weight, output, first, second)
        return second @ output

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        entities, for_heads, for_tails, weight, output, first, second = ctx.saved_tensors
        through_relu = torch.ops.aten.leaky_relu_backward
        # `output` scales every triple's gradient alike, so it is folded into the small matrices.
        scaled_weight = output[:, None] * weight
        weight_grad = torch.zeros_like(weight)
        bias_grad, output_grad = torch.zeros_like(output), torch.zeros_like(output)
        first_grad = torch.empty_like(first)
        step = max(len(grad), 1) if grad.is_cuda else _FLOATS_IN_CACHE // len(output) + 1
        blocks = (table.split(step) for table in (grad, first, second, first_grad))
        for grads, firsts, seconds, into in zip(*blocks, strict=True):
            output_grad.addmv_(seconds.T, grads)
            second_grads = through_relu(grads[:, None].expand_as(seconds), seconds, _SLOPE, True)
            bias_grad += second_grads.sum(0)
            weight_grad.addmm_(second_grads.T, firsts)
            torch.mm(second_grads, scaled_weight, out=into)
            through_relu.grad_input(into, firsts, _SLOPE, True, grad_input=into)

        parts = ctx.network.add_parts.transposed_times(first_grad)
        of_heads, of_relations, of_tails = parts.split(ctx.sizes)
        entities_grad = of_tails @ for_tails
        entities_grad[: len(of_heads)].addmm_(of_heads, for_heads)
        return (
            None,
            entities_grad,
            of_relations,
            of_heads.T @ entities[: len(of_heads)],
            of_tails.T @ entities,
            weight_grad * output[:, None],
            bias_grad * output,
            output_grad,
        )

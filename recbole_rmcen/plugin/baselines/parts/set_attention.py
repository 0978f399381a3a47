"""Attention over sampled sets of triples, by head and relation, as CKAN and KGIC have it."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding

from recbole_rmcen.ops.sparse import Compressed, by_row, distinct, pair_products
from recbole_rmcen.plugin.baselines.parts.neighbours import Triples


class SetAttention(nn.Module):
    """A set's vector is Σ softmax(network([h ‖ r])) t.

    The network runs once per distinct pair of head and relation, and no tail is gathered.
    """

    pair_of_triple: Tensor
    pairs: Tensor

    def __init__(self, triples: Triples, n_relations: int, size: int, network: nn.Module) -> None:
        super().__init__()
        self.triples, self.network = triples, network
        self.relation_embedding = nn.Embedding(n_relations, size)
        by_triple = torch.stack([triples.heads, triples.relations], dim=1)
        keys = triples.heads * n_relations + triples.relations
        _, pair_of_triple, counts = keys.unique_consecutive(return_inverse=True, return_counts=True)
        self.register_buffer("pair_of_triple", pair_of_triple, persistent=False)
        self.register_buffer("pairs", by_triple[counts.cumsum(0) - 1], persistent=False)

    def forward(self, entities: Tensor, *samples: Tensor) -> list[Tensor]:
        """Each sample is rows by hops by triples, and gives rows by hops by size."""
        triples = torch.cat([sample.ravel() for sample in samples])
        used, places = distinct(self.pair_of_triple.index_select(0, triples), len(self.pairs))
        heads, relations = self.pairs[used].T
        inputs = torch.cat([embedding(heads, entities), self.relation_embedding(relations)], dim=1)
        logits = self.network(inputs).ravel().to(entities.dtype).index_select(0, places)
        tails = self.triples.tails.index_select(0, triples)

        sizes, vectors = [sample.numel() for sample in samples], []
        for sample, *parts in zip(samples, tails.split(sizes), logits.split(sizes), strict=True):
            ids, scores = (part.view(-1, sample.shape[2]) for part in parts)
            sums = weighted_sums(ids, scores.softmax(1), entities)
            vectors.append(sums.unflatten(0, sample.shape[:2]))
        return vectors


def weighted_sums(ids: Tensor, weights: Tensor, table: Tensor) -> Tensor:
    """Σ weight · table[id] along each row of `ids`."""
    return _WeightedSums.apply(ids, weights, table)


class _WeightedSums(torch.autograd.Function):
    """embedding_bag's own gradient sorts the ids by comparing, and adds the rows one by one."""

    @staticmethod
    def forward(ctx: Any, ids: Tensor, weights: Tensor, table: Tensor) -> Tensor:
        ctx.save_for_backward(ids, weights, table)
        starts = ids.shape[1] * torch.arange(len(ids) + 1, device=ids.device)
        return Compressed(ids.ravel(), starts, weights.ravel()).times(table)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor | None, Tensor]:
        (ids, weights, table), grad = ctx.saved_tensors, grad.contiguous()
        rows = torch.arange(len(ids), device=ids.device)[:, None].expand_as(ids).ravel()
        order, starts = by_row(ids.ravel(), len(table))
        columns, values = (each.index_select(0, order) for each in (rows, weights.ravel()))
        of_weights = None
        if ctx.needs_input_grad[1]:
            of_weights = pair_products(grad, rows, table, ids.ravel()).view_as(weights)
        return None, of_weights, Compressed(columns, starts, values).times(grad)

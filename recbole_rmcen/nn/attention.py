"""Knowledge-aware attention (Eq. 5-6), once per distinct triple."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu, linear

from recbole_rmcen.nn.graph import Subgraph
from recbole_rmcen.nn.sparse import SparseMatrix


class TripleAttention(nn.Module):
    """ρ = σ(W2 LeakyReLU(W1 LeakyReLU(W0 [h ‖ r ‖ t] + d0) + d1)) for every triple of a graph."""

    def __init__(self, graph: Subgraph, n_relations: int, size: int) -> None:
        super().__init__()
        self.n_heads = graph.n_heads
        self.relation_embedding = nn.Embedding(n_relations, size)
        self.first = nn.Linear(3 * size, size)
        self.second = nn.Linear(size, size)
        self.output = nn.Linear(size, 1, bias=False)
        offsets = np.cumsum([0, graph.n_heads, n_relations, graph.n_entities])
        parts = (np.c_[graph.heads, graph.relations, graph.tails] + offsets[:3]).ravel()
        triples = np.arange(len(parts)) // 3
        shape = (len(graph.heads), int(offsets[3]))
        self.add_parts = SparseMatrix(triples, parts, np.ones(len(parts)), shape)

    def forward(self, entities: Tensor) -> Tensor:
        # W0 [h ‖ r ‖ t] is a sum of three products, each taken once per entity or relation.
        for_heads, for_relations, for_tails = self.first.weight.chunk(3, dim=1)
        parts = [
            linear(entities[: self.n_heads], for_heads),
            linear(self.relation_embedding.weight, for_relations, self.first.bias),
            linear(entities, for_tails),
        ]
        hidden = leaky_relu(self.add_parts(torch.cat(parts)), inplace=True)
        hidden = leaky_relu(self.second(hidden), inplace=True)
        return self.output(hidden).squeeze(1).sigmoid()

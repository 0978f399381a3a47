"""CKAN: Wang, Lin, Tan, Chen and Liu, SIGIR 2020.

A user's seeds are its items; an item's are all items of its users. S_l is a sample of the triples
that start at the seeds (l = 1) or at the tails of S_(l-1):

    π(h, r) = σ(W2 ReLU(W1 ReLU(W0 [h ‖ r])))
    z_l     = Σ softmax(π(h, r)) t  over S_l
    user    = [mean of its seeds ‖ z_1 ‖ ... ‖ z_L]
    item    = [its own embedding ‖ z_1 ‖ ... ‖ z_L]
    score   = user · item
"""

from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from recbole.model.init import xavier_uniform_initialization
from torch import Tensor, nn

from recbole_rmcen.core.rows import item_baskets, row_means
from recbole_rmcen.ops.sparse import SparseMatrix
from recbole_rmcen.plugin.base import BaselineSettings, Depth, Size, VectorRecommender
from recbole_rmcen.plugin.baselines.parts.neighbours import Triples, reached
from recbole_rmcen.plugin.baselines.parts.set_attention import SetAttention


class CKANSettings(BaselineSettings):
    n_layers: Depth
    user_set_size: Size
    item_set_size: Size


class CKAN(VectorRecommender):
    settings_class = CKANSettings
    settings: CKANSettings
    user_sets: Tensor
    item_sets: Tensor

    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__(config, dataset)
        settings, size = self.settings, self.settings.embedding_size
        history, triples = self.read(dataset)
        graph, generator = Triples(triples, self.n_entities), np.random.default_rng(config["seed"])

        def sample(set_size: int, *path: sp.csr_array) -> Tensor:
            hops = settings.n_layers
            return torch.cat(
                [graph.sample_hops(s, hops, set_size, generator) for s in reached(*path)]
            )

        baskets = item_baskets(history)
        self.register_buffer("user_sets", sample(settings.user_set_size, history))
        self.register_buffer(
            "item_sets", sample(settings.item_set_size, baskets.T.tocsr(), baskets)
        )
        self.history_mean = SparseMatrix(row_means(history))

        self.entity_embedding = nn.Embedding(self.n_entities, size)
        network = nn.Sequential(
            *(nn.Linear(2 * size, size, bias=False), nn.ReLU()),
            *(nn.Linear(size, size, bias=False), nn.ReLU()),
            *(nn.Linear(size, 1, bias=False), nn.Sigmoid()),
        )
        self.attention = SetAttention(graph, self.n_relations, size, network)
        self.apply(xavier_uniform_initialization)

    def encode(self, users: Tensor, items: Tensor) -> tuple[Tensor, Tensor]:
        entities = self.entity_embedding.weight
        of_users, of_items = self.attention(entities, self.user_sets[users], self.item_sets[items])
        seeds = self.history_mean(entities[: self.n_items]).index_select(0, users)
        return (
            torch.cat([seeds, of_users.flatten(1)], dim=1),
            torch.cat([self.entity_embedding(items), of_items.flatten(1)], dim=1),
        )

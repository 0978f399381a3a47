"""The layout that CG-KGR and LKGR share: users, items and entities, with sampled neighbours."""

from typing import Any

import numpy as np
from recbole.model.init import xavier_uniform_initialization
from torch import Tensor, nn

from recbole_rmcen.plugin.base import TorchRecommender, TreeSettings
from recbole_rmcen.plugin.baselines.parts.aggregation import Aggregator, Combine, RelationMatrices
from recbole_rmcen.plugin.baselines.parts.neighbours import Tree, sample_columns


class TripartiteSettings(TreeSettings):
    aggregator: Aggregator


class Tripartite(TorchRecommender):
    settings: TripartiteSettings
    items_of_user: Tensor
    users_of_item: Tensor

    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__(config, dataset)
        size, n_neighbors = self.settings.embedding_size, self.settings.n_neighbors
        aggregator, (history, triples) = self.settings.aggregator, self.read(dataset)
        generator = np.random.default_rng(config["seed"])
        for name, matrix in (("items_of_user", history), ("users_of_item", history.T.tocsr())):
            self.register_buffer(name, sample_columns(matrix, n_neighbors, generator))
        self.tree = Tree(triples, self.n_entities, n_neighbors, generator)

        self.user_embedding = nn.Embedding(self.n_users, size)
        self.entity_embedding = nn.Embedding(self.n_entities, size)
        self.interaction = nn.Linear(size, size, bias=False)
        """W_r of the relation between a user and an item."""
        self.relations = RelationMatrices(self.n_relations, size)
        self.user_layer = Combine(size, aggregator)
        # The last layer of an item's tree takes in the item's users too.
        inner = (Combine(size, aggregator) for _ in range(1, self.settings.n_layers))
        self.layers = nn.ModuleList([*inner, Combine(size, aggregator, n_neighbourhoods=2)])
        self.apply(xavier_uniform_initialization)

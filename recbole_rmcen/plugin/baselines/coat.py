"""COAT: Dai, Wu, Fan, Li, Liu, Zhang, Wang, Lin and Yang, Pattern Recognition 128, 2022.

With Â the user-item graph with self-loops, each row summing to 1, and E its nodes' embeddings:

    C       = E + dropout(LeakyReLU(Â^S E W + b))
    π       = w3 · (LeakyReLU(W1 (u + h + r + t)) + LeakyReLU(W2 (u ⊙ h ⊙ r ⊙ t)))
    h      <- act(W_l (h + Σ softmax(π) t) + b_l),  over a sampled tree of the item's triples
    K       = the item's embedding + its vector after each layer
    score   = C_user · (α C_item + (1 - α) K)
"""

from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from pydantic import Field
from recbole.model.init import xavier_uniform_initialization
from torch import Tensor, nn
from torch.nn.functional import dropout, leaky_relu

from recbole_rmcen.core.rows import row_means
from recbole_rmcen.ops.sparse import Reweighted
from recbole_rmcen.plugin.base import PairRecommender, Share, TreeSettings
from recbole_rmcen.plugin.baselines.parts.aggregation import Combine, activation, fold
from recbole_rmcen.plugin.baselines.parts.neighbours import Tree

_SLOPE = 0.2


class COATSettings(TreeSettings):
    smoothing_steps: int = Field(ge=1, le=64)
    alpha: float = Field(ge=0, le=1)
    edge_dropout: Share
    message_dropout: Share


class COAT(PairRecommender):
    settings_class = COATSettings
    settings: COATSettings

    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__(config, dataset)
        settings, size = self.settings, self.settings.embedding_size
        history, triples = self.read(dataset)
        edges = sp.block_array([[None, history], [history.T, None]])
        self.smooth = Reweighted(
            row_means(edges + sp.eye_array(edges.shape[0])).tocsr().sorted_indices()
        )
        generator = np.random.default_rng(config["seed"])
        self.tree = Tree(triples, self.n_entities, settings.n_neighbors, generator)

        self.user_embedding = nn.Embedding(self.n_users, size)
        self.entity_embedding = nn.Embedding(self.n_entities, size)
        self.relation_embedding = nn.Embedding(self.n_relations, size)
        self.convolution = nn.Linear(size, size)
        self.of_sum = nn.Linear(size, size, bias=False)
        self.of_product = nn.Linear(size, size, bias=False)
        self.attention = nn.Linear(size, 1, bias=False)
        self.layers = nn.ModuleList(Combine(size, "sum") for _ in range(settings.n_layers))
        self.apply(xavier_uniform_initialization)

    def encode(self, users: Tensor, items: Tensor) -> tuple[Tensor, Tensor]:
        """A user's row is [u ‖ C_user]; an item's is C_item."""
        settings, rows = self.settings, torch.cat([users, items + self.n_users])
        nodes = torch.cat(
            [self.user_embedding.weight, self.entity_embedding.weight[: self.n_items]]
        )
        own, edges = nodes.index_select(0, rows), self.smooth.values
        smooth = self.smooth.with_values(dropout(edges, settings.edge_dropout, self.training))
        for _ in range(settings.smoothing_steps):
            nodes = smooth(nodes)
        message = leaky_relu(self.convolution(nodes.index_select(0, rows)), _SLOPE)
        mixed = own + dropout(message, settings.message_dropout, self.training)
        return torch.cat([own, mixed], dim=1)[: len(users)], mixed[len(users) :]

    def match(self, user_rows: Tensor, item_rows: Tensor, items: Tensor) -> Tensor:
        own, collaborative = user_rows.chunk(2, dim=2)
        depth, alpha, user = self.settings.n_layers, self.settings.alpha, own[:, :, None, None]
        entities, relations = self.tree(items, depth)

        def update(layer: int, hop: int, heads: Tensor, tails: Tensor) -> Tensor:
            # The axes are items, users, heads, tails and size. The user comes in last, so that
            # the rest is computed once for all users.
            head, relation = heads.unsqueeze(3), self.relation_embedding(relations[hop])[:, None]
            of_sum = self.of_sum(head + relation + tails) + self.of_sum(user)
            of_product = self.of_product(head * relation * tails * user)
            hidden = leaky_relu(of_sum, _SLOPE, True) + leaky_relu(of_product, _SLOPE, True)
            weights = self.attention(hidden).squeeze(4).softmax(3)
            gathered = torch.einsum("iuht,iuhtd->iuhd", weights, tails)
            return activation(layer, depth)(self.layers[layer](heads, gathered))

        hops = [self.entity_embedding(hop)[:, None] for hop in entities]
        knowledge = sum(fold(hops, update), hops[0].squeeze(2))
        return (collaborative * (alpha * item_rows[:, None] + (1 - alpha) * knowledge)).sum(2)

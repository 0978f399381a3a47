"""RMCEN: Wang, Zhou, Zhang and Ma, CMC 78(1), 2024, doi 10.32604/cmc.2023.046560.

With z_l the vector of hop l = 0..L of a user or an item, and z'_l its second view:

    z_l   = Σ softmax(ρ(h, r, t)) t  over the triples of hop l        Eq. 1-8
    e*    = [2 z_0 ‖ z_1 + z'_1 ‖ ... ‖ z_L + z'_L]                   Eq. 12-16
    score = e*_user · e*_item                                         Eq. 17
    CL    = mean of -log softmax_j(cos(z_k, z'_j) / τ)[k]             Eq. 9-11
    loss  = BPR + λ1 (CL_users + CL_items) + λ2 ‖Θ‖²                  Eq. 18-19

Outside the loss, z' = z. docs/model.md gives the readings where the paper is unclear.
"""

from typing import Any, Literal

import numpy as np
import torch
from pydantic import BaseModel, Field, NonNegativeFloat, PositiveFloat
from recbole.data.interaction import Interaction
from recbole.model.init import xavier_uniform_initialization
from torch import Tensor, nn
from torch.nn.functional import dropout

from recbole_rmcen.models.vector import VectorRecommender
from recbole_rmcen.nn import losses, views
from recbole_rmcen.nn.attention import TripleAttention
from recbole_rmcen.nn.graph import Subgraph
from recbole_rmcen.nn.propagation import Hops, ItemHop0, Propagation
from recbole_rmcen.nn.reach import Sets, Walks, history_matrix
from recbole_rmcen.nn.sparse import select_rows


class RMCENSettings(BaseModel, allow_inf_nan=False):
    """properties/RMCEN.yaml holds the defaults and says what each setting is."""

    embedding_size: int = Field(ge=1)
    n_layers: int = Field(ge=1, le=6)
    neighbourhood: Literal["walks", "sets"]
    item_hop0: ItemHop0
    use_attention: bool
    contrast: Literal["both", "users", "items", "none"]
    contrast_negatives: Literal["hops", "batch"]
    view: Literal["noise", "gaussian", "dropout"]
    noise_eps: NonNegativeFloat
    view_dropout: float = Field(ge=0, lt=1)
    temperature: PositiveFloat
    cl_weight: NonNegativeFloat
    reg_weight: NonNegativeFloat


class RMCEN(VectorRecommender):
    settings_class = RMCENSettings

    def __init__(self, config: Any, dataset: Any) -> None:
        """`dataset` holds the training positives and the knowledge graph."""
        super().__init__(config, dataset)
        self.settings = settings = RMCENSettings(
            **{key: config[key] for key in RMCENSettings.model_fields}
        )
        users, items = (dataset.inter_feat[key].numpy() for key in (self.USER_ID, self.ITEM_ID))
        history = history_matrix(users, items, (self.n_users, self.n_items))
        triples = np.c_[dataset.head_entities, dataset.relations, dataset.tail_entities]
        self.graph = graph = Subgraph.around_items(
            triples, self.n_items, self.n_entities, settings.n_layers
        )
        reach = Walks if settings.neighbourhood == "walks" else Sets

        self.entity_embedding = nn.Embedding(graph.n_entities, settings.embedding_size)
        self.attention = (
            TripleAttention(graph, self.n_relations, settings.embedding_size)
            if settings.use_attention
            else None
        )
        self.propagation = Propagation(
            graph, reach(history, graph, settings.n_layers), settings.item_hop0
        )
        self.apply(xavier_uniform_initialization)

    def forward(self) -> tuple[Tensor, Tensor]:
        device = self.entity_embedding.weight.device
        users, items = self._hops(
            torch.arange(self.n_users, device=device), torch.arange(self.n_items, device=device)
        )
        return _final(users.vectors, users.vectors), _final(items.vectors, items.vectors)

    def calculate_loss(self, interaction: Interaction) -> Tensor:
        users, user_rows = interaction[self.USER_ID].unique(return_inverse=True)
        pairs = torch.stack([interaction[self.ITEM_ID], interaction[self.NEG_ITEM_ID]])
        items, (positive_rows, negative_rows) = pairs.unique(return_inverse=True)
        user_hops, item_hops = self._hops(users, items)
        user_vectors, user_contrast = self._contrast(user_hops, "users")
        item_vectors, item_contrast = self._contrast(item_hops, "items")

        gaps = select_rows(item_vectors, positive_rows) - select_rows(item_vectors, negative_rows)
        return (
            losses.bpr((select_rows(user_vectors, user_rows) * gaps).sum(1))
            + self.settings.cl_weight * (user_contrast + item_contrast)
            + self.settings.reg_weight * losses.squared_norm(self.parameters())
        )

    def _hops(self, users: Tensor, items: Tensor) -> tuple[Hops, Hops]:
        entities = self.entity_embedding.weight
        # ρ lies in (0, 1), so its exponential needs no guard against overflow.
        weights = None if self.attention is None else self.attention(entities).exp()
        return self.propagation(entities, weights, users, items)

    def _contrast(self, hops: Hops, side: str) -> tuple[Tensor, Tensor | float]:
        """One side's final vectors in training, and its contrastive term."""
        settings = self.settings
        if settings.contrast not in (side, "both"):
            return _final(hops.vectors, hops.vectors), 0.0
        if settings.view == "dropout":
            second = dropout(hops.vectors, settings.view_dropout)
        else:
            noise = views.uniform_noise if settings.view == "noise" else views.gaussian_noise
            second = noise(hops.vectors, settings.noise_eps)
        by_hop = settings.contrast_negatives == "hops"
        info_nce = losses.contrast_hops if by_hop else losses.contrast_rows
        term = info_nce(hops.vectors, second, hops.filled, settings.temperature)
        return _final(hops.vectors, second), term


def _final(vectors: Tensor, second: Tensor) -> Tensor:
    """e*, rows by (L + 1) · size, from two views that are hops by rows by size."""
    first, *later = vectors.unbind()
    return torch.cat([2 * first, *map(torch.add, later, second.unbind()[1:])], dim=1)

"""CG-KGR: Chen, Yang, Wang, Bai, Song and King, ICDE 2022.

att(q, X) splits q and each x in X into H heads, and gives Σ softmax(q · x / √(d / H)) x for each.
agg is W (a + b + ...) + bias, the same on [a ‖ b ‖ ...], or on the neighbours' part alone:

    v_user = tanh(agg(u, att(W_ui u, the user's sampled items)))
    s_item = att(W_ui i, the item's sampled users),   v_item = tanh(agg(i, s_item))
    g      = the maximum, the mean or a mix of v_user and v_item
    h     <- ReLU(agg(h, att(W_r (g ⊙ h), tails))),  over a sampled tree of the item's triples
    score  = v_user · tanh(agg(h, s_item, att(W_r (g ⊙ h), tails))),  at the root, in the last layer
"""

from typing import Any, Literal, Self

import torch
from pydantic import Field, model_validator
from recbole.model.init import xavier_uniform_initialization
from torch import Tensor

from recbole_rmcen.plugin.base import PairRecommender, Size
from recbole_rmcen.plugin.baselines.parts.aggregation import Combine, activation, fold
from recbole_rmcen.plugin.baselines.parts.tripartite import Tripartite, TripartiteSettings


class CGKGRSettings(TripartiteSettings):
    n_heads: Size
    guide: Literal["max", "mean", "mix"]
    alpha: float = Field(ge=0, le=1)

    @model_validator(mode="after")
    def _heads_are_equal(self) -> Self:
        if self.embedding_size % self.n_heads:
            raise ValueError(
                f"embedding_size={self.embedding_size} is no multiple of n_heads={self.n_heads}"
            )
        return self


class CGKGR(Tripartite, PairRecommender):
    settings_class = CGKGRSettings
    settings: CGKGRSettings

    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__(config, dataset)
        size, aggregator = self.settings.embedding_size, self.settings.aggregator
        self.scale = (self.settings.n_heads / size) ** 0.5
        self.item_layer = Combine(size, aggregator).apply(xavier_uniform_initialization)

    def encode(self, users: Tensor, items: Tensor) -> tuple[Tensor, Tensor]:
        """A user's row is v_user; an item's is [v_item ‖ s_item]."""
        user, item = self.user_embedding(users), self.entity_embedding(items)
        of_items = self._attend(user, self.entity_embedding(self.items_of_user[users]))
        of_users = self._attend(item, self.user_embedding(self.users_of_item[items]))
        summary = self.item_layer(item, of_users).tanh()
        return self.user_layer(user, of_items).tanh(), torch.cat([summary, of_users], dim=1)

    def match(self, user_rows: Tensor, item_rows: Tensor, items: Tensor) -> Tensor:
        depth, n_heads = self.settings.n_layers, self.settings.n_heads
        summary, of_users = item_rows[:, None].chunk(2, dim=2)
        guide = self.scale * self._guide(user_rows, summary)[:, :, None]
        entities, relations = self.tree(items, depth)

        def update(layer: int, hop: int, nodes: Tensor, tails: Tensor) -> Tensor:
            # The axes: items, users, nodes, tails, heads; c is the size, and a a head's part of it.
            keys = self.relations.keys(relations[hop][:, None], tails, n_heads)
            weights = torch.einsum("iunthc,iunc->inhtu", keys, guide * nodes).softmax(3)
            by_head = tails.unflatten(4, (n_heads, -1))
            parts = [torch.einsum("inhtu,iuntha->iunha", weights, by_head).flatten(3)]
            if layer == depth - 1:
                parts.insert(0, of_users[:, :, None])
            return activation(layer, depth)(self.layers[layer](nodes, *parts))

        hops = [self.entity_embedding(hop)[:, None] for hop in entities]
        return (user_rows * fold(hops, update)[-1]).sum(2)

    def _attend(self, own: Tensor, neighbours: Tensor) -> Tensor:
        heads = (self.settings.n_heads, -1)
        query = (self.scale * self.interaction(own)).unflatten(1, heads)[:, None]
        by_head = neighbours.unflatten(2, heads)
        return ((query * by_head).sum(3, keepdim=True).softmax(1) * by_head).sum(1).flatten(1)

    def _guide(self, users: Tensor, items: Tensor) -> Tensor:
        if self.settings.guide == "max":
            return torch.maximum(users, items)
        share = 0.5 if self.settings.guide == "mean" else self.settings.alpha
        return share * users + (1 - share) * items

"""LKGR: Chen, Yang, Zhang, Zhao, Meng, Hao and King, WSDM 2022.

Embeddings are tangent vectors at the origin o of a Lorentz manifold with a learnt curvature -c.
For a node x and its sampled neighbours y, both mapped onto the manifold:

    π     = softmax((W_r log_o x) · log_o y)
    s     = exp_x(Σ π log_x y)
    x    <- exp_o act(log_o(exp_o(W log_o agg(x, s, ...)) ⊕ exp_o b))
    score = log_o user · log_o item

agg is x ⊕ s, the concatenation at the origin, or s alone. A user's neighbours are its items. An
item folds a tree of its triples, and in the last layer adds the s of its users.
"""

import math
from functools import reduce
from typing import Any

import torch
from pydantic import PositiveFloat
from torch import Tensor, nn
from torch.nn.functional import linear

from recbole_rmcen.plugin.base import VectorRecommender
from recbole_rmcen.plugin.baselines.parts import lorentz
from recbole_rmcen.plugin.baselines.parts.aggregation import activation, fold
from recbole_rmcen.plugin.baselines.parts.tripartite import Tripartite, TripartiteSettings

_LEAVES_AT_ONCE = 1 << 16


class LKGRSettings(TripartiteSettings):
    curvature: PositiveFloat


class LKGR(Tripartite, VectorRecommender):
    """Vectors pass between the layers as tangent vectors, since log_o undoes exp_o."""

    settings_class = LKGRSettings
    settings: LKGRSettings

    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__(config, dataset)
        self.log_curvature = nn.Parameter(torch.tensor([math.log(self.settings.curvature)]))

    def encode(self, users: Tensor, items: Tensor) -> tuple[Tensor, Tensor]:
        user = self.user_embedding(users)
        of_items = self._of_interactions(user, self.entity_embedding(self.items_of_user[users]))
        blocks = items.split(_LEAVES_AT_ONCE // self.settings.n_leaves)
        return (
            self._combine(self.user_layer, user, of_items).tanh(),
            torch.cat([self._encode_items(block) for block in blocks]),
        )

    def _encode_items(self, items: Tensor) -> Tensor:
        depth = self.settings.n_layers
        entities, relations = self.tree(items, depth)
        hops = [self.entity_embedding(hop) for hop in entities]
        users = self.user_embedding(self.users_of_item[items])[:, None]

        def update(layer: int, hop: int, nodes: Tensor, tails: Tensor) -> Tensor:
            keys = self.relations.keys(relations[hop], tails).squeeze(3)
            points = [self._mean(nodes, tails, (keys * nodes.unsqueeze(2)).sum(3))]
            if layer == depth - 1:
                points.append(self._of_interactions(hops[0], users))
            return activation(layer, depth)(self._combine(self.layers[layer], nodes, *points))

        return fold(hops, update)[-1]

    def _of_interactions(self, own: Tensor, neighbours: Tensor) -> Tensor:
        logits = (self.interaction(own).unsqueeze(-2) * neighbours).sum(-1)
        return self._mean(own, neighbours, logits)

    def _mean(self, own: Tensor, neighbours: Tensor, logits: Tensor) -> Tensor:
        return lorentz.weighted_mean(self._exp(own), self._exp(neighbours), logits.softmax(-1))

    def _combine(self, layer: Any, own: Tensor, *points: Tensor) -> Tensor:
        if layer.aggregator == "concat":
            joined = torch.cat([own, *map(self._log, points)], dim=-1)
        else:
            first = [self._exp(own)] if layer.aggregator == "sum" else []
            joined = self._log(reduce(lorentz.add, [*first, *points]))
        mapped = self._exp(linear(joined, layer.linear.weight))
        return self._log(lorentz.add(mapped, self._exp(layer.linear.bias)))

    # The manifold of curvature -c is that of curvature -1, shrunk by √c.

    def _exp(self, vectors: Tensor) -> Tensor:
        return lorentz.from_tangent(vectors * (self.log_curvature / 2).exp())

    def _log(self, points: Tensor) -> Tensor:
        return lorentz.to_tangent(points) / (self.log_curvature / 2).exp()

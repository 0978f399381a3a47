"""RMCEN: Wang, Zhou, Zhang and Ma, CMC 78(1), 2024, doi 10.32604/cmc.2023.046560.

With z_l the vector of hop l = 0..L of a user or an item, and z'_l its second view:

    z_l   = Σ softmax(ρ(h, r, t)) t  over the triples of hop l        Eq. 1-8
    e*    = [2 z_0 ‖ z_1 + z'_1 ‖ ... ‖ z_L + z'_L]                   Eq. 12-16
    score = e*_user · e*_item                                         Eq. 17
    CL    = mean of -log softmax_j(cos(z_k, z'_j) / τ)[k]             Eq. 9-11
    loss  = BPR + λ1 (CL_users + CL_items) + λ2 ‖Θ‖²                  Eq. 18-19

Outside training, z' = z. docs/model.md gives the readings where the paper is unclear.
"""

from typing import Any, Literal

import numpy as np
from pydantic import PositiveFloat
from recbole.data.interaction import Interaction
from recbole.model.init import xavier_uniform_initialization
from torch import Tensor

from recbole_rmcen.core.rows import row_means
from recbole_rmcen.files import run_folder
from recbole_rmcen.ops import losses
from recbole_rmcen.plugin.base import VectorRecommender
from recbole_rmcen.recommender.scorer import Histories
from recbole_rmcen.rmcen.contrastive import ContrastiveRecommender, ContrastiveSettings
from recbole_rmcen.rmcen.propagation import Hops, ItemHop0, Propagation
from recbole_rmcen.rmcen.reach import Sets, Walks
from recbole_rmcen.rmcen.scorer import RMCENScorer


class RMCENSettings(ContrastiveSettings):
    neighbourhood: Literal["walks", "sets"]
    item_hop0: ItemHop0
    social_weight: PositiveFloat


class RMCEN(ContrastiveRecommender, VectorRecommender):
    settings_class = RMCENSettings
    settings: RMCENSettings

    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__(config, dataset)
        settings, graph = self.settings, self.graph
        reach = Walks if settings.neighbourhood == "walks" else Sets
        friend_weights = (
            None if self.friends is None else settings.social_weight * row_means(self.friends)
        )
        self.propagation = Propagation(
            reach(self.history, graph, settings.n_layers), settings.item_hop0, friend_weights
        )
        self.apply(xavier_uniform_initialization)
        self._scorer: tuple[object, RMCENScorer] | None = None

    def encode(self, users: Tensor, items: Tensor) -> tuple[Tensor, Tensor]:
        vectors = 2 * self._hops(users, items).vectors.flatten(1)
        return vectors[: len(users)], vectors[len(users) :]

    def batch_loss(self, interaction: Interaction) -> Tensor:
        index = self.index(interaction[self.USER_ID], self.n_users, interaction)
        halves, contrast = self.contrast(self._hops(index.users, index.items), index)
        # `halves` is e* / 2, so a score is four times their product.
        margins = 4 * losses.margins(halves.flatten(1), index.places)
        return self.joint_loss(margins, contrast, len(interaction))

    def scorer(self) -> RMCENScorer:
        tables = self.tables()
        if not self._scorer or self._scorer[0] is not tables:  # They are new with the weights.
            users, items = (table.cpu().numpy() for table in tables)
            vectors = {"users": users, "items": items}
            files = {run_folder.WEIGHTS: self.weights(), run_folder.VECTORS: vectors}
            self._scorer = tables, RMCENScorer(self.data, self.settings.model_dump(), files)
        return self._scorer[1]

    def history_scores(self, people: Histories) -> np.ndarray:
        return self.scorer().history_scores(people)

    def _hops(self, users: Tensor, items: Tensor) -> Hops:
        return self.propagation(*self.entity_tables(), users, items)

"""PER: Yu, Ren, Sun, Gu, Sturt, Khandelwal, Norick and Han, WSDM 2014, in its personalised form.

With R the users' histories and S_q the PathSim of the path item - relation q - attribute - item:

    R S_q ≈ U_q V_qᵀ,  non-negative, computed once
    C_k   = the centres of the users, by k-means on the directions of R's own non-negative factors
    score = Σ_k cos(C_k, user) Σ_q θ_kq U_q[user] · V_q[item]

Only θ is trained, with BPR.
"""

from typing import Any

import numpy as np
import torch
from recbole.data.interaction import Interaction
from recbole.utils import InputType
from scipy.sparse.linalg import aslinearoperator
from sklearn.cluster import KMeans
from sklearn.preprocessing import normalize
from torch import Tensor, nn

from recbole_rmcen.core.errors import UserError
from recbole_rmcen.ops import losses
from recbole_rmcen.plugin.base import ModelSettings, Size, VectorRecommender
from recbole_rmcen.plugin.baselines.parts.metapaths import (
    factorise,
    path_similarity,
    shared_attributes,
)


class PERSettings(ModelSettings):
    n_paths: Size
    n_clusters: Size
    nmf_steps: Size


class PER(VectorRecommender):
    settings_class = PERSettings
    settings: PERSettings
    input_type = InputType.PAIRWISE
    user_factors: Tensor
    item_factors: Tensor
    memberships: Tensor

    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__(config, dataset)
        settings, (history, triples) = self.settings, self.read(dataset)
        paths = shared_attributes(triples, self.n_items, settings.n_paths)
        if not paths:
            raise UserError("PER needs two items that share an attribute, and the KG has none.")
        generator, liked = np.random.default_rng(config["seed"]), aslinearoperator(history)
        (tastes, _), *factors = (
            factorise(matrix, settings.embedding_size, settings.nmf_steps, generator)
            for matrix in (liked, *(liked @ path_similarity(path) for path in paths))
        )
        users, items = (np.stack(side, axis=1) for side in zip(*factors, strict=True))
        memberships = _memberships(normalize(tastes), settings.n_clusters, config["seed"])
        tables = {"user_factors": users, "item_factors": items, "memberships": memberships}
        for name, table in tables.items():
            self.register_buffer(name, torch.tensor(table, dtype=torch.get_default_dtype()))
        self.path_weights = nn.Parameter(torch.zeros(settings.n_clusters, len(paths)))

    def encode(self, users: Tensor, items: Tensor) -> tuple[Tensor, Tensor]:
        weights = (self.memberships[users] @ self.path_weights).unsqueeze(2)
        return (weights * self.user_factors[users]).flatten(1), self.item_factors[items].flatten(1)

    def batch_loss(self, interaction: Interaction) -> Tensor:
        users, positives = self.encode(interaction[self.USER_ID], interaction[self.ITEM_ID])
        negatives = self.item_factors[interaction[self.NEG_ITEM_ID]].flatten(1)
        return losses.bpr((users * (positives - negatives)).sum(1), len(users))


def _memberships(directions: np.ndarray, n_clusters: int, seed: int) -> np.ndarray:
    """Users by clusters. Clusters beyond the number of distinct users stay empty."""
    active = directions[directions.any(1)]
    n_filled = min(n_clusters, len(np.unique(active.round(6), axis=0)))
    centres = KMeans(n_filled, random_state=seed).fit(active).cluster_centers_
    return np.pad(directions @ normalize(centres).T, ((0, 0), (0, n_clusters - n_filled)))

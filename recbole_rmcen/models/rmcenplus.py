"""RMCENPlus: paths from a history to an item, blended with vectors made of RMCEN's parts.

    v_i   = Σ_l z_l   over the hops l = 0..L from item i itself
    v_u   = Σ_j v_j / n^¾   over the n items of the history; in training, without the target
    score = (1 - w) head(channels(history)_i, tastes(history), traits_i) + w v_u · v_i

The head is fitted once, before the first step, on training positives that are hidden a tenth at
a time. The epochs train the vectors with RMCEN's loss. docs/rmcenplus.md has the details.
"""

import hashlib
from collections.abc import Callable
from typing import Annotated, Any, Self

import numpy as np
import pandas as pd
import torch
from pydantic import Field
from recbole.data.interaction import Interaction
from torch import Tensor, nn
from torch.nn.functional import pad

from recbole_rmcen.models.base import Size
from recbole_rmcen.models.contrastive import ContrastiveRecommender, ContrastiveSettings
from recbole_rmcen.nn import losses
from recbole_rmcen.nn.attribution import head_parts
from recbole_rmcen.nn.channels import Group
from recbole_rmcen.nn.kinship import Kinship
from recbole_rmcen.nn.parts import parts
from recbole_rmcen.nn.path_scores import PathScores
from recbole_rmcen.nn.propagation import Hops, ItemPropagation
from recbole_rmcen.nn.sparse import SparseMatrix, distinct

_PAIRS_AT_ONCE = 1 << 14
_MOST_REMEMBERED = 1 << 28


class RMCENPlusSettings(ContrastiveSettings):
    channels: list[Group]
    head_size: Size
    head_examples: Annotated[int, Field(ge=1, le=2_000_000)]
    latent_weight: Annotated[float, Field(ge=0, le=1)]


class RMCENPlus(ContrastiveRecommender):
    settings_class = RMCENPlusSettings
    settings: RMCENPlusSettings
    predicts_by_user = True
    # The vectors learn popularity first, which the head knows already, so the blend gets worse
    # for some dozens of steps. Those must not use up the patience of early stopping.
    fewest_steps = 20
    history_sizes: Tensor

    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__(config, dataset)
        settings = self.settings
        self.learns_by_epochs = settings.latent_weight > 0
        # One prior for all data: the more rows there are, the less it weighs against their mean.
        self.reg_weight = settings.reg_weight / max(self.history.nnz, 1)
        self.propagation = ItemPropagation(self.graph, settings.n_layers)
        self.history_sums = SparseMatrix.from_scipy(self.history)
        sizes = torch.tensor(self.history.sum(1), dtype=torch.get_default_dtype())
        self.register_buffer("history_sizes", sizes, persistent=False)
        nn.init.normal_(self.entity_embedding.weight, std=0.02)

        kinship = Kinship(self.triples, self.n_items, self.n_entities)
        self.paths = PathScores(
            self.history, kinship, self.friends, settings.channels, settings.head_size
        )
        self._head_is_fitted = settings.latent_weight == 1
        self._remembered: dict[bytes, Tensor] | None = None
        self._room = 0

    def encode(self, users: Tensor, items: Tensor) -> tuple[Tensor, Tensor]:
        """The vectors alone; their product is only a part of the score."""
        vectors = self._item_hops().vectors.sum(1)
        pooled = self.history_sums(vectors) * _scale(self.history_sizes)[:, None]
        return pooled[users], vectors[items]

    def batch_loss(self, interaction: Interaction) -> Tensor:
        self._begin_training()
        users = interaction[self.USER_ID]
        pairs = torch.stack([interaction[self.ITEM_ID], interaction[self.NEG_ITEM_ID]])
        items, places = distinct(pairs, self.n_items)
        of_items = self._item_hops()
        if self.settings.contrast == "none":  # Then only their sum matters, and that costs less.
            of_items = Hops(of_items.vectors.sum(1, keepdim=True), of_items.filled[:, :1])
        of_users = self._others_in_history(of_items, users, pairs[0])
        both = zip(of_users, of_items, strict=True)
        hops = Hops(*(torch.cat([rows, table.index_select(0, items)]) for rows, table in both))

        vectors, contrast = self.contrast(hops, len(users))
        rows = torch.arange(len(users), device=users.device)
        margins = losses.margins(vectors.sum(1), rows, *(places + len(users)))
        return self.joint_loss(margins, contrast)

    def predict(self, interaction: Interaction) -> Tensor:
        users, items = interaction[self.USER_ID], interaction[self.ITEM_ID]
        of_users, of_items = self.tables()
        blocks = zip(users.split(_PAIRS_AT_ONCE), items.split(_PAIRS_AT_ONCE), strict=True)
        latent = torch.cat([(of_users[some] * of_items[its]).sum(1) for some, its in blocks])
        return self._blend(latent, self.paths.of_pairs, users, items)

    def full_sort_predict(self, interaction: Interaction) -> Tensor:
        users, (of_users, of_items) = interaction[self.USER_ID], self.tables()
        return self._blend(of_users[users] @ of_items.T, self.paths.of_users, users).ravel()

    @torch.no_grad()
    def history_scores(self, history: np.ndarray) -> Tensor:
        of_items, weight = self.tables()[1], self.settings.latent_weight
        latent = of_items @ of_items[history].sum(0) * _scale(of_items.new_tensor(len(history)))
        return latent if weight == 1 else self.paths.of_history(history).lerp(latent, weight)

    def parts(self, user: int, history: np.ndarray, item: int) -> pd.DataFrame:
        found, weight = [], self.settings.latent_weight
        if weight < 1:
            of_head = head_parts(self.paths.channels, self.paths.head, user, history, item)
            found.append(of_head.assign(contribution=(1 - weight) * of_head["contribution"]))
        tracer, target = self.tracer, self.tables()[1][item].cpu().double().numpy()
        scale = weight * _scale(torch.tensor(float(len(history)))).item()
        found.append(
            parts("likeness", scale * tracer.entities[history] @ target, item=history, hop=0)
        )
        for hop, shares in enumerate(tracer.shares(history, [target] * self.settings.n_layers), 1):
            heads = self.graph.heads[shares.triples]
            totals = np.bincount(heads, shares.weights)[heads]
            found.append(tracer.triple_parts(hop, shares, totals, scale))
        return pd.concat(found)

    def inherit(self, trained: Self) -> None:
        super().inherit(trained)
        # The head's features keep their meaning: the same relations, and the same rank.
        settings, known = self.settings, trained.paths.channels
        kinship = Kinship(self.triples, self.n_items, self.n_entities, known.kinship.relations)
        paths = PathScores(
            self.history, kinship, self.friends, settings.channels, settings.head_size
        )
        paths.channels.basis = pad(known.basis, (0, 0, 0, self.n_items - trained.n_items))
        paths.head = trained.paths.head
        self.paths = paths.to(known.basis.device)

    def _item_hops(self) -> Hops:
        return self.propagation(self.entity_embedding.weight, self.triple_weights())

    def _others_in_history(self, of_items: Hops, users: Tensor, targets: Tensor) -> Hops:
        """With the target in its own user's vector, training would learn to look for copies."""

        def sums(table: Tensor) -> Tensor:
            totals = self.history_sums(table.flatten(1)).view(-1, *table.shape[1:])
            return totals.index_select(0, users) - table.index_select(0, targets)

        scale = _scale(self.history_sizes[users] - 1)
        filled = sums(of_items.filled.to(scale.dtype)) > 0
        return Hops(sums(of_items.vectors) * (filled * scale[:, None])[..., None], filled)

    def _begin_training(self) -> None:
        if self._remembered is None:
            self._remembered, self._room = {}, _MOST_REMEMBERED
        if not self._head_is_fitted:
            with torch.no_grad(), torch.autocast(self.history_sizes.device.type, enabled=False):
                self.paths.fit(self.settings.head_examples)
            self._head_is_fitted = True

    def _blend(self, latent: Tensor, of_paths: Callable[..., Tensor], *ids: Tensor) -> Tensor:
        """The paths' scores are the same in every epoch, so validation computes them once."""
        weight = self.settings.latent_weight
        if weight == 1:
            return latent
        asked: list[np.ndarray] = [column.cpu().numpy() for column in ids]
        key = hashlib.sha256(np.r_[len(asked), *asked].tobytes()).digest()
        if (scores := (self._remembered or {}).get(key)) is None:
            with torch.no_grad(), torch.autocast(latent.device.type, enabled=False):
                scores = of_paths(*asked)
            if self._remembered is not None and scores.numel() <= self._room:
                self._remembered[key] = scores
                self._room -= scores.numel()
        return scores.lerp(latent.to(scores.dtype), weight)

    def _load_from_state_dict(self, *args: Any) -> None:
        self._head_is_fitted, self._remembered = True, None
        super()._load_from_state_dict(*args)


def _scale(sizes: Tensor) -> Tensor:
    """Between a mean and a sum's usual 1 / √n."""
    return sizes.clamp_min(1) ** -0.75

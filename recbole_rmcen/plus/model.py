"""RMCENPlus: paths from a history to an item, blended with vectors made of RMCEN's parts.

    v_i   = Σ_l z_l   over the hops l = 0..L from item i itself
    v_u   = Σ_j v_j / n^¾   over the n items of the history; in training, without the target
    score = (1 - w) head(channels(history)_i, tastes(history), traits_i) + w v_u · v_i

The head is fitted on training positives that are hidden a tenth at a time: roughly for the first
epoch, and in full from the second. The epochs train the vectors with RMCEN's loss.
docs/rmcenplus.md has the details.
"""

import logging
from collections.abc import Callable
from typing import Annotated, Any, Self

import numpy as np
import pandas as pd
import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt
from recbole.data.interaction import Interaction
from torch import Tensor, nn
from torch.nn.functional import pad

from recbole_rmcen.core.rows import pair_matrix
from recbole_rmcen.ops import losses
from recbole_rmcen.ops.precision import full_precision
from recbole_rmcen.ops.sparse import SparseMatrix
from recbole_rmcen.ops.top import top
from recbole_rmcen.plugin.base import Size
from recbole_rmcen.plus.attribution import head_parts
from recbole_rmcen.plus.bounded import BoundedChannels, n_neighbours
from recbole_rmcen.plus.channels import Group
from recbole_rmcen.plus.holdout import n_draws
from recbole_rmcen.plus.kg_paths import Kinship
from recbole_rmcen.plus.path_scores import PathScores
from recbole_rmcen.plus.remembering import Remembered
from recbole_rmcen.recommender.parts import parts
from recbole_rmcen.rmcen.contrastive import ContrastiveRecommender, ContrastiveSettings
from recbole_rmcen.rmcen.propagation import Hops, ItemPropagation

log = logging.getLogger(__name__)

_PAIRS_AT_ONCE = 1 << 14
_ROUGH_EXAMPLES = 1000
_BYTES_OF_AN_EXAMPLE, _BYTES_OF_A_NEIGHBOUR = 200, 64
SHORTLIST = 150


class RMCENPlusSettings(ContrastiveSettings):
    channels: list[Group]
    exact_channels_up_to: NonNegativeFloat | None
    rank_all_items_up_to: NonNegativeInt | None
    head_size: Size
    head_examples: Annotated[int, Field(ge=1, le=2_000_000)]
    latent_weight: Annotated[float, Field(ge=0, le=1)]


class RMCENPlus(ContrastiveRecommender):
    settings_class = RMCENPlusSettings
    settings: RMCENPlusSettings
    predicts_by_user = True
    keeps_its_scale = True  # The head is a logistic model of rows that it hides from itself.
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
        is_plain = (settings.n_layers, self.attention, settings.contrast) == (1, None, "none")
        self.propagation = (
            SparseMatrix(self.graph.own_plus_tails())
            if is_plain
            else ItemPropagation(self.graph, settings.n_layers)
        )
        self.history_sums = SparseMatrix(self.history)
        sizes = torch.tensor(self.history.sum(1), dtype=torch.get_default_dtype())
        self.register_buffer("history_sizes", sizes, persistent=False)
        nn.init.normal_(self.entity_embedding.weight, std=0.02)

        kinship = Kinship(self.triples, self.n_items, self.n_entities)
        self.paths = self._paths(kinship, self._needs_bounded_channels())
        if self.paths.is_bounded:
            log.info(
                "The channels are bounded, since users × (positives + triples + items) is above "
                f"exact_channels_up_to={settings.exact_channels_up_to:g}."
            )
        if self._ranks_a_shortlist():
            log.info("Evaluation ranks a shortlist of items, past rank_all_items_up_to.")
        self._head_is_fitted = settings.latent_weight == 1
        self._remembered: Remembered | None = None

    def memory_needs(self, config: Any) -> dict[str, float]:
        needs, settings = super().memory_needs(config), self.settings
        if settings.latent_weight < 1:
            n_positives = min(settings.head_examples, self.history.nnz)
            needs["Lower head_examples"] = _BYTES_OF_AN_EXAMPLE * n_positives * n_draws(n_positives)
        if self._needs_bounded_channels():
            entries = n_neighbours(self.n_items) * self.n_items
            needs["Leave knowledge out of channels"] = _BYTES_OF_A_NEIGHBOUR * entries
        return needs

    def encode(self, users: Tensor, items: Tensor) -> tuple[Tensor, Tensor]:
        """The vectors alone; their product is only a part of the score."""
        vectors = _summed(self._item_hops().vectors)
        pooled = self.history_sums(vectors) * _scale(self.history_sizes)[:, None]
        return pooled[users], vectors[items]

    def begin_epoch(self, epoch: int, is_last: bool) -> None:
        """A rough head takes a fraction of the time, and gives an early idea of the accuracy."""
        self._remembered = self._remembered or Remembered(self.paths)
        if epoch < 2:
            self._fit_head(is_rough=epoch == 0 and not is_last)
            self._remembered.forget_scores()

    def batch_loss(self, interaction: Interaction) -> Tensor:
        if not self._head_is_fitted:  # RecBole's plain trainer announces no epochs.
            self.begin_epoch(0, is_last=True)
        # Each row has a history of its own, without its target, so each is a user of its own.
        rows = torch.arange(len(interaction), device=self.history_sizes.device)
        members = self.members(rows, len(rows), interaction)
        of_items = self._item_hops()
        ids = (interaction[field][members.users] for field in (self.USER_ID, self.ITEM_ID))
        both = zip(self._others_in_history(of_items, *ids), of_items, strict=True)
        hops = Hops(
            *(torch.cat([own, table.index_select(0, members.items)]) for own, table in both)
        )

        vectors, contrast = self.contrast(hops, members)
        margins = losses.margins(_summed(vectors), members.places)
        return self.joint_loss(margins, contrast, len(rows))

    def predict(self, interaction: Interaction) -> Tensor:
        users, items = interaction[self.USER_ID], interaction[self.ITEM_ID]
        of_pairs = (self._remembered or self.paths).of_pairs
        return self._blend(self._latent(users, items), of_pairs, users, items)

    def full_sort_predict(self, interaction: Interaction) -> Tensor:
        users, (of_users, of_items) = interaction[self.USER_ID], self.tables()
        of_paths = (self._remembered or self.paths).of_users
        return self._blend(of_users[users] @ of_items.T, of_paths, users).ravel()

    def scores_to_rank(self, interaction: Interaction, k: int) -> Tensor:
        """In a large catalogue, the head sees only the best by vectors, popularity or one step."""
        channels, weight = self.paths.channels, self.settings.latent_weight
        if weight == 1 or not self._ranks_a_shortlist():
            return super().scores_to_rank(interaction, k)
        assert isinstance(channels, BoundedChannels)
        users, (of_users, of_items) = interaction[self.USER_ID], self.tables()
        ids, length = users.cpu().numpy(), min(max(SHORTLIST, k), self.n_items)
        scores = of_users[users] @ of_items.T
        scores[self.history[ids].nonzero()] = -torch.inf
        popular = channels.traits[0].topk(length).indices.expand(len(ids), -1)
        liked = torch.cat([top(scores, length)[1], popular], dim=1).cpu().numpy()
        owners = np.arange(len(ids)).repeat(liked.shape[1])
        listed = pair_matrix(owners, liked.ravel(), (len(ids), self.n_items))
        places = (listed + channels.nearest(ids, length)).nonzero()
        rows, items = (torch.as_tensor(each, device=users.device).long() for each in places)
        found = self._blend(
            self._latent(users[rows], items), self.paths.of_pairs, users[rows], items
        )
        return scores.fill_(-torch.inf).index_put_((rows, items), found)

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
        known = trained.paths.channels
        kinship = Kinship(self.triples, self.n_items, self.n_entities, known.kinship.relations)
        paths = self._paths(kinship, trained.paths.is_bounded)
        paths.channels.basis = pad(known.basis, (0, 0, 0, self.n_items - trained.n_items))
        paths.head = trained.paths.head
        self.paths = paths.to(known.basis.device)

    def _needs_bounded_channels(self) -> bool:
        limit = self.settings.exact_channels_up_to
        size = self.n_users * (self.history.nnz + len(self.triples) + self.n_items)
        return limit is not None and size > limit

    def _ranks_a_shortlist(self) -> bool:
        limit = self.settings.rank_all_items_up_to
        return self.paths.is_bounded and limit is not None and self.n_items > limit

    def _paths(self, kinship: Kinship, is_bounded: bool) -> PathScores:
        groups, width = self.settings.channels, self.settings.head_size
        return PathScores(self.history, kinship, self.friends, groups, width, is_bounded)

    def _latent(self, users: Tensor, items: Tensor) -> Tensor:
        of_users, of_items = self.tables()
        blocks = zip(users.split(_PAIRS_AT_ONCE), items.split(_PAIRS_AT_ONCE), strict=True)
        return torch.cat([(of_users[some] * of_items[its]).sum(1) for some, its in blocks])

    def _item_hops(self) -> Hops:
        """Without the contrastive term, only the hops' sum matters, and it stands for them."""
        if isinstance(self.propagation, SparseMatrix):
            vectors = self.propagation(self.entity_embedding.weight)[:, None]
            return Hops(vectors, torch.ones_like(vectors[..., 0], dtype=torch.bool))
        hops = self.propagation(*self.entity_tables())
        if self.settings.contrast == "none":
            return Hops(hops.vectors.sum(1, keepdim=True), hops.filled[:, :1])
        return hops

    def _others_in_history(self, of_items: Hops, users: Tensor, targets: Tensor) -> Hops:
        """With the target in its own user's vector, training would learn to look for copies."""
        of_histories = self.history_sums.of_rows(users)

        def sums(table: Tensor) -> Tensor:
            totals = of_histories(table.flatten(1)).view(-1, *table.shape[1:])
            return totals - table.index_select(0, targets)

        n_others = self.history_sizes[users, None] - 1
        # Every item has a hop 0.
        is_one_hop = of_items.filled.shape[1] == 1
        filled = (n_others if is_one_hop else sums(of_items.filled.to(n_others.dtype))) > 0
        return Hops(sums(of_items.vectors) * (filled * _scale(n_others))[..., None], filled)

    def _fit_head(self, is_rough: bool) -> None:
        most = self.settings.head_examples
        if self.settings.latent_weight < 1:
            with torch.no_grad(), full_precision(self.history_sizes):
                self.paths.fit(min(most, _ROUGH_EXAMPLES) if is_rough else most)
        self._head_is_fitted = True

    def _blend(self, latent: Tensor, of_paths: Callable[..., Tensor], *ids: Tensor) -> Tensor:
        weight = self.settings.latent_weight
        if weight == 1:
            return latent
        with torch.no_grad(), full_precision(latent):
            scores = of_paths(*(column.cpu().numpy() for column in ids))
        return scores.lerp(latent.to(scores.dtype), weight)

    def _load_from_state_dict(self, *args: Any) -> None:
        self._head_is_fitted, self._remembered = True, None
        super()._load_from_state_dict(*args)


def _summed(hops: Tensor) -> Tensor:
    return hops.flatten(1) if hops.shape[1] == 1 else hops.sum(1)


def _scale(sizes: Tensor) -> Tensor:
    """Between a mean and a sum's usual 1 / √n."""
    return sizes.clamp_min(1) ** -0.75

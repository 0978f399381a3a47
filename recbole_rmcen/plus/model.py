"""RMCENPlus: paths from a history to an item, blended with vectors made of RMCEN's parts.

    v_i   = Σ_l z_l   over the hops l = 0..L from item i itself
    v_u   = Σ_j v_j / n^¾   over the n items of the history; in training, without the target
    score = (1 - w) head(channels(history)_i, traits(history), traits_i) + w v_u · v_i

The head is fitted on training positives that are hidden a tenth at a time: roughly for the first
epoch, and in full from the second. The epochs train the vectors with RMCEN's loss.
On events in time, the `timed` package takes the place of both parts, and there is one epoch.
This class only trains: every score comes from scorer.py. docs/rmcenplus.md has the details.
"""

from dataclasses import replace
from typing import Annotated, Any, Literal, Self

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt
from recbole.data.interaction import Interaction
from torch import Tensor, nn

from recbole_rmcen.core.timelines import Timelines
from recbole_rmcen.ops import losses
from recbole_rmcen.ops.precision import full_precision
from recbole_rmcen.ops.sparse import SparseMatrix
from recbole_rmcen.plugin.base import Size
from recbole_rmcen.plus.cache import Cache, CachingScorer
from recbole_rmcen.plus.feedback import Feedback
from recbole_rmcen.plus.fitting import fit_retriever, has_exact_channels
from recbole_rmcen.plus.holdout import n_draws
from recbole_rmcen.plus.scorer import POOLING_POWER, RMCENPlusScorer
from recbole_rmcen.plus.tables import n_neighbours
from recbole_rmcen.plus.timed.scorer import TimedScorer
from recbole_rmcen.plus.timed.training import TimedModel, has_a_future
from recbole_rmcen.plus.training import PathModel
from recbole_rmcen.rmcen.contrastive import ContrastiveRecommender, ContrastiveSettings
from recbole_rmcen.rmcen.propagation import Hops, ItemPropagation

Group = Literal[
    "cooccurrence",
    "neighbours",
    "lift",
    "knowledge",
    "spectrum",
    "communities",
    "taste",
    "length",
    "traits",
]
Signal = Literal["order", "dates", "trends", "repeats", "quantities", "kinds", "ratings"]

_ROUGH_EXAMPLES = 1000
_BYTES_OF_AN_EXAMPLE, _BYTES_OF_A_NEIGHBOUR = 200, 64


class RMCENPlusSettings(ContrastiveSettings):
    channels: list[Group]
    signals: list[Signal]
    exact_channels_up_to: NonNegativeFloat | None
    rank_all_items_up_to: NonNegativeInt | None
    candidates: PositiveInt
    back_neighbours: PositiveInt
    head_size: Size
    head_examples: Annotated[int, Field(ge=1, le=2_000_000)]
    latent_weight: Annotated[float, Field(ge=0, le=1)]


class RMCENPlus(ContrastiveRecommender):
    settings_class = RMCENPlusSettings
    settings: RMCENPlusSettings
    predicts_by_user = retrieves = True
    keeps_its_scale = RMCENPlusScorer.keeps_its_scale
    # The vectors learn popularity first, which the head knows already, so the blend gets worse
    # for some dozens of steps. Those must not use up the patience of early stopping.
    fewest_steps = 20
    history_sizes: Tensor
    paths: PathModel | TimedModel

    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__(config, dataset)
        settings = self.settings
        self._serving = settings.model_dump()
        self._scorer: tuple[Tensor, RMCENPlusScorer] | None = None
        self._cache: Cache | None = None
        self._head_is_fitted = self._head_is_final = False
        past = getattr(dataset, "past", None)
        if settings.signals and past is not None and has_a_future(past, self.n_users):
            how = dataset.rating_scale, dataset.cuts_each_user
            self.paths = TimedModel(self.data, self._serving, past, *how)
            self.learns_by_epochs, self.attention = False, None
            del self.entity_embedding
            return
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

        feedback = None
        if past is not None and not has_exact_channels(self.data, self._serving):
            feedback = Feedback.of(past, dataset.rating_scale, settings.signals)
            timelines = Timelines.of(past, self.n_users) if feedback else None
            self.data = replace(self.data, timelines=timelines)
        self.paths = paths = PathModel(self.data, self._serving, feedback)
        self._retriever = fit_retriever(paths.usage, paths.kg, self._serving, paths.is_exact)
        self._head_is_fitted = self._head_is_final = settings.latent_weight == 1

    def memory_needs(self, config: Any) -> dict[str, float]:
        needs, settings = super().memory_needs(config), self.settings
        if settings.latent_weight < 1:
            n_positives = min(settings.head_examples, self.history.nnz)
            needs["Lower head_examples"] = _BYTES_OF_AN_EXAMPLE * n_positives * n_draws(n_positives)
        entries = min(n_neighbours(self.n_items), self.n_items) * self.n_items
        needs["Leave knowledge out of channels"] = _BYTES_OF_A_NEIGHBOUR * entries
        return needs

    def encode(self, users: Tensor, items: Tensor) -> tuple[Tensor, Tensor]:
        """The vectors alone; their product is only a part of the score."""
        vectors = _summed(self._item_hops().vectors)
        pooled = self.history_sums(vectors) * _scale(self.history_sizes)[:, None]
        return pooled[users], vectors[items]

    def begin_epoch(self, epoch: int, is_last: bool) -> None:
        """A rough head takes a fraction of the time, and gives an early idea of the accuracy."""
        if isinstance(self.paths, TimedModel):
            with torch.no_grad(), full_precision(self._tensor(np.zeros(0))):
                self.paths.fit()
            self._head_is_fitted = True
            return
        if epoch < 2 and not self._head_is_final:
            self._fit_head(is_rough=epoch == 0 and not is_last)
        self._cache = Cache() if epoch < 2 or not self._cache else self._cache

    def start_from(self, trained: Self, epochs: int) -> None:
        """The head, unless it is the rough one. It always learns from fewer rows than it serves."""
        assert isinstance(self.paths, PathModel)
        assert isinstance(trained.paths, PathModel)
        if epochs < 2 or trained.paths.features.listed != self.paths.features.listed:
            return
        self.paths.head.load_state_dict(trained.paths.head.state_dict())
        self.paths.fit_basis(int(torch.randint(2**31, ())))
        self._head_is_fitted = self._head_is_final = True

    def batch_loss(self, interaction: Interaction) -> Tensor:
        if not self._head_is_fitted:  # RecBole's plain trainer announces no epochs.
            self.begin_epoch(0, is_last=True)
        if isinstance(self.paths, TimedModel):  # Nothing is left to learn from a batch.
            return self._tensor(np.array(self.paths.loss)).requires_grad_()
        # Each row has a history of its own, without its target, so each is a user of its own.
        rows = torch.arange(len(interaction), device=self.history_sizes.device)
        index = self.index(rows, len(rows), interaction)
        of_items = self._item_hops()
        ids = (interaction[field][index.users] for field in (self.USER_ID, self.ITEM_ID))
        both = zip(self._others_in_history(of_items, *ids), of_items, strict=True)
        hops = Hops(*(torch.cat([own, table.index_select(0, index.items)]) for own, table in both))

        vectors, contrast = self.contrast(hops, index)
        margins = losses.margins(_summed(vectors), index.places)
        return self.joint_loss(margins, contrast, len(rows))

    def predict(self, interaction: Interaction) -> Tensor:
        users, items = interaction[self.USER_ID], interaction[self.ITEM_ID]
        return self._tensor(self.scorer().of_pairs(users.cpu().numpy(), items.cpu().numpy()))

    def full_sort_predict(self, interaction: Interaction) -> Tensor:
        """The true scores of all items. Lists and their metrics need only the candidates'."""
        scorer = self.scorer()
        people = scorer.data.histories(interaction[self.USER_ID].cpu().numpy())
        return self._tensor(scorer.all_scores(people)).ravel()

    def scorer(self) -> RMCENPlusScorer | TimedScorer:
        if isinstance(paths := self.paths, TimedModel):
            return paths.scorer()
        vectors = self.tables()[1]
        if not self._scorer or self._scorer[0] is not vectors:  # They are new with the weights.
            scorer = (CachingScorer if self._cache else RMCENPlusScorer)(
                self.data,
                self._serving,
                self.weights(),
                vectors.detach().float().cpu().numpy(),
                paths.current_features(),
                self._retriever,
                paths.kg.relations,
            )
            if self._cache and isinstance(scorer, CachingScorer):
                scorer.cache = self._cache
            self._scorer = vectors, scorer
        return self._scorer[1]

    def _tensor(self, scores: np.ndarray) -> Tensor:
        return self.paths.head.output.bias.new_tensor(scores)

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
        assert isinstance(self.paths, PathModel)
        most = self.settings.head_examples
        with torch.no_grad(), full_precision(self.history_sizes):
            self.paths.fit(min(most, _ROUGH_EXAMPLES) if is_rough else most)
        self._head_is_fitted, self._scorer = True, None

    def _load_from_state_dict(self, *args: Any) -> None:
        self._head_is_fitted, self._cache = True, None
        super()._load_from_state_dict(*args)


def _summed(hops: Tensor) -> Tensor:
    return hops.flatten(1) if hops.shape[1] == 1 else hops.sum(1)


def _scale(sizes: Tensor) -> Tensor:
    return sizes.clamp_min(1) ** POOLING_POWER

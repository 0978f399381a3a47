"""What the models that score any history share."""

from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from recbole.data.interaction import Interaction
from recbole.model.abstract_recommender import GeneralRecommender
from recbole.utils import InputType, ModelType
from torch import Tensor, nn

from recbole_rmcen.core.ragged import Ragged
from recbole_rmcen.plugin.baselines.parts.counts import Clock, Counting
from recbole_rmcen.plugin.config.checks import validated
from recbole_rmcen.plugin.scoring.histories import histories_of, pair_scores
from recbole_rmcen.recommender.scorer import Histories


class HistoryModel(GeneralRecommender):
    """A subclass gives `popularity` and `personal_scores`."""

    input_type = InputType.PAIRWISE
    predicts_by_user = True
    popularity: np.ndarray
    """Of each item, from 0 to 1. It is the score for an empty history."""

    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__(config, dataset)
        self.everyone = _histories(dataset, config["LABEL_FIELD"])

    def personal_scores(self, people: Histories) -> np.ndarray:
        """People by items. Each has a positive."""
        raise NotImplementedError

    def history_scores(self, people: Histories) -> np.ndarray:
        """People by items."""
        scores = np.empty((len(people.users), self.n_items), np.float32)
        has_any = people.items.sizes > 0
        scores[~has_any] = self.popularity
        if has_any.any():
            scores[has_any] = self.personal_scores(people.rows(np.flatnonzero(has_any)))
        return scores

    def predict(self, interaction: Interaction) -> Tensor:
        users, items = (interaction[key].cpu().numpy() for key in (self.USER_ID, self.ITEM_ID))
        return torch.from_numpy(pair_scores(self, self.everyone, users, items)).to(self.device)

    def full_sort_predict(self, interaction: Interaction) -> Tensor:
        people = self.everyone.rows(interaction[self.USER_ID].cpu().numpy())
        return torch.from_numpy(self.history_scores(people)).ravel().to(self.device)


class CountModel(HistoryModel):
    """It is fitted in its constructor, on `counts`, so its one epoch changes nothing."""

    type = ModelType.TRADITIONAL
    settings_class: Any

    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__(config, dataset)
        given = {key: config[key] for key in self.settings_class.model_fields if key in config}
        self.settings = validated(self.settings_class, given)
        self.clock = Clock.of(self.everyone, getattr(dataset, "cuts_each_user", False))
        self.dummy_param = nn.Parameter(torch.zeros(1))  # An optimizer needs one.

    def counts(self, people: Histories, counting: Counting) -> sp.csr_array:
        return counting.matrix(people, self.n_items, self.clock)

    def calculate_loss(self, interaction: Interaction) -> Tensor:
        return 0 * self.dummy_param.sum()


def shares_of_most(totals: np.ndarray) -> np.ndarray:
    return totals / (totals.max() or 1)


def _histories(dataset: Any, label: str) -> Histories:
    """Of all users. RecBole's own data sets have no `past`, and keep label-0 rows."""
    if (past := getattr(dataset, "past", None)) is not None:
        return histories_of(past, dataset.user_num)
    rows = dataset.inter_feat.numpy()
    liked = rows[label] > 0 if label in rows else slice(None)
    pairs = rows[dataset.uid_field][liked], rows[dataset.iid_field][liked]
    return Histories(np.arange(dataset.user_num), Ragged.of_pairs(*pairs, dataset.user_num))

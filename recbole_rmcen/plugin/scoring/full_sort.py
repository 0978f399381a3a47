"""RecBole's full ranking, many users at a time. Its own loader takes a few, one by one."""

from typing import Any

import numpy as np
import torch
from recbole.data.dataloader import FullSortEvalDataLoader

from recbole_rmcen.core.ragged import Ragged
from recbole_rmcen.plugin.base import TorchRecommender
from recbole_rmcen.plugin.scoring import histories, lists


def can_rank(loader: Any, collector: Any) -> bool:
    """Some metrics need more than each user's best items."""
    needs_more = any(map(collector.register.need, ("rec.meanrank", "rec.score", "data.label")))
    return type(loader) is FullSortEvalDataLoader and len(loader) > 0 and not needs_more


@torch.no_grad()
def collect(
    model: TorchRecommender, loader: FullSortEvalDataLoader, collector: Any, k: int
) -> None:
    users = loader.uid_list.numpy()

    def by_user(items_of: np.ndarray) -> Ragged:
        own = list(items_of[users])
        rows = users.repeat([items.numel() for items in own])
        return Ragged.of_pairs(rows, torch.cat(own).long().numpy(), model.n_users)

    def score_all(some: np.ndarray) -> torch.Tensor:
        batch = loader.user_df[np.searchsorted(users, some)]
        return model.full_sort_predict(batch.to(collector.device)).view(len(some), -1)

    task = lists.Task(by_user(loader.uid2positive_item), by_user(loader.uid2history_item))
    past = getattr(loader.dataset, "past", None)  # RecBole's own data sets have none.
    if past is not None and histories.takes_history(model):
        task = task._replace(people=histories.histories_of(past, model.n_users))
    (ranking,), _ = lists.rank(model, score_all, [task], k)
    lists.collect(ranking, collector.data_struct, k)

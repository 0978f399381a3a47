"""RecBole's full ranking, many users at a time. Its own loader takes a few, one by one."""

from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from recbole.data.dataloader import FullSortEvalDataLoader

from recbole_rmcen.core.rows import pair_matrix
from recbole_rmcen.evaluation.ranking import rank
from recbole_rmcen.plugin.base import TorchRecommender


def can_rank(loader: Any, collector: Any) -> bool:
    """Some metrics need more than each user's best items."""
    needs_more = any(map(collector.register.need, ("rec.meanrank", "rec.score", "data.label")))
    return type(loader) is FullSortEvalDataLoader and len(loader) > 0 and not needs_more


@torch.no_grad()
def collect(model: TorchRecommender, loader: FullSortEvalDataLoader, collector: Any) -> None:
    users, k = loader.uid_list.numpy(), max(collector.topk)

    def matrix(items_of: np.ndarray) -> sp.csr_array:
        lists = list(items_of[users])
        rows = users.repeat([items.numel() for items in lists])
        return pair_matrix(rows, torch.cat(lists).numpy(), (model.n_users, model.n_items))

    def scores(some: np.ndarray) -> torch.Tensor:
        batch = loader.user_df[np.searchsorted(users, some)]
        return model.scores_to_rank(batch.to(collector.device), k)

    ranking = rank(scores, matrix(loader.uid2positive_item), matrix(loader.uid2history_item), k)
    ranking.collect(collector.data_struct, k)

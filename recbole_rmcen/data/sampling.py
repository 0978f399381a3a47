"""RecBole's negative sampler, over rows that we choose."""

import numpy as np
from recbole.sampler import Sampler

from recbole_rmcen.data.dataset import KnowledgeDataset
from recbole_rmcen.data.rows import Rows
from recbole_rmcen.errors import UserError


def make_sampler(
    dataset: KnowledgeDataset, positives: Rows, distribution: str, alpha: float = 1.0
) -> Sampler:
    """A sampler that knows `positives` alone. RecBole's own counts popularity on test rows too."""
    counts = np.diff(positives.matrix((dataset.user_num, dataset.item_num)).indptr)
    by_popularity = distribution == "popularity"
    n_drawable = len(np.unique(positives.items)) if by_popularity else dataset.item_num - 1
    if counts.max() >= n_drawable:
        user = dataset.field2id_token[dataset.uid_field][counts.argmax()]
        raise UserError(
            f"User {str(user)!r} has every item that could be drawn as a negative. "
            "Remove that user's rows, or set user_inter_num_interval."
        )
    known = dataset.with_pairs(positives.users, positives.items)
    return Sampler("known", known, distribution, alpha).set_phase("known")

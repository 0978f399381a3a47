"""RecBole's negative sampler, over rows that we choose."""

import numpy as np
import torch
from recbole.sampler import Sampler

from recbole_rmcen.core.errors import UserError
from recbole_rmcen.core.rows import Rows
from recbole_rmcen.plugin.data.dataset import KnowledgeDataset


class PairSampler(Sampler):
    """It draws what RecBole's Sampler draws, but checks a whole batch against sorted pairs."""

    def __init__(self, known: KnowledgeDataset, distribution: str, alpha: float) -> None:
        super().__init__("known", known, distribution, alpha)

    def get_used_ids(self) -> np.ndarray:
        rows = self.datasets[0].inter_feat
        pairs = np.sort((rows[self.uid_field] * self.item_num + rows[self.iid_field]).numpy())
        return np.append(pairs, np.iinfo(np.int64).max)  # Every search then lands on an entry.

    def sample_by_key_ids(self, key_ids: np.ndarray, num: int) -> torch.Tensor:
        offsets = np.tile(key_ids, num) * self.item_num
        items, open_places = np.zeros_like(offsets), np.arange(len(offsets))
        while len(open_places):
            items[open_places] = self.sampling(len(open_places))
            pairs = offsets[open_places] + items[open_places]
            open_places = open_places[self.used_ids[self.used_ids.searchsorted(pairs)] == pairs]
        return torch.from_numpy(items)


def quicker(sampler: Sampler) -> Sampler:
    """A PairSampler in place of RecBole's plain one for training, if it would draw the same."""
    is_plain = type(sampler) is Sampler and sampler.distribution == "uniform"
    if is_plain and getattr(sampler, "phase", None) == sampler.phases[0]:
        return PairSampler(sampler.datasets[0], "uniform", sampler.alpha)
    return sampler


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
    return PairSampler(known, distribution, alpha)

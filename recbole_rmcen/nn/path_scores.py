"""Scores from the channels and the head, a few users at a time."""

from collections.abc import Collection, Iterator

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn

from recbole_rmcen.nn.channels import Channels, Evidence, Group, Kinship
from recbole_rmcen.nn.head import Head
from recbole_rmcen.nn.hiding import Fold, folds

_FLOATS_IN_A_TABLE = {"cpu": 1 << 22, "cuda": 1 << 26}
_USERS_AT_ONCE = {"cpu": 64, "cuda": 4096}
_PAIRS_AT_ONCE = {"cpu": 1 << 13, "cuda": 1 << 22}
# The head meets each positive about 40 times: more often, and it learns small data by heart.
_POSITIVES_PER_STEP, _FEWEST_STEPS, _MOST_STEPS = 12, 100, 4000


class PathScores(nn.Module):
    def __init__(
        self,
        history: sp.csr_array,
        kinship: Kinship,
        friends: sp.csr_array | None,
        groups: Collection[Group],
        width: int,
    ) -> None:
        super().__init__()
        self._friends = friends
        self.channels = Channels(history, kinship, friends, groups)
        padding = np.zeros(1, dtype=int)
        self.head = Head(len(pair_features(self.channels, padding, padding)), width)

    def fit(self, n_examples: int) -> None:
        """Learn from the training positives. torch's generator decides the draws."""
        history, seed = self.channels.history, int(torch.randint(2**31, ()))
        positives, negatives = [], []
        for fold in folds(history, self._friends, n_examples, np.random.default_rng(seed)):
            features = self.fold_features(fold, seed)
            positives.append(features[:, fold.is_positive])
            negatives.append(features[:, ~fold.is_positive])
        steps = min(history.nnz, n_examples) // _POSITIVES_PER_STEP
        steps = min(max(steps, _FEWEST_STEPS), _MOST_STEPS)
        self.head.fit(torch.cat(positives, dim=1), torch.cat(negatives, dim=1), steps)
        self.channels.fit_basis(seed)

    def fold_features(self, fold: Fold, seed: int) -> Tensor:
        """Degrees, paths and the basis are all made again, as if the hidden rows did not exist."""
        whole = self.channels
        channels = Channels(fold.history, whole.kinship, fold.friends, whole.groups)
        channels.to(whole.basis.device).fit_basis(seed)
        return pair_features(channels, fold.users, fold.items)

    def of_pairs(self, users: np.ndarray, items: np.ndarray) -> Tensor:
        features = pair_features(self.channels, users, items)
        blocks = features.split(_PAIRS_AT_ONCE[features.device.type], dim=1)
        return torch.cat([self.head(block) for block in blocks])

    def of_users(self, users: np.ndarray) -> Tensor:
        """Users by items."""
        return torch.cat([self.of_evidence(found) for _, found in _evidence(self.channels, users)])

    def of_evidence(self, evidence: Evidence) -> Tensor:
        channels, tastes = self.channels, evidence.tastes[:, None]
        scores = tastes.new_empty(channels.n_items, tastes.shape[2])
        items = torch.arange(channels.n_items, device=scores.device)[:, None]
        step = _PAIRS_AT_ONCE[scores.device.type] // scores.shape[1] + 1
        for start in range(0, channels.n_items, step):
            block = slice(start, start + step)
            masses = _stacked([table[block] for table in evidence.channels], scores[block])
            features = channels.features(masses, tastes, items[block])
            scores[block] = self.head(features.flatten(1)).view(features.shape[1:])
        return scores.T


def pair_features(channels: Channels, users: np.ndarray, items: np.ndarray) -> Tensor:
    """Features by pairs. Each user's channels are computed once."""
    distinct, places = np.unique(users, return_inverse=True)
    order = np.argsort(places, kind="stable")
    sorted_places, device, parts = places[order], channels.basis.device, []
    for block, evidence in _evidence(channels, distinct):
        pairs = order[slice(*np.searchsorted(sorted_places, [block.start, block.stop]))]
        rows = torch.as_tensor(items[pairs], device=device)
        columns = torch.as_tensor(places[pairs] - block.start, device=device)
        masses = _stacked([table[rows, columns] for table in evidence.channels], rows)
        parts.append(channels.features(masses, evidence.tastes[:, columns], rows))
    return torch.cat(parts, dim=1)[:, np.argsort(order)]


def _evidence(channels: Channels, users: np.ndarray) -> Iterator[tuple[slice, Evidence]]:
    device = channels.basis.device
    fitting = _FLOATS_IN_A_TABLE[device.type] // max(channels.n_users, channels.n_items)
    step = min(fitting + 1, _USERS_AT_ONCE[device.type])
    for start in range(0, len(users), step):
        block = slice(start, start + step)
        some = users[block]
        yield block, channels(channels.histories(some), torch.as_tensor(some, device=device))


def _stacked(tables: list[Tensor], like: Tensor) -> Tensor:
    return torch.stack(tables) if tables else torch.empty(0, *like.shape, device=like.device)

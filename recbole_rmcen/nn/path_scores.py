"""Scores from the channels and the head, a few users at a time."""

from collections.abc import Collection, Iterator

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn

from recbole_rmcen.nn.channels import Channels, Evidence, Group
from recbole_rmcen.nn.head import Head, pairs_at_once
from recbole_rmcen.nn.hiding import Fold, folds
from recbole_rmcen.nn.kinship import Kinship

_FLOATS_IN_A_TABLE = {"cpu": 1 << 22, "cuda": 1 << 26}
_USERS_AT_ONCE = {"cpu": 64, "cuda": 4096}
# With more steps than this for its positives, the head learns small data by heart.
_POSITIVES_PER_STEP, _FEWEST_STEPS, _MOST_STEPS = 12, 100, 4000
_TOP_OF_A_RANKING = 40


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
        steps = min(history.nnz, n_examples) // _POSITIVES_PER_STEP
        self.head.fit(
            *self._examples(n_examples, seed),
            steps=min(max(steps, _FEWEST_STEPS), _MOST_STEPS),
            odds=max(self.channels.n_items / _TOP_OF_A_RANKING, 1),
        )
        self.channels.fit_basis(seed)

    def _examples(self, most: int, seed: int) -> tuple[Tensor, Tensor]:
        positives, negatives = [], []
        for fold in folds(self.channels.history, self._friends, most, np.random.default_rng(seed)):
            features = self.fold_features(fold, seed).T
            positives.append(features[fold.is_positive])
            negatives.append(features[~fold.is_positive])
        return torch.cat(positives), torch.cat(negatives)

    def fold_features(self, fold: Fold, seed: int) -> Tensor:
        """Degrees, paths and the basis are all made again, as if the hidden rows did not exist."""
        whole = self.channels
        channels = Channels(fold.history, whole.kinship, fold.friends, whole.groups)
        channels.to(whole.basis.device).fit_basis(seed)
        return pair_features(channels, fold.users, fold.items)

    def of_pairs(self, users: np.ndarray, items: np.ndarray) -> Tensor:
        return self.head.of_many(pair_features(self.channels, users, items))

    @torch.inference_mode()
    def of_users(self, users: np.ndarray) -> Tensor:
        """Users by items."""
        return torch.cat([self.of_evidence(found) for _, found in _evidence(self.channels, users)])

    @torch.inference_mode()
    def of_history(self, items: np.ndarray) -> Tensor:
        """Of someone new, for every item."""
        history = self.channels.history_of(items)
        return self.of_evidence(self.channels(history, history.new_zeros(1, dtype=torch.long)))[0]

    def of_evidence(self, evidence: Evidence) -> Tensor:
        channels, tastes = self.channels, evidence.tastes[:, None]
        scores = tastes.new_empty(channels.n_items, tastes.shape[2])
        items = torch.arange(channels.n_items, device=scores.device)[:, None]
        step = pairs_at_once(scores.device) // scores.shape[1] + 1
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

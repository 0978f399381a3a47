"""Scores from the channels and the head, a few users at a time."""

from collections.abc import Collection

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn

from recbole_rmcen.ops import distributed
from recbole_rmcen.ops.threads import each_block
from recbole_rmcen.plus.bounded import BoundedChannels
from recbole_rmcen.plus.channels import Channels, Evidence, Group, stacked
from recbole_rmcen.plus.head import Head, pairs_at_once
from recbole_rmcen.plus.holdout import Fold, folds
from recbole_rmcen.plus.kg_paths import Kinship

# With more steps than this for its positives, the head learns small data by heart.
_POSITIVES_PER_STEP, _FEWEST_STEPS, _MOST_STEPS = 12, 100, 4000
_TOP_OF_A_RANKING = 40
_MOST_WALKS = 20_000
"""Each user of each fold costs a walk over the whole graph, so without this limit the cost of
fitting would grow with the square of the data."""


class PathScores(nn.Module):
    def __init__(
        self,
        history: sp.csr_array,
        kinship: Kinship,
        friends: sp.csr_array | None,
        groups: Collection[Group],
        width: int,
        is_bounded: bool = False,
    ) -> None:
        super().__init__()
        self.is_bounded = is_bounded
        self.channels = (BoundedChannels if is_bounded else Channels)(
            history, kinship, friends, groups
        )
        self.head = Head(self.channels.n_features, width)

    def fit(self, n_examples: int) -> None:
        """Learn from the training positives. torch's generator decides the draws."""
        channels, seed = self.channels, int(torch.randint(2**31, ()))
        steps = min(channels.history.nnz, n_examples) // _POSITIVES_PER_STEP
        self.head.fit(
            *self._examples(n_examples, seed),
            steps=min(max(steps, _FEWEST_STEPS), _MOST_STEPS),
            odds=max(channels.n_items / _TOP_OF_A_RANKING, 1),
        )
        if not channels.basis.any():
            channels.fit_basis(seed)
        for learnt in (channels.basis, *self.head.parameters()):  # Machines round differently.
            distributed.total(learnt.mul_(distributed.rank == 0))

    def _examples(self, most: int, seed: int) -> tuple[Tensor, Tensor]:
        history, friends = self.channels.history, self.channels.friends
        generator, walks = np.random.default_rng(seed), np.inf if self.is_bounded else _MOST_WALKS
        positives, negatives = [], []
        for fold in folds(history, friends, most, generator, walks):
            features = self.fold_features(fold, seed).T
            n_positives = int(fold.is_positive.sum())
            positives.append(features[:n_positives])
            negatives.append(features[n_positives:])
        return torch.cat(positives), torch.cat(negatives)

    def fold_features(self, fold: Fold, seed: int) -> Tensor:
        """Degrees, paths and the basis are all made again, as if the hidden rows did not exist."""
        whole = self.channels
        channels = type(whole)(fold.history, whole.kinship, fold.friends, whole.groups)
        channels.to(whole.basis.device).fit_basis(seed)
        if distributed.size == 1:
            return channels.of_pairs(fold.users, fold.items)
        features = whole.traits.new_zeros(whole.n_features, len(fold.users))
        ours = distributed.share(fold.users)
        features[:, ours] = channels.of_pairs(fold.users[ours], fold.items[ours])
        return distributed.total(features)

    def of_pairs(self, users: np.ndarray, items: np.ndarray) -> Tensor:
        return self.channels.of_pairs(users, items, self.head.of_many)

    def of_users(self, users: np.ndarray) -> Tensor:
        """Users by items."""
        channels, step = self.channels, self.channels.users_at_once()
        blocks = [users[start : start + step] for start in range(0, len(users), step)]
        found = each_block(
            lambda some: self.of_evidence(channels.of_users(some)), blocks, channels.basis.device
        )
        return torch.cat([*found])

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
            masses = stacked([table[block] for table in evidence.channels], scores[block])
            features = channels.features(masses, tastes, items[block])
            scores[block] = self.head(features.flatten(1)).view(features.shape[1:])
        return scores.T

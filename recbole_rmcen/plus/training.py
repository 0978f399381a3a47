"""Fitting the head, on training positives that are hidden a tenth at a time."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from recbole_rmcen.core.ragged import Ragged
from recbole_rmcen.ops import distributed
from recbole_rmcen.plus.features import Features
from recbole_rmcen.plus.feedback import Feedback
from recbole_rmcen.plus.fitting import fit_features, has_exact_channels
from recbole_rmcen.plus.head import Head
from recbole_rmcen.plus.holdout import Fold, folds
from recbole_rmcen.plus.kg_paths import KGPaths
from recbole_rmcen.plus.tables import Usage, basis_rank, fit_basis, vector_channels
from recbole_rmcen.recommender.scorer import Settings, TrainingData

# With more steps than this for its positives, the head learns small data by heart.
_POSITIVES_PER_STEP, _FEWEST_STEPS, _MOST_STEPS = 12, 100, 4000
_TOP_OF_A_RANKING = 40
_MOST_WALKS = 20_000
"""With exact channels, each user of each fold costs a walk over the whole graph, so without this
limit the cost of fitting would grow with the square of the data."""


class PathModel(nn.Module):
    """The part of RMCENPlus that is not its vectors. Its state is the head and the basis."""

    def __init__(
        self, data: TrainingData, settings: Settings, feedback: Feedback | None = None
    ) -> None:
        super().__init__()
        self.feedback = feedback
        self.data, self.settings, self.kg = data, settings, KGPaths(data)
        self.groups = groups = settings["channels"]
        self.is_exact = is_exact = has_exact_channels(data, settings)
        basis = np.zeros((data.n_items, basis_rank(data.history, groups)), np.float32)
        self.channels = nn.Module()
        self.channels.register_buffer("basis", torch.tensor(basis))
        self.usage = Usage.of(data.history, basis)
        self.features = fit_features(
            data, self.usage, self.kg, settings, is_exact, feedback=feedback
        )
        self.head = Head(self.features.size, settings["head_size"], settings["head_size"])

    def current_features(self) -> Features:
        """With the basis that the state has now."""
        basis = self.channels.get_buffer("basis").float().cpu().numpy()
        if not np.array_equal(basis, self.usage.basis):
            self.usage = self.usage._replace(basis=basis.copy())
            first, _, *rest = self.features.channels
            channels = [first, vector_channels(self.usage, self.kg, self.groups), *rest]
            of_items = {**self.features.of_items, "basis": self.usage.basis}
            self.features = Features(channels, of_items, self.data.friends, self.groups)
        return self.features

    def fit(self, n_examples: int) -> None:
        """Learn from the training positives. torch's generator decides the draws."""
        seed = int(torch.randint(2**31, ()))
        steps = min(self.data.history.nnz, n_examples) // _POSITIVES_PER_STEP
        self.head.fit(
            *self._examples(n_examples, seed),
            steps=min(max(steps, _FEWEST_STEPS), _MOST_STEPS),
            odds=max(self.data.n_items / _TOP_OF_A_RANKING, 1),
        )
        self.fit_basis(seed)
        for learnt in self.state_dict().values():  # Machines round differently.
            distributed.total(learnt.mul_(distributed.rank == 0))

    def fit_basis(self, seed: int) -> None:
        if not (basis := self.channels.get_buffer("basis")).any():
            basis.copy_(torch.from_numpy(fit_basis(self.data.history, self.groups, seed)))

    def _examples(self, most: int, seed: int) -> tuple[Tensor, Tensor]:
        generator, walks = np.random.default_rng(seed), _MOST_WALKS if self.is_exact else np.inf
        positives, negatives = [], []
        for fold in folds(self.data.history, self.data.friendships, most, generator, walks):
            features = torch.from_numpy(self.fold_features(fold, seed)).to(self.head.first.weight)
            n_positives = int(fold.is_positive.sum())
            positives.append(features[:n_positives])
            negatives.append(features[n_positives:])
        return torch.cat(positives), torch.cat(negatives)

    def fold_features(self, fold: Fold, seed: int) -> np.ndarray:
        """Degrees, tables and the basis are all made again, as if the hidden rows did not exist."""
        positives = Ragged.of_matrix(fold.history)
        data = replace(self.data, positives=positives, friendships=fold.friendships)
        if past := data.timelines:
            data = replace(
                data,
                timelines=past.where(~past.items.is_in(self.data.positives.without(positives))),
            )
        usage = Usage.of(fold.history, fit_basis(fold.history, self.groups, seed))
        features = fit_features(
            data, usage, self.kg, self.settings, self.is_exact, feedback=self.feedback
        )
        found = np.zeros((len(fold.users), features.size), np.float32)
        ours = distributed.share(fold.users)
        order, people, items = data.by_user(fold.users[ours], fold.items[ours])
        found[ours[order]] = features.in_pieces(people, items, np.asarray)
        distributed.merge(found)
        return found

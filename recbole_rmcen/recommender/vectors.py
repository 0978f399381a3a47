"""Scores that are a user's vector times an item's."""

from typing import Self

import numpy as np

from recbole_rmcen.core.ragged import Ragged
from recbole_rmcen.files import run_folder
from recbole_rmcen.recommender.scorer import Files, Histories, Scorer, Settings, TrainingData

_PAIRS_AT_ONCE = 4096


class VectorScorer(Scorer):
    def __init__(self, data: TrainingData, settings: Settings, files: Files) -> None:
        super().__init__(data, settings)
        self._users, self._items = (files[run_folder.VECTORS][side] for side in ("users", "items"))
        if (len(self._users), len(self._items)) != (data.n_users, data.n_items):
            raise ValueError(f"{run_folder.VECTORS} has other users or items")

    @classmethod
    def restore(cls, data: TrainingData, settings: Settings, files: Files) -> Self:
        return cls(data, settings, files)

    def of_people(self, people: Histories) -> np.ndarray:
        """Their vectors."""
        return self._users[people.users]

    def scores(self, people: Histories, items: Ragged) -> np.ndarray:
        owners, n_pairs = items.owners, len(items.values)
        vectors, scores = self.of_people(people), np.empty(n_pairs)
        for start in range(0, n_pairs, _PAIRS_AT_ONCE):
            part = slice(start, start + _PAIRS_AT_ONCE)
            rows = vectors[owners[part]], self._items[items.values[part]]
            scores[part] = np.einsum("ij,ij->i", *rows, dtype=np.float64)
        return scores

    def all_scores(self, people: Histories) -> np.ndarray:
        return self.of_people(people) @ self._items.T

    def n_blank(self, users: np.ndarray) -> int:
        return int(np.count_nonzero(~self._users[np.unique(users)].any(axis=1)))

    def vectors(self) -> tuple[np.ndarray, np.ndarray]:
        return self._users, self._items

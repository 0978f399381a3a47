"""Serving a model that only RecBole can score."""

from collections.abc import Sequence
from dataclasses import replace
from threading import Lock

import numpy as np
import pandas as pd

from recbole_rmcen.core.events import Events
from recbole_rmcen.core.ragged import Ragged
from recbole_rmcen.core.timelines import Timelines
from recbole_rmcen.core.top import Scored
from recbole_rmcen.plugin.base import TorchRecommender, retrieves, scores_by_vectors
from recbole_rmcen.plugin.scoring import histories
from recbole_rmcen.plugin.scoring.evaluator import ModelEvaluator
from recbole_rmcen.recommender.scorer import Histories, Scorer, Settings, TrainingData

_INSTANT = 1e-6
"""As a share of a log's span, so little that no event ages in it."""
_ONE_AT_A_TIME = Lock()
"""RecBole's models keep state as they score, and draw from the global generators."""


class RecBoleScorer(Scorer):
    """A user's subclass of one of our models has its parent's scorer for all else."""

    def __init__(self, data: TrainingData, settings: Settings, evaluator: ModelEvaluator) -> None:
        super().__init__(data, settings)
        self._evaluator, model = evaluator, evaluator.model
        parents = model.scorer() if isinstance(model, TorchRecommender) else None
        self._rest = parents or Scorer(data, settings)
        self.reads_events = self._rest.reads_events
        self.data = replace(data, timelines=self._rest.data.timelines)
        self._retrieves = retrieves(model)
        self._takes_visitors = not parents and histories.has_history_scores(model)

    def scores(self, people: Histories, items: Ragged) -> np.ndarray:
        if not people.users.all():
            ask = super().listed_scores if self._takes_visitors else self._rest.scores
            return ask(people, items)
        with _ONE_AT_A_TIME:
            users = people.users.repeat(items.sizes)
            return self._evaluator.predict(users, items.values.astype(np.int64))

    def of_pairs(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        """In the order given, since a model that draws as it scores repeats only the same batch."""
        with _ONE_AT_A_TIME:
            return self._evaluator.predict(users, items).astype(float)

    def all_scores(self, people: Histories) -> np.ndarray:
        scores = np.empty((len(people.users), self.data.n_items), np.float32)
        with _ONE_AT_A_TIME:
            if len(known := np.flatnonzero(people.users)):
                scores[known] = self._evaluator.score_all(people.users[known])
            if len(visitors := np.flatnonzero(people.users == 0)):
                scores[visitors] = self._evaluator.score_visitors(people.rows(visitors))
        return scores

    def listed_scores(self, people: Histories, items: Ragged) -> np.ndarray:
        if self._is_for_the_rest(people):
            return self._rest.listed_scores(people, items)
        return super().listed_scores(people, items)

    def shortlist(self, people: Histories, hidden: Ragged, k: int) -> Scored:
        if self._is_for_the_rest(people):
            return self._rest.shortlist(people, hidden, k)
        return super().shortlist(people, hidden, k)

    def check_serves_visitors(self) -> None:
        if not self._takes_visitors:
            self._rest.check_serves_visitors()

    def timelines(self, histories: Sequence[Events]) -> Timelines | None:
        """A history with no times is in order, and ends with the log."""
        past = self._evaluator.dataset.past
        if not (self._takes_visitors and past):
            return self._rest.timelines(histories)
        end = past.times[-1]
        return Timelines.of_each(histories, end, _INSTANT * (end - np.nanmin(past.times)))

    def now(self, timelines: Timelines) -> np.ndarray:
        return self._rest.now(timelines)

    def parts(self, person: Histories, item: int) -> pd.DataFrame:
        return self._rest.parts(person, item)

    def with_items(self, data: TrainingData) -> Scorer:
        return self._rest.with_items(data)

    def vectors(self) -> tuple[np.ndarray, np.ndarray]:
        if scores_by_vectors(model := self._evaluator.model):
            users, items = model.tables()
            return users.cpu().numpy(), items.cpu().numpy()
        return self._rest.vectors()

    def _is_for_the_rest(self, people: Histories) -> bool:
        return self._retrieves or not (self._takes_visitors or people.users.all())

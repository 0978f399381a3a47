"""A fitted RMCENPlus that goes by events, in NumPy and Numba."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from recbole_rmcen.core.events import Events
from recbole_rmcen.core.ragged import Ragged
from recbole_rmcen.core.threads import each_block
from recbole_rmcen.core.timelines import Timelines
from recbole_rmcen.core.top import Scored
from recbole_rmcen.plus.candidates import for_a_list
from recbole_rmcen.plus.ranker import Ranker
from recbole_rmcen.plus.timed.features import features
from recbole_rmcen.plus.timed.likeness import RANK
from recbole_rmcen.plus.timed.snapshot import Snapshot
from recbole_rmcen.plus.timed.weightings import Weighted
from recbole_rmcen.recommender.scorer import Files, Histories, Scorer, Settings, TrainingData

if TYPE_CHECKING:
    from recbole_rmcen.plus.timed.knowledge import Knowledge

_TIMES_THE_CANDIDATES = 5
"""What comes next is less foreseeable than a hidden positive, so more items must compete."""
_PEOPLE_AT_ONCE, _PAIRS_AT_ONCE = 512, 1 << 13


def n_candidates(settings: Settings, n_items: int, k: int = 1) -> int:
    limit = settings["rank_all_items_up_to"]
    if limit is None or n_items <= limit:
        return n_items
    return for_a_list(settings["candidates"] * _TIMES_THE_CANDIDATES, k, n_items)


class TimedScorer(Scorer):
    keeps_its_scale = reads_events = True

    def __init__(
        self,
        data: TrainingData,
        settings: Settings,
        weights: Mapping[str, np.ndarray],
        snapshot: Snapshot,
    ) -> None:
        super().__init__(data, settings)
        self.weights, self.snapshot, self.ranker = weights, snapshot, Ranker(weights)

    @cached_property
    def knowledge(self) -> "Knowledge":
        from recbole_rmcen.plus.timed.knowledge import Knowledge

        return Knowledge(self.data)

    @property
    def people_at_once(self) -> int:
        return max(min(_PEOPLE_AT_ONCE, (1 << 22) // self.n_candidates(1)), 1)

    def n_candidates(self, k: int) -> int:
        return n_candidates(self.settings, self.data.n_items, k)

    def timelines(self, histories: Sequence[Events]) -> Timelines:
        """A history with no times is in order, and has just ended."""
        return Timelines.of_each(histories, self.snapshot.end, self.snapshot.signals.pace)

    def weighted(self, people: Histories) -> Weighted:
        assert people.timelines
        timelines = self.snapshot.signals.dated(people.timelines)
        return self.snapshot.weighted(people.users, timelines, self.now(timelines))

    def now(self, timelines: Timelines) -> np.ndarray:
        """For each person, the time that their list is for."""
        now = timelines.ends(end := self.snapshot.end)
        return now if self.snapshot.signals.cuts_each_user else np.fmax(now, end)

    def shortlist(self, people: Histories, hidden: Ragged, k: int) -> Scored:
        weighted, snapshot = self.weighted(people), self.snapshot
        own = snapshot.own_candidates(weighted).without(hidden)
        items = snapshot.candidates(weighted, hidden, self.n_candidates(k)).joined(own)
        return Scored(*items, self._scores(weighted, items))

    def scores(self, people: Histories, items: Ragged) -> np.ndarray:
        if (n_people := len(people.users)) <= _PEOPLE_AT_ONCE:
            return self._scores(self.weighted(people), items)
        blocks = np.array_split(np.arange(n_people), n_people // _PEOPLE_AT_ONCE + 1)
        return np.concatenate([self.scores(people.rows(e), items.rows(e)) for e in blocks])

    listed_scores = scores

    def all_scores(self, people: Histories) -> np.ndarray:
        shape = len(people.users), self.data.n_items
        return self.scores(people, Ragged.repeated(np.arange(shape[1]), shape[0])).reshape(shape)

    def check_serves_visitors(self) -> None:
        pass

    def parts(self, person: Histories, item: int) -> pd.DataFrame:
        from recbole_rmcen.plus.timed.attribution import score_parts

        return score_parts(self, person, item)

    def with_items(self, data: TrainingData) -> "TimedScorer":
        from recbole_rmcen.plus.timed.fitting import with_items

        return TimedScorer(data, self.settings, self.weights, with_items(self.snapshot, data))

    def vectors(self) -> tuple[np.ndarray, np.ndarray]:
        people = self.weighted(self.data.histories(np.arange(self.data.n_users)))
        items = np.ascontiguousarray(self.snapshot.vectors[:, :RANK])
        return people.items.matrix(len(items), self.snapshot.blend(people)) @ items, items

    def files(self, has_users: bool) -> Files:
        from recbole_rmcen.plus.timed.saving import files

        return files(self, has_users)

    def _scores(self, people: Weighted, items: Ragged) -> np.ndarray:
        if len(items.values) <= _PAIRS_AT_ONCE:
            return self.ranker(features(self.snapshot, people, items))
        pieces = list(items.pieces(_PAIRS_AT_ONCE))
        found = each_block(lambda piece: self._scores(people.rows(piece[0]), piece[1]), pieces)
        return np.concatenate(list(found))

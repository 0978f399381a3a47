"""Items that were added after fitting go through a second scorer, so they move no other score."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from recbole_rmcen.core.events import Events
from recbole_rmcen.core.ragged import Ragged
from recbole_rmcen.core.timelines import Timelines
from recbole_rmcen.core.top import Scored
from recbole_rmcen.recommender.scorer import Histories, Scorer

Score = Callable[[Histories, Ragged], np.ndarray]

_NEW_AT_ONCE = 1 << 22


class GrownScorer(Scorer):
    def __init__(self, fitted: Scorer, n_new: int, new_triples: np.ndarray) -> None:
        """The head of each new triple is a place among the new items."""
        super().__init__(fitted.data.with_items(n_new, new_triples), fitted.settings)
        self.fitted, self.new_triples = fitted, new_triples
        self.reads_events = fitted.reads_events
        self._grown, self._n_known = fitted.with_items(self.data), fitted.data.n_items

    def scores(self, people: Histories, items: Ragged) -> np.ndarray:
        return self._of_both(self.fitted.scores, people, items)

    def listed_scores(self, people: Histories, items: Ragged) -> np.ndarray:
        return self._of_both(self.fitted.listed_scores, people, items)

    def shortlist(self, people: Histories, hidden: Ragged, k: int) -> Scored:
        """No table leads to a new item, so each is a candidate for everyone."""
        has_new, n_people = self._has_new(people), len(people.users)
        new = Ragged.repeated(np.arange(self._n_known, self.data.n_items), n_people)
        eligible = new.without(hidden)
        found = [(np.arange(n_people), Scored(*eligible, self._grown.scores(people, eligible)))]
        for scorer, places, unwanted in (
            (self.fitted, np.flatnonzero(~has_new), hidden.where(hidden.values < self._n_known)),
            (self._grown, np.flatnonzero(has_new), hidden.union(new)),
        ):
            if len(places):
                best = scorer.shortlist(people.rows(places), unwanted.rows(places), k).top(k)
                found.append((places, best))
        return Scored.merged(found, n_people)

    @property
    def people_at_once(self) -> int:
        return min(
            self.fitted.people_at_once, _NEW_AT_ONCE // (self.data.n_items - self._n_known) + 1
        )

    def n_blank(self, users: np.ndarray) -> int:
        return self.fitted.n_blank(users)

    def check_serves_visitors(self) -> None:
        self.fitted.check_serves_visitors()

    def timelines(self, histories: Sequence[Events]) -> Timelines | None:
        return self.fitted.timelines(histories)

    def now(self, timelines: Timelines) -> np.ndarray:
        return self.fitted.now(timelines)

    def parts(self, person: Histories, item: int) -> pd.DataFrame:
        if item >= self._n_known or self._has_new(person).any():
            return self._grown.parts(person, item)
        found, n_new = self.fitted.parts(person, item), self.data.n_items - self._n_known
        for name in ("head", "tail", "entity"):  # The new items stand before the other entities.
            found[name] += n_new * (found[name] >= self._n_known)
        return found

    def vectors(self) -> tuple[np.ndarray, np.ndarray]:
        users, items = self.fitted.vectors()
        return users, np.r_[items, self._grown.vectors()[1][self._n_known :]]

    def _of_both(self, fitted: Score, people: Histories, items: Ragged) -> np.ndarray:
        has_new = self._has_new(people)
        is_new = (items.values >= self._n_known) | has_new[items.owners]
        scores, plain = np.empty(len(items.values)), np.flatnonzero(~has_new)
        if is_new.any():
            scores[is_new] = self._grown.scores(people, items.where(is_new))
        if not is_new.all():
            scores[~is_new] = fitted(people.rows(plain), items.where(~is_new).rows(plain))
        return scores

    def _has_new(self, people: Histories) -> np.ndarray:
        items = people.timelines.items if people.timelines else people.items
        return items.where(items.values >= self._n_known).sizes > 0

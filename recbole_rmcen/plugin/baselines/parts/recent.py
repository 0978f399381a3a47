"""What was popular at a given time."""

import numpy as np

from recbole_rmcen.plugin.baselines.parts.counts import Clock, decayed, liked
from recbole_rmcen.plugin.baselines.parts.history_model import shares_of_most
from recbole_rmcen.recommender.scorer import Histories


class RecentCounts:
    """Each item's decayed events up to a time, as a share of the most popular item's."""

    def __init__(
        self, everyone: Histories, n_items: int, clock: Clock, half_life: float | None
    ) -> None:
        self._n_items, self._clock, self._half_life = n_items, clock, half_life
        timelines = liked(everyone)
        times = clock.times(timelines)
        order = np.argsort(times, kind="stable")
        self._times, self._items = times[order], timelines.events.items[order]
        (self.latest,) = self._at(np.ones(1))

    def for_people(self, people: Histories) -> np.ndarray:
        """People by items, each at their own present."""
        if not self._clock.cuts_each_user:
            return np.tile(self.latest, (len(people.users), 1))
        presents, places = np.unique(self._clock.presents(liked(people)), return_inverse=True)
        return self._at(presents)[places]

    def _at(self, presents: np.ndarray) -> np.ndarray:
        """They ascend, so one pass over the events serves them all."""
        found, counts = np.empty((len(presents), self._n_items)), np.zeros(self._n_items)
        fading = decayed(np.diff(presents, prepend=presents[0]), self._half_life)
        first = 0
        for at, stop in enumerate(np.searchsorted(self._times, presents, "right")):
            weights = decayed(presents[at] - self._times[first:stop], self._half_life)
            counts = fading[at] * counts + np.bincount(
                self._items[first:stop], weights, len(counts)
            )
            found[at], first = shares_of_most(counts), stop
        return found

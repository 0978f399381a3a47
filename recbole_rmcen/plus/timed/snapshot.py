"""All that is fitted on the events up to some point: candidates and features for any history."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from recbole_rmcen.core.ragged import Ragged
from recbole_rmcen.core.timelines import Timelines
from recbole_rmcen.plus.candidates import Retriever
from recbole_rmcen.plus.channels import Table
from recbole_rmcen.plus.timed.channels import Links
from recbole_rmcen.plus.timed.signals import Signals
from recbole_rmcen.plus.timed.trends import Trends
from recbole_rmcen.plus.timed.weightings import Weighted, weighted

Friends = tuple[Ragged, Links]
"""Each user's friends, and the channel from those to their items."""

_MOST_OWN = 1000
"""Of a history's items, the latest so many are candidates."""


@dataclass(frozen=True)
class Snapshot:
    signals: Signals
    end: float
    """The time of its last event."""
    prior: np.ndarray
    """What each item gets among the candidates without any link."""
    traits: np.ndarray
    """Of each item. The first is the log of 1 + its number of users."""
    trends: Trends | None
    friends: Friends | None
    links: Links
    retrieved: Table
    """From each item to the candidates that it leads to."""
    vectors: np.ndarray
    neighbour_traits: np.ndarray

    def weighted(self, users: np.ndarray, timelines: Timelines, now: np.ndarray) -> Weighted:
        """Histories as they stand at `now`. Trends are known only up to the `end`."""
        present = now if self.signals.counts_absence else timelines.ends(now)
        people = weighted(users, timelines, present, self.signals, len(self.traits))
        latest = self.end if self.signals.has_one_now else now
        return people._replace(now=np.minimum(latest, np.full_like(now, self.end)))

    def candidates(self, people: Weighted, hidden: Ragged, n: int) -> Ragged:
        """The n best that are neither in the history nor `hidden`, in order."""
        weights, unwanted = self.blend(people), people.items.joined(hidden)
        is_source = weights > 0
        sources = people.items.where(is_source)
        return self._retriever.candidates(sources, unwanted, n, weights[is_source])

    def blend(self, people: Weighted) -> np.ndarray:
        """One weight for each item of a history: the mean of its shares by order."""
        return people.shares[:, : 1 + len(self.signals.decays)].mean(1)

    def own_candidates(self, people: Weighted) -> Ragged:
        return people.items.where(people.items.places < _MOST_OWN)

    @cached_property
    def _retriever(self) -> Retriever:
        return Retriever(self.retrieved, self.prior)

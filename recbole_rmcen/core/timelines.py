"""The events of each of some people, oldest first."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from recbole_rmcen.core.events import COLUMNS, Events, times_of
from recbole_rmcen.core.ragged import Ragged


class Timelines(NamedTuple):
    """Events with no time come first. Those of one time are a moment, and have no order."""

    starts: np.ndarray
    """As in `Ragged`."""
    events: Events

    @classmethod
    def of(cls, events: Events, n_people: int) -> "Timelines":
        """A person is a value of `events.users`."""
        events = events[np.lexsort([events.items, times_of(events), events.users])]
        sizes = np.bincount(events.users, minlength=n_people)
        return cls(Ragged.of_sizes(sizes, events.items).starts, events)

    @classmethod
    def of_each(
        cls, histories: Sequence[Events], end: float = np.nan, pace: float = 0
    ) -> "Timelines":
        """The histories have the same `kind_names`. One with no times is in order: its last event
        is at the `end`, and each other one a `pace` before the next.
        """
        columns = {name: np.concatenate([getattr(e, name) for e in histories]) for name in COLUMNS}
        sizes = np.array(list(map(len, histories)))
        users, times = np.arange(len(sizes)).repeat(sizes), columns["times"]
        is_undated = np.bincount(users, ~np.isnan(times), len(sizes))[users] == 0
        n_later = sizes.cumsum()[users] - np.arange(len(users)) - 1
        columns |= {"users": users, "times": np.where(is_undated, end - pace * n_later, times)}
        return cls.of(Events(**columns, kind_names=histories[0].kind_names), len(histories))

    @property
    def items(self) -> Ragged:
        return Ragged(self.starts, self.events.items)

    def ends(self, otherwise: np.ndarray | float) -> np.ndarray:
        """The time of each one's last event, if it has any."""
        found, has_events = np.zeros(len(self.starts) - 1) + otherwise, self.items.sizes > 0
        found[has_events] = self.events.times[self.starts[1:][has_events] - 1]
        return found

    def rows(self, people: np.ndarray) -> "Timelines":
        return self.spans(self.starts[people], self.starts[people + 1])

    def spans(self, firsts: np.ndarray, stops: np.ndarray) -> "Timelines":
        """A timeline for each range of events."""
        sizes = stops - firsts
        starts = np.concatenate([[0], sizes.cumsum()])
        places = (firsts - starts[:-1]).repeat(sizes) + np.arange(starts[-1])
        return Timelines(starts, self.events[places])

    def where(self, is_kept: np.ndarray) -> "Timelines":
        kept = np.flatnonzero(is_kept)
        return Timelines(np.searchsorted(kept, self.starts), self.events[kept])

    def positives(self) -> Ragged:
        """Each person's distinct ones, in order."""
        liked = self.items.where(self.events.is_positive)
        return Ragged.of_pairs(liked.owners, liked.values, liked.n_owners)

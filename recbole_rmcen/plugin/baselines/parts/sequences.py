"""People's positive events as sequences of items."""

from typing import NamedTuple

import numpy as np
from pandas.util import hash_array

from recbole_rmcen.core.events import times_of
from recbole_rmcen.core.ragged import Ragged
from recbole_rmcen.plugin.baselines.parts.counts import liked
from recbole_rmcen.recommender.scorer import Histories


class Sequences(NamedTuple):
    items: Ragged
    """Each person's, oldest first."""

    @classmethod
    def of(cls, people: Histories, seed: int) -> "Sequences":
        """The events of one moment are shuffled, or a model would learn the order of their ids.
        A hash does it, so that a history has one order whoever is scored beside it.
        """
        timelines = liked(people)
        owners, items = timelines.items.owners, timelines.events.items
        times = times_of(timelines.events)
        lots = np.full(len(items), seed, np.uint64)
        for part in (people.users[owners], times.view(np.int64), items):
            lots = hash_array(hash_array(lots) + part.astype(np.uint64))
        return cls(Ragged(timelines.starts, items[np.lexsort([lots, times, owners])]))

    def before(
        self, people: np.ndarray, places: np.ndarray, length: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The latest items before each place, padded with 0 at the end; and how many they are."""
        sizes = np.minimum(places - self.items.starts[people], length)
        is_filled = np.arange(length) < sizes[:, None]
        windows = np.zeros(is_filled.shape, np.int64)
        wanted = (places - sizes)[:, None] + np.arange(length)
        windows[is_filled] = self.items.values[wanted[is_filled]]
        return windows, sizes


class Targets:
    """The events that follow another of their user's, to be looked up by user and item."""

    def __init__(self, sequences: Sequences) -> None:
        items = sequences.items
        places = np.flatnonzero(np.diff(items.owners, prepend=-1) == 0)
        keys = items.owners[places] << 32 | items.values[places]
        self._keys, sizes = np.unique(keys, return_counts=True)
        # A last, empty list stands for every pair that has no such event.
        self._places = Ragged.of_sizes(np.r_[sizes, 0], places[np.argsort(keys, kind="stable")])

    def __len__(self) -> int:
        return len(self._places.values)

    def of_pairs(self, users: np.ndarray, items: np.ndarray) -> Ragged:
        """For each pair, the places of its events in the sequences."""
        keys = users << 32 | items
        first, stop = (np.searchsorted(self._keys, keys, side) for side in ("left", "right"))
        return self._places.rows(np.where(stop > first, first, len(self._keys)))

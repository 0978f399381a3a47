"""How an item was selling at a given time, from the events up to that time alone."""

from typing import NamedTuple

import numpy as np

from recbole_rmcen.core.events import Events
from recbole_rmcen.core.kernels import kernel
from recbole_rmcen.core.ragged import Ragged, check_rows
from recbole_rmcen.plus.timed.signals import Signals

_FEW_EVENTS = 0.05
"""Less than this weight of recent events is about none."""


class Trends(NamedTuple):
    """For each item, a row for each time at which its popularity is known."""

    starts: np.ndarray
    times: np.ndarray
    sums: np.ndarray
    """Its events up to then, decayed with each half-life."""
    launches: np.ndarray
    """The time of each item's first event."""

    @classmethod
    def of(cls, events: Events, signals: Signals, n_items: int) -> "Trends":
        events = events[events.is_positive]
        order = np.lexsort([events.times, events.items])
        items, times = events.items[order], events.times[order]
        sums = _decayed(items, times, 1 / np.array(signals.trend_half_lives))
        launches = np.zeros(n_items)
        launches[items[::-1]] = times[::-1]
        is_kept = np.diff(items, append=n_items) > 0
        is_kept[:-1] |= (times[1:] > times[:-1]) & (not signals.has_one_now)
        starts = np.searchsorted(items[is_kept], np.arange(n_items + 1))
        return cls(starts, times[is_kept], sums[is_kept], launches)

    def at(self, now: np.ndarray, items: Ragged, signals: Signals) -> np.ndarray:
        """Pairs by features: the log of each sum, and how recent the first and last events are."""
        rates = 1 / np.array(signals.trend_half_lives)
        ages, sums = _latest(*self, now, *items)
        sums *= np.exp2(-ages[:, 1:] * rates, dtype=np.float32)
        found = np.c_[sums / np.float32(_FEW_EVENTS), 1 / (ages * rates[0] / 100 + 0.01)]
        return np.log1p(found, dtype=np.float32)

    def check(self, n_items: int) -> None:
        """The kernels check no index."""
        if (len(self.starts) - 1, len(self.launches), len(self.sums)) != (
            n_items,
            n_items,
            len(self.times),
        ):
            raise ValueError("the trends have other items")
        check_rows(self.starts, len(self.times) + 1, "the trends' rows")

    def with_items(self, n_items: int) -> "Trends":
        more = (0, n_items - len(self.launches))
        return self._replace(
            starts=np.pad(self.starts, more, "edge"), launches=np.pad(self.launches, more)
        )


@kernel
def _decayed(items: np.ndarray, times: np.ndarray, rates: np.ndarray) -> np.ndarray:
    sums = np.ones((len(items), len(rates)), np.float32)
    for at in range(1, len(items)):
        if items[at] == items[at - 1]:
            for way in range(len(rates)):
                sums[at, way] += sums[at - 1, way] * 2 ** ((times[at - 1] - times[at]) * rates[way])
    return sums


@kernel
def _latest(
    starts: np.ndarray,
    times: np.ndarray,
    sums: np.ndarray,
    launches: np.ndarray,
    now: np.ndarray,
    item_starts: np.ndarray,
    items: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """For each pair, the ages of the item's first row and of its last by then, and that row."""
    ages = np.full((len(items), 2), np.inf, np.float32)
    found = np.zeros((len(items), sums.shape[1]), np.float32)
    for person in range(len(now)):
        for pair in range(item_starts[person], item_starts[person + 1]):
            first, stop = starts[items[pair]], starts[items[pair] + 1]
            last = first + np.searchsorted(times[first:stop], now[person], "right") - 1
            if last >= first:
                ages[pair, 0] = now[person] - launches[items[pair]]
                ages[pair, 1] = now[person] - times[last]
                found[pair] = sums[last]
    return ages, found

"""How much each item of a history counts, in several ways at once: by order, age, rating, kind."""

from typing import NamedTuple

import numpy as np

from recbole_rmcen.core.kernels import kernel
from recbole_rmcen.core.ragged import Ragged
from recbole_rmcen.core.timelines import Timelines
from recbole_rmcen.plus.scratch import zeros
from recbole_rmcen.plus.timed.signals import Signals

MOST_SOURCES = 200
"""Only so many of a history's latest items lead on to others."""
_SLOW_DECAY = 0.9
"""From one moment to the one before, for quantities, ratings and kinds."""


class Weighted(NamedTuple):
    """Some histories, as the features read them."""

    users: np.ndarray
    items: Ragged
    """Each one's distinct items, the latest first."""
    own: np.ndarray
    """For each of those: its weight in each weighting, and how recent its last and its first event
    are."""
    shares: np.ndarray
    """Its share of each weighting, among the `MOST_SOURCES`."""
    traits: np.ndarray
    """Of each history."""
    now: np.ndarray

    def rows(self, people: np.ndarray) -> "Weighted":
        places = Ragged(self.items.starts, np.arange(len(self.own))).rows(people)
        items = Ragged(places.starts, self.items.values[places.values])
        own, shares = self.own[places.values], self.shares[places.values]
        return Weighted(
            self.users[people], items, own, shares, self.traits[people], self.now[people]
        )


def weighted(
    users: np.ndarray, timelines: Timelines, now: np.ndarray, signals: Signals, n_items: int
) -> Weighted:
    """Every event has a time, and none is after its person's `now`."""
    events = timelines.events
    liked = events.is_positive.astype(np.float32)
    # A weighting is a strength for each event, a decay for each moment, and a rate in time.
    ways = [(liked, 1.0, 0.0)]
    ways += [(liked, decay, 0.0) for decay in signals.decays]
    ways += [(liked, 1.0, 1 / half_life) for half_life in signals.half_lives]
    slow = _SLOW_DECAY if signals.has_order else 1.0
    ways += [(each, slow, 0.0) for each in signals.strengths(events)]
    strengths, decays, rates = zip(*ways, strict=True)
    scales = np.array(decays), np.array(rates), signals.gap / 10, signals.span
    with zeros(n_items) as places:
        starts, items, own, shares, traits = _summed(
            timelines.starts,
            events.items,
            events.times,
            np.stack(strengths, axis=1, dtype=np.float32),
            now,
            *scales,
            places.view(np.int32),
        )
    if not signals.half_lives:  # Ages are dates too.
        own[:, -2:], traits[:, -3:] = own[:, -2:] > 0, 0
    if not signals.has_order:
        traits[:, -6] = 0  # The number of moments.
    return Weighted(users, Ragged(starts, items), own, shares, traits, now)


@kernel
def _summed(
    starts: np.ndarray,
    items: np.ndarray,
    times: np.ndarray,
    strengths: np.ndarray,
    now: np.ndarray,
    decays: np.ndarray,
    rates: np.ndarray,
    instant: float,
    span: float,
    places: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """`places` has 0 for every item, before and after."""

    def recency(age: float) -> float:
        return np.log(1 + 10 * span / (min(age, 10 * span) + instant))

    n_people, n_ways, size = len(now), len(decays), 0
    firsts, distinct = np.zeros(n_people + 1, np.int64), np.empty(len(items), np.int32)
    own = np.zeros((len(items), n_ways + 2), np.float32)
    shares = np.zeros((len(items), n_ways), np.float32)
    traits = np.zeros((n_people, n_ways + 6), np.float32)
    by_order, factors, totals = np.empty(n_ways), np.empty(n_ways), np.empty(n_ways)
    for person in range(n_people):
        first, last, n_moments, fresh = size, starts[person + 1] - 1, 0, 0.0
        by_order[:] = 1
        for event in range(last, starts[person] - 1, -1):
            if event == last or times[event] != times[event + 1]:
                age, n_moments = now[person] - times[event], n_moments + 1
                for way in range(n_ways):
                    factors[way] = by_order[way] * (2 ** (-age * rates[way]) if rates[way] else 1.0)
                    by_order[way] *= decays[way] if by_order[way] > 1e-9 else 0.0
                fresh = recency(age)
                traits[person, -3 if n_moments == 1 else -2 if n_moments == 2 else -1] = fresh
            if not places[items[event]]:
                distinct[size], own[size, -2], size = items[event], fresh, size + 1
                places[items[event]] = size
            place = places[items[event]] - 1
            own[place, -1] = fresh
            for way in range(n_ways):
                own[place, way] += np.float32(strengths[event, way] * factors[way])
        totals[:] = 0
        for place in range(first, min(size, first + MOST_SOURCES)):
            for way in range(n_ways):
                totals[way] += own[place, way]
        for place in range(first, size):
            places[distinct[place]] = 0
            if place < first + MOST_SOURCES:
                for way in range(n_ways):
                    shares[place, way] = own[place, way] / (totals[way] + 1e-3)
        for way in range(n_ways):
            traits[person, way] = np.log(1 + totals[way])
        for at, count in enumerate((n_moments, size - first, last + 1 - starts[person])):
            traits[person, n_ways + at] = np.log(1.0 + count)
        firsts[person + 1] = size
    return firsts, distinct[:size], own[:size], shares[:size], traits

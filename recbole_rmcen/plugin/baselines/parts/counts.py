"""How often each person had each item, with older events counting for less."""

from typing import Annotated, NamedTuple

import numpy as np
import scipy.sparse as sp
from pydantic import BaseModel, Field

from recbole_rmcen.core.events import Events
from recbole_rmcen.core.timelines import Timelines
from recbole_rmcen.recommender.scorer import Histories

HalfLife = Annotated[float, Field(ge=1e-12)] | None
_MOST_HALVINGS = 100
"""So that the oldest event still counts for something, even in float32."""


def liked(people: Histories) -> Timelines:
    """Their positive events. Where there are no timelines, each pair is one, with no time."""
    if people.timelines is None:
        return Timelines(people.items.starts, Events.of(people.items.owners, people.items.values))
    return people.timelines.where(people.timelines.events.is_positive)


class Clock(NamedTuple):
    """Time as a share of the log's span: 0 at its first event, and 1 at its last."""

    start: float
    span: float
    cuts_each_user: bool

    @classmethod
    def of(cls, everyone: Histories, cuts_each_user: bool) -> "Clock":
        times = liked(everyone).events.times
        times = times[np.isfinite(times)]
        start, end = (times.min(), times.max()) if len(times) else (0, 0)
        return cls(float(start), float(end - start), cuts_each_user)

    def times(self, timelines: Timelines) -> np.ndarray:
        """An event with no time is as old as the log. A log of one moment is all at its end."""
        if not self.span:
            return np.ones(len(timelines.events))
        times = timelines.events.times
        return np.where(np.isfinite(times), times - self.start, 0) / self.span

    def presents(self, timelines: Timelines) -> np.ndarray:
        """For each person, the time at which their list is wanted."""
        latest = np.full(len(timelines.starts) - 1, -np.inf if self.cuts_each_user else 1.0)
        np.maximum.at(latest, timelines.items.owners, self.times(timelines))
        return latest


def decayed(ages: np.ndarray, half_life: float | None) -> np.ndarray:
    if half_life is None:
        return np.ones(len(ages))
    return 0.5 ** np.minimum(ages / half_life, _MOST_HALVINGS)


class Counting(NamedTuple):
    """count = (Σ over the pair's events of ½^(age / half_life))^power · ½^(later / memory),
    where `later` is the number of the person's moments after the pair's last.
    """

    half_life: float | None = None
    power: float = 1
    memory: float | None = None

    def matrix(self, people: Histories, n_items: int, clock: Clock) -> sp.csr_array:
        """People by items."""
        timelines = liked(people)
        owners, times = timelines.items.owners, clock.times(timelines)
        keys, pairs = np.unique(owners * n_items + timelines.events.items, return_inverse=True)
        ages = clock.presents(timelines)[owners] - times
        counts = np.bincount(pairs, decayed(ages, self.half_life)) ** self.power
        if self.memory is not None:
            moments = np.cumsum(np.diff(times, prepend=0) != 0)
            later = np.full(len(keys), len(times))
            np.minimum.at(later, pairs, moments[timelines.starts[owners + 1] - 1] - moments)
            counts *= decayed(later, self.memory)
        starts = np.searchsorted(keys, np.arange(len(timelines.starts)) * n_items)
        return sp.csr_array((counts, keys % n_items, starts), (len(people.users), n_items))


class CountSettings(BaseModel, allow_inf_nan=False):
    """The values here are those of plain pairs, which runs older than these settings had."""

    half_life: HalfLife = None
    count_power: Annotated[float, Field(ge=0, le=1)] = 0
    history_half_life: HalfLife = None

    @property
    def to_fit(self) -> Counting:
        return Counting(self.half_life, self.count_power)

    @property
    def to_score(self) -> Counting:
        return Counting(self.half_life, self.count_power, self.history_half_life)

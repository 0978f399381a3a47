"""What a model knows of its users."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from recbole_rmcen.core.events import Events
from recbole_rmcen.core.ragged import Ragged, check_rows
from recbole_rmcen.recommender.scorer import Histories, Scorer, TrainingData

RatingScale = tuple[float, float] | None


class History(NamedTuple):
    """One person's. A known user and a visitor differ in nothing else."""

    positives: np.ndarray
    """The distinct items that the model goes by. After `train`, they lack the held-out ones."""
    events: Events

    @classmethod
    def of(cls, events: Events) -> "History":
        liked = set(events.items[events.is_positive].tolist())
        return cls(np.array(sorted(liked), np.int32), events)

    def ratings(self, scale: RatingScale) -> dict[int, float]:
        """The highest of each item that has one on the scale."""
        if scale is None:
            return {}
        events = self.events[np.argsort(self.events.ratings)]
        events = events[(events.ratings >= np.float32(scale[0])) & (events.ratings <= scale[1])]
        as_written = map(float, events.ratings.astype(str))  # Not float32's 4.300000190734863.
        return dict(zip(events.items.tolist(), as_written, strict=True))


def visitors(scorer: Scorer, histories: Sequence[History]) -> Histories:
    positives = Ragged.of([each.positives for each in histories])
    timelines = scorer.timelines([each.events for each in histories]) if histories else None
    return Histories(np.zeros(len(histories), np.int64), positives, timelines)


class KnownUsers:
    def __init__(self, data: TrainingData, events: Events) -> None:
        if (events.users[1:] < events.users[:-1]).any():
            events = events[np.argsort(events.users, kind="stable")]
        self.events, self._positives = events, data.positives
        """By user, and then as in the files."""
        self.seen = Ragged.of_sizes(np.bincount(events.users, minlength=data.n_users), events.items)
        check_rows(events.users, data.n_users, "the events' users")
        check_rows(events.items, data.n_items, "the events' items")
        self.is_cold = data.positives.sizes == 0
        """For each user, whether the model has nothing to go on."""
        if (friends := data.friends) is not None:
            self.is_cold &= friends.where(~self.is_cold[friends.values]).sizes == 0

    def history(self, user: int) -> History:
        own = slice(*self.seen.starts[user : user + 2])
        return History(self._positives.row(user), self.events[own])

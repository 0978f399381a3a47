"""A log's events, divided by time among training, validation and test."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from recbole_rmcen.core.events import COLUMNS, Events, times_of
from recbole_rmcen.core.ragged import are_among
from recbole_rmcen.core.rows import Rows
from recbole_rmcen.files.rules.ratings import Scale

TRAIN, VALID, TEST, UNUSED = range(4)
"""An event is unused if a filter or drop_interactions took it out."""


@dataclass(frozen=True)
class Periods:
    events: Events
    parts: np.ndarray
    """Each event's period, in int8."""
    rating_scale: tuple[float, float] | None = None

    def before(self, part: int) -> Events:
        return self._taken(self.parts < part)

    def within(self, part: int) -> Events:
        return self._taken(self.parts == part)

    def without(self, part: int, rows: Rows) -> "Periods":
        """The events of these pairs in that period become unused."""
        is_gone = (self.parts == part) & are_among(pair_keys(self.events), pair_keys(rows))
        return replace(self, parts=np.where(is_gone, np.int8(UNUSED), self.parts))

    def ahead_of(self, answers: Rows, cuts_each_user: bool) -> Events:
        """All events but those of the test from the time of these answers on."""
        events, is_test = self.events, self.parts == TEST
        is_answer = is_test & events.is_positive & are_among(pair_keys(events), pair_keys(answers))
        is_early = times_of(events) < first_times(events, is_answer, cuts_each_user)
        return self._taken((self.parts < TEST) | is_test & is_early)

    def _taken(self, is_chosen: np.ndarray) -> Events:
        return overruled(self.events[self._order[is_chosen[self._order]]], self.rating_scale)

    @cached_property
    def _order(self) -> np.ndarray:
        return _order_of(self.events)


def pair_keys(pairs: Events | Rows) -> np.ndarray:
    return pairs.users.astype(np.int64) << 32 | pairs.items


def first_times(events: Events, is_chosen: np.ndarray, of_each_user: bool) -> np.ndarray:
    """For every event, the time of the first chosen one: its own user's, or anyone's."""
    groups = events.users * of_each_user
    firsts = np.full(groups.max(initial=0) + 1, np.inf)
    np.minimum.at(firsts, groups[is_chosen], times_of(events)[is_chosen])
    return firsts[groups]


def in_order(events: Events) -> Events:
    return events[_order_of(events)]


def _order_of(events: Events) -> np.ndarray:
    """By time, user and item, so that nothing shows the order of the files' rows."""
    rest = (getattr(events, name) for name in COLUMNS if name not in ("users", "items", "times"))
    varied = [own for own in rest if not np.array_equal(own[1:], own[:-1], equal_nan=True)]
    return np.lexsort([*varied, pair_keys(events), times_of(events)])


def overruled(events: Events, scale: tuple[float, float] | None) -> Events:
    """As in an import, a low rating makes an unrated event of the same pair no positive."""
    if not scale:
        return events
    is_rated, keys = Scale(*scale).holds(events.ratings), pair_keys(events)
    is_doubted = ~is_rated & are_among(keys, keys[is_rated & ~events.is_positive])
    return replace(events, is_positive=events.is_positive & ~is_doubted)


def one_for_each_pair(events: Events) -> np.ndarray:
    """The places of each pair's first positive, or else of its first event, in order."""
    order = np.argsort(~events.is_positive, kind="stable")
    return np.sort(order[np.unique(pair_keys(events)[order], return_index=True)[1]])


def rows_of(events: Events) -> Rows:
    """A row for each pair, which is a positive if any of its events is."""
    own = events[one_for_each_pair(events)]
    return Rows(*(each.astype(np.int64) for each in (own.users, own.items, own.is_positive)))

"""What a log has to go by, and on what scales. It is measured once, and then stays fixed."""

import logging
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from recbole_rmcen.core.errors import counted
from recbole_rmcen.core.events import Events, times_of
from recbole_rmcen.core.timelines import Timelines

log = logging.getLogger(__name__)

_NEARLY_ALL = 0.9
_STRAY_SHARE = 0.01
"""Of the events at either end, which may have a wrong date."""
_MOST_KINDS = 6
_LATE, _ENOUGH_USERS = 0.75, 100
_FEW_BASKETS = 0.02
_DECAYS = (0.0, 0.5, 0.85)


@dataclass(frozen=True)
class Signals:
    """JSON can hold its fields."""

    has_calendar: bool
    """Whether a time means the same for all users, unlike a position in a user's own list."""
    cuts_each_user: bool
    """Whether a list is for the time of its user's last event, and not for the end of the log."""
    counts_absence: bool
    """Whether enough users come back after a while to show what their absence means. If not, a
    history's ages count from its last event."""
    start: float
    span: float
    gap: float
    """The usual time from one of a user's moments to the next."""
    pace: float
    """That, for each event of a moment."""
    half_lives: list[float]
    """Of an event's weight in its history."""
    trend_half_lives: list[float]
    """Of an event's weight in its item's popularity."""
    has_order: bool
    has_baskets: bool
    has_repeats: bool
    has_weights: bool
    has_dislikes: bool
    rating_scale: list[float] | None
    mean_rating: float | None
    kinds: list[str]

    @classmethod
    def of(
        cls,
        past: Timelines,
        scale: tuple[float, float] | None,
        used: Collection[str],
        cuts_each_user: bool,
    ) -> "Signals":
        """Of those that are `used`."""
        events, begins = past.events, moment_begins(past)
        times, is_first = events.times[begins], np.diff(events.users[begins], prepend=-1) > 0
        gaps = np.diff(times)[~is_first[1:]]
        gaps, known = gaps[np.isfinite(gaps)], events.times[np.isfinite(events.times)]
        gap = float(np.median(gaps)) if len(gaps) else 1.0
        start = float(np.quantile(known, _STRAY_SHARE, method="higher"))
        span = max(float(known.max()) - start, gap)
        has_calendar = not _are_positions(past, times[is_first], known)
        half_lives = np.geomspace(min(gap, span / 50), span / 3, 4)
        trends = np.geomspace(span / 250, span / 3, 5) if has_calendar else gap * np.r_[0.5, 1.5, 5]
        rated = events.ratings[events.are_rated(scale)] if "ratings" in used else np.zeros(0)
        has_ratings = len(np.unique(rated)) > 1
        counts = np.bincount(events.kinds, minlength=len(events.kind_names))
        kinds = [events.kind_names[at] for at in np.argsort(-counts, kind="stable") if counts[at]]
        return cls(
            has_calendar=has_calendar,
            cuts_each_user=cuts_each_user or not has_calendar,
            counts_absence=_many_come_back(past),
            start=start,
            span=span,
            gap=gap,
            pace=gap * len(begins) / len(events),
            half_lives=half_lives.tolist() if has_calendar and "dates" in used else [],
            trend_half_lives=trends.tolist() if "trends" in used else [],
            has_order="order" in used,
            has_baskets=1 - len(begins) / len(events) > _FEW_BASKETS,
            has_repeats="repeats" in used,
            has_weights="quantities" in used and bool(np.ptp(events.quantities(scale)) > 0),
            has_dislikes=has_ratings or ("ratings" in used and not events.is_positive.all()),
            rating_scale=list(scale) if scale else None,
            mean_rating=float(rated.mean(dtype=float)) if has_ratings else None,
            kinds=kinds[:_MOST_KINDS] if "kinds" in used and len(kinds) > 1 else [],
        )

    @property
    def decays(self) -> tuple[float, ...]:
        """Of an event's weight, from one moment to the one before."""
        return _DECAYS if self.has_order else ()

    @property
    def has_one_now(self) -> bool:
        """Whether the same trends hold for everyone."""
        return not (self.has_calendar and self.cuts_each_user)

    def strengths(self, events: Events) -> list[np.ndarray]:
        """Of each event: its quantity, how far it is a like and a dislike, and its kind."""
        liked, found = events.is_positive.astype(np.float32), []
        if self.has_weights:
            found.append(liked * np.log1p(events.quantities(self.rating_scale)))
        above = np.zeros_like(liked)
        if self.rating_scale and self.mean_rating is not None:
            (low, high), is_rated = self.rating_scale, events.are_rated(self.rating_scale)
            above[is_rated] = (events.ratings[is_rated] - self.mean_rating) * 4 / (high - low)
            found.append(liked * np.maximum(above, 0))
        if self.has_dislikes:
            found.append(np.maximum(-above, 1 - liked))
        names = np.array(events.kind_names)
        return found + [(names == kind)[events.kinds] for kind in self.kinds]

    def dated(self, timelines: Timelines) -> Timelines:
        """An event with no time is older than all others."""
        times = timelines.events.times
        if not (is_missing := np.isnan(times)).any():
            return timelines
        before = times[~is_missing].min(initial=self.start)
        before -= self.span if self.has_calendar else self.gap
        events = replace(timelines.events, times=np.where(is_missing, before, times))
        return Timelines(timelines.starts, events)

    def on_one_clock(self, past: Timelines) -> Timelines:
        """Without a calendar, each timeline ends at 0, since the last events are the latest."""
        if self.has_calendar:
            return past
        times = past.events.times - past.ends(0).repeat(past.items.sizes)
        return Timelines(past.starts, replace(past.events, times=times))


def without_stray_times(events: Events) -> Events:
    """A few events that lie further ahead than the whole log is long, as a mistyped year does,
    would make all others ancient. They take the time of the last event before them.
    """
    times = np.sort(events.times[~np.isnan(events.times)])
    n_stray = int(_STRAY_SHARE * len(times))
    bulk = times[-1 - n_stray] - times[n_stray]
    latest = times[-1 - n_stray :]
    if not bulk or not len(jumps := np.flatnonzero(np.diff(latest) > bulk)):
        return events
    stray = counted(int(n_stray - jumps[0]), "event")
    log.warning(f"The log is taken to end before {stray} with a time far later than all others.")
    return replace(events, times=np.minimum(events.times, latest[jumps[0]]))


def moment_begins(timelines: Timelines) -> np.ndarray:
    """The first event of each moment."""
    times = times_of(timelines.events)
    is_first = np.ones(len(times) + 1, bool)
    is_first[1:-1] = times[1:] != times[:-1]
    is_first[timelines.starts] = True
    return np.flatnonzero(is_first[:-1])


def _many_come_back(past: Timelines) -> bool:
    times, has_events = past.events.times, past.items.sizes > 0
    cut = np.nanquantile(times, _LATE)
    is_early = ~(times[past.starts[:-1][has_events]] > cut)
    is_late = past.ends(np.nan)[has_events] > cut
    return bool(np.sum(is_early & is_late) >= min(_ENOUGH_USERS, is_early.sum() / 2))


def _are_positions(past: Timelines, firsts: np.ndarray, known: np.ndarray) -> bool:
    """Nearly all users then start at one time. A panel does too, but it also ends at one."""
    lasts = past.ends(np.nan)[past.items.sizes > 0]
    start_together = np.mean(firsts == known.min()) >= _NEARLY_ALL
    return bool(start_together and np.mean(lasts == known.max()) < _NEARLY_ALL)

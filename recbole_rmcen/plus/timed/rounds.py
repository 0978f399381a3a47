"""Where the log is cut, so that the head can learn to find what came next from what came before."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from recbole_rmcen.core.timelines import Timelines
from recbole_rmcen.plus.timed.signals import moment_begins

_FOLDS, _FEWEST_HIDDEN, _HIDDEN_SHARE = 8, 3, 0.2
_FEWEST_CUTS, _MOST_CUTS, _PERIOD = 2, 12, 0.05
"""A period is a share of all events."""


class Round(NamedTuple):
    is_known: np.ndarray
    """For each event, whether the tables are fitted on it. No answer is."""
    places: np.ndarray
    """For each example, three places among all events: its history runs from the first to the
    second, and its answers from there to the third."""
    now: np.ndarray
    """For each example."""


def at_ends(past: Timelines, most: int, generator: np.random.Generator) -> list[Round]:
    """An eighth of the users at a time lose their last few moments, and each is to be found next."""
    begins = moment_begins(past)
    stops, users = np.append(begins[1:], len(past.events)), past.events.users[begins]
    counts = np.bincount(users, minlength=len(past.starts) - 1)
    from_end, own_counts = counts.cumsum()[users] - np.arange(len(begins)), counts[users]
    deepest = np.minimum(own_counts - 1, np.maximum(own_counts * _HIDDEN_SHARE, _FEWEST_HIDDEN))
    is_hidden = from_end <= deepest
    is_hidden &= from_end <= max(
        int(np.bincount(from_end[is_hidden]).cumsum().searchsorted(most)), 1
    )
    parts, rounds = generator.permutation(len(counts))[users] % _FOLDS, []
    for part in range(_FOLDS):
        own = is_hidden & (parts == part)
        if len(chosen := generator.permutation(np.flatnonzero(own))[:most]):
            most -= len(chosen)
            places = np.c_[past.starts[users[chosen]], begins[chosen], stops[chosen]]
            now = past.events.times[begins[chosen] - 1]
            rounds.append(Round(~own.repeat(stops - begins), places, now))
    return rounds


def at_cuts(past: Timelines, most: int, generator: np.random.Generator) -> list[Round]:
    """The log is cut at several times. All that a user did in the period after a cut is to be found
    from the time before it; and within the period, each later moment from those before it.
    """
    times, begins = past.events.times, moment_begins(past)
    stops, users = np.append(begins[1:], len(times)), past.events.users[begins]
    n_cuts = min(max(int(most / (_PERIOD * len(begins))), _FEWEST_CUTS), _MOST_CUTS)
    cuts = np.quantile(times, 1 - _PERIOD * np.arange(n_cuts + 1), method="lower")
    if cuts[1] == cuts[0]:  # The last moment is more than a period.
        cuts = np.append(cuts, times[times < cuts[0]].max())
    cuts, rounds = np.unique(cuts)[::-1], []
    for stop, cut in pairwise(cuts):
        own = np.flatnonzero((times[begins] > cut) & (times[begins] <= stop))
        is_first, ends = np.diff(users[own], prepend=-1) > 0, stops[own]
        ends[is_first] = ends[np.roll(is_first, -1)]
        places = np.c_[past.starts[users[own]], begins[own], ends]
        now = np.where(is_first, cut, times[begins[own] - 1])
        chosen = generator.permutation(len(own))[: most // (len(cuts) - 1) + 1]
        rounds.append(Round(times <= cut, places[chosen], now[chosen]))
    return rounds

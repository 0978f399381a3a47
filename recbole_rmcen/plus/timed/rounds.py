"""Where the log is cut, so that the head can learn to find what came next from what came before."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from recbole_rmcen.core.errors import UserError
from recbole_rmcen.core.timelines import Timelines
from recbole_rmcen.plus.timed.signals import moment_begins

_FOLDS, _FEWEST_HIDDEN, _HIDDEN_SHARE = 8, 3, 0.2
_FEWEST_EXAMPLES = 30
_FEWEST_CUTS, _MOST_CUTS, _PERIOD = 2, 12, 0.05
"""A period is a share of all positives."""


class Round(NamedTuple):
    is_known: np.ndarray
    """For each event, whether the tables are fitted on it. No answer is."""
    places: np.ndarray
    """For each example, three places among all events: its history runs from the first to the
    second, and its answers from there to the third."""
    now: np.ndarray
    """For each example."""


def rounds_of(
    past: Timelines, cuts_each_user: bool, most: int, generator: np.random.Generator
) -> list[Round]:
    """With about `most` examples. Cuts for all are no use if few people go on after them."""
    n_before = np.r_[0, past.events.is_positive.cumsum()]

    def n_telling(rounds: list[Round]) -> int:
        firsts, stops, ends = np.concatenate([each.places for each in rounds]).T
        return int(np.sum((stops > firsts) & (n_before[ends] > n_before[stops])))

    found = [] if cuts_each_user else at_cuts(past, most, generator)
    if not found or n_telling(found) < min(_FEWEST_EXAMPLES, most // 10):
        found = at_ends(past, most, generator)
    if not n_telling(found):
        raise UserError(
            "No user's last events have a positive, so there is no future to learn. To ignore the "
            "times, set signals=[]."
        )
    return found


def at_ends(past: Timelines, most: int, generator: np.random.Generator) -> list[Round]:
    """An eighth of the users at a time lose their last few moments. Each is to be found next."""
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
    liked = times[past.events.is_positive]
    cuts = np.quantile(liked, 1 - _PERIOD * np.arange(n_cuts + 1), method="lower")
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

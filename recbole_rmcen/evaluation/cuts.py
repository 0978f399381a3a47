"""When each user's validation and test begin. No cut falls within a moment."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from recbole_rmcen.evaluation.dates import as_time, dates_of


def cuts_each_user(how: Mapping[str, Any]) -> bool:
    """`how` is the setting eval_args."""
    return how["group_by"] == "user" if "RS" in how["split"] else dates_of(how) is None


def cut_times(
    how: Mapping[str, Any], users: np.ndarray, times: np.ndarray, n_users: int
) -> np.ndarray:
    """Users by two. `users` and `times` are of the rows that the shares count."""
    if dates := dates_of(how):
        return np.tile(list(map(as_time, dates)), (n_users, 1))
    ((kind, shares),) = how["split"].items()
    if kind == "LS":
        moments = _Moments(users, times, n_users)
        return moments.times_of(*(np.maximum(moments.counts - back, 1) for back in (2, 1)))
    if kind == "RS" and cuts_each_user(how):
        return _by_shares(_Moments(users, times, n_users), shares)
    for_all = _by_shares(_Moments(np.zeros_like(users), times, 1), shares).repeat(n_users, 0)
    if kind == "TS":  # As in RecBole, validation has each user's latest rows before the test.
        is_early = times < for_all[0, 1]
        moments = _Moments(users[is_early], times[is_early], n_users)
        n_train = (moments.sizes * (shares[0] / sum(shares[:2])) + 1e-9).astype(int)
        own = moments.times_of(np.maximum(moments.nearest(n_train), 1))[:, 0]
        for_all[:, 0] = np.minimum(own, for_all[:, 1])
    return for_all


def _by_shares(moments: "_Moments", shares: Sequence[float]) -> np.ndarray:
    """The sizes are RecBole's. Where moments are few, validation is the first to go without."""
    exact = [moments.sizes * (share / sum(shares)) for share in shares[1:]]
    n_valid, n_test = sizes = [each.astype(int) for each in exact]
    for size, wanted in zip(sizes[::-1], exact[::-1], strict=True):
        size += (wanted < 1) & (moments.sizes - n_valid - n_test > 1)
    test = np.minimum(moments.nearest(moments.sizes - n_test), moments.counts - (n_test > 0))
    test = np.maximum(test, 1 + ((n_valid > 0) & (moments.counts > 2)))
    valid = np.minimum(moments.nearest(moments.sizes - n_test - n_valid), test - (n_valid > 0))
    return moments.times_of(np.maximum(valid, 1), test)


class _Moments:
    """The distinct times of each group of rows, in order."""

    def __init__(self, groups: np.ndarray, times: np.ndarray, n_groups: int) -> None:
        order = np.lexsort([times, groups])
        groups, times = groups[order], times[order]
        is_first = np.ones(len(groups), bool)
        is_first[1:] = (groups[1:] != groups[:-1]) | (times[1:] != times[:-1])
        firsts = np.flatnonzero(is_first)
        self._groups, self._times = groups[firsts], np.append(times[firsts], np.inf)
        self.sizes = np.bincount(groups, minlength=n_groups)
        """Of each group, in rows."""
        self.counts = np.bincount(self._groups, minlength=n_groups)
        """Of each group's moments."""
        middles = (firsts + np.append(firsts[1:], len(groups))) / 2
        self._middles = middles - (self.sizes.cumsum() - self.sizes)[self._groups]

    def nearest(self, n_rows: np.ndarray) -> np.ndarray:
        """For each group, how many of its first moments come nearest to so many rows."""
        is_before = self._middles < n_rows[self._groups]
        return np.bincount(self._groups[is_before], minlength=len(self.counts))

    def times_of(self, *places: np.ndarray) -> np.ndarray:
        """A column for each of `places`. Past a group's last moment, the time is infinite."""
        starts = self.counts.cumsum() - self.counts
        return np.column_stack(
            [self._times[np.where(own < self.counts, starts + own, -1)] for own in places]
        )

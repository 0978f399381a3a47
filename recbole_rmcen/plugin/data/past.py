"""What came before each part of a split that RecBole made, for `run_recbole`."""

from collections.abc import Sequence

import numpy as np

from recbole_rmcen.core.events import Events, times_of
from recbole_rmcen.core.ragged import are_among
from recbole_rmcen.core.rows import Rows
from recbole_rmcen.evaluation.periods import first_times, in_order, pair_keys


def events_before(
    events: Events,
    is_row: np.ndarray,
    parts: Sequence[Rows],
    part: int,
    cuts_each_user: bool,
    is_one_test: bool,
) -> Events:
    """RecBole splits pairs, so their repeats and the dislikes follow by their times.

    `is_row` marks the events that the rows were made from. With `is_one_test`, the test
    begins at one time for all, even if validation does not.
    """
    keys, times = pair_keys(events), times_of(events)
    is_early, is_held = (
        are_among(keys, np.concatenate(list(map(pair_keys, some))))
        for some in (parts[:part], parts[part:])
    )
    is_row = is_row & events.is_positive
    cuts = first_times(events, is_held & is_row, cuts_each_user)
    if is_one_test:
        is_test = are_among(keys, pair_keys(parts[-1]))
        cuts = np.minimum(cuts, first_times(events, is_test & is_row, False))
    return in_order(events[~is_held & ((times < cuts) | is_early & (times == cuts))])

"""The rows that `fit` holds out for a while, to choose the epoch and to calibrate."""

import numpy as np

from recbole_rmcen.core.errors import UserError
from recbole_rmcen.core.events import Events
from recbole_rmcen.core.rows import Rows, draw_negatives

_SHARE, _MOST_ROWS = 0.1, 100_000


def distinct_positives(events: Events, generator: np.random.Generator) -> Rows:
    """By user, and then by the time of a pair's first event. Ties stand in a random order."""
    liked = events[events.is_positive]
    times = np.nan_to_num(liked.times, nan=-np.inf)
    liked = liked[np.lexsort([generator.random(len(liked)), times, liked.users])]
    users, items = liked.users.astype(np.int64), liked.items.astype(np.int64)
    firsts = np.sort(np.unique(users << 32 | items, return_index=True)[1])
    return Rows(users[firsts], items[firsts], np.ones_like(firsts))


def hold_out(
    positives: Rows, events: Events, n_items: int, generator: np.random.Generator
) -> tuple[Rows, Rows]:
    """The rest, and the last tenth of each user's `distinct_positives` with as many negatives.

    Where the events have labels and no ratings, the negatives are a tenth of those of label 0.
    """
    sizes = np.bincount(positives.users, minlength=events.users.max() + 1)
    if sizes.max() < 2:
        raise UserError("Too little data: no user has two positives, so nothing links two items.")
    share = min(_SHARE, _MOST_ROWS / len(positives))
    n_held = np.minimum((share * sizes + generator.random(len(sizes))).astype(int), sizes - 1)
    n_held[sizes.argmax()] = max(n_held[sizes.argmax()], 1)
    is_held = np.arange(len(positives)) >= (sizes.cumsum() - n_held)[positives.users]
    held = positives[is_held]

    touched = Rows(events.users.astype(np.int64), events.items.astype(np.int64), events.is_positive)
    negatives = held[:0]
    if np.isnan(events.ratings).all():
        zeros = touched[~events.is_positive & (sizes[events.users] > 1)]
        keys = np.setdiff1d(
            zeros.users << 32 | zeros.items, positives.users << 32 | positives.items
        )
        keys = keys[generator.random(len(keys)) < share]
        negatives = Rows(keys >> 32, keys & 0xFFFFFFFF, np.zeros_like(keys))
    # Every item that a user lacks may be a dislike.
    for known in (touched, positives):
        if not len(negatives):
            negatives = draw_negatives(held, known, range(1, n_items), generator)
    return positives[~is_held], held + negatives

"""What is taken from the events: tables from items to items, and each item's traits."""

import numpy as np
import scipy.sparse as sp

from recbole_rmcen.core.timelines import Timelines
from recbole_rmcen.plus.pruning import largest, pruned_product, thinned
from recbole_rmcen.plus.tables import n_neighbours
from recbole_rmcen.plus.timed.scaling import inverse, lots, powered, scaled, without_diagonal
from recbole_rmcen.plus.timed.signals import Signals, moment_begins

OF_USERS, OF_ORDER = ("users", "recent users", "baskets", "near"), ("next", "later", "earlier")
"""The names of the tables that there may be."""

_WINDOW, _DECAY = 8, 0.7
"""How many moments a link reaches, and how it fades from one to the next."""
_MOST_OF_A_MOMENT, _MOST_OF_A_USER, _MOST_NEIGHBOURS = 64, 256, 128
_FEW_EVENTS = 5
"""A mean over an item's events is drawn towards 0 as if by so many more."""


def n_kept(n_items: int) -> int:
    """How many entries a row of a table keeps."""
    return min(n_neighbours(n_items), _MOST_NEIGHBOURS)


def usage_tables(past: Timelines, signals: Signals, n_items: int) -> dict[str, sp.csr_array]:
    """The times are `on_one_clock`."""
    liked, ties = past.where(past.events.is_positive), lots(n_items)
    events, history = liked.events, _marked(*liked.items, n_items)
    begins = moment_begins(liked)
    moments = _marked(np.append(begins, len(events)), events.items, n_items)

    tables = {"users": _cosines(history, _MOST_OF_A_USER)}
    if signals.has_calendar and signals.trend_half_lives:
        ages = events.times.max(initial=-np.inf) - events.times
        weights = np.exp2(-ages / signals.trend_half_lives[-2]).astype(np.float32)
        recent = sp.csr_array((weights, (events.users, events.items)), history.shape).sqrt()
        tables["recent users"] = _cosines(largest(recent, _MOST_OF_A_USER, ties), _MOST_OF_A_USER)
    near = tables["users"]
    if signals.has_order:
        tables |= _order_tables(moments, events.users[begins])
        near = tables["later"] + tables["earlier"]
        if signals.has_baskets:
            tables["baskets"] = _cosines(moments, _MOST_OF_A_MOMENT)
            near = near + tables["baskets"]
    norms = inverse(near.sum(1), 0.25)
    return tables | {"near": largest(scaled(near, norms, norms), n_kept(n_items), ties)}


def usage_traits(past: Timelines, signals: Signals, n_items: int) -> np.ndarray:
    """Items by traits. All are 0 for an item with no events."""
    events, history = past.events, past.positives().matrix(n_items)

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(events.items, values, n_items)

    n_users, n_events = history.sum(0), total(np.ones(len(events)))
    found = [np.log1p(n_users), history.T @ np.log1p(history.sum(1)) / (n_users + 1)]
    if signals.has_repeats:
        found.append(np.log1p(total(events.is_positive)) - np.log1p(n_users))
    found += [total(each) / (n_events + _FEW_EVENTS) for each in signals.strengths(events)]
    return np.stack(found, axis=1, dtype=np.float32)


def _cosines(groups: sp.csr_array, most: int) -> sp.csr_array:
    """Of the items' columns. A large group says less of each of its pairs."""
    groups = scaled(groups, rows=inverse(groups.sum(1), 0.25))
    groups = scaled(groups, columns=inverse(powered(groups, 2).sum(0) + 1, 0.5))
    n_items = groups.shape[1]
    found = pruned_product(groups.T, thinned(groups, most), n_kept(n_items) + 1, lots(n_items))
    return without_diagonal(found)


def _order_tables(moments: sp.csr_array, users: np.ndarray) -> dict[str, sp.csr_array]:
    """From each item to those of the next moment, of the next few, and of the few before."""
    moments, n_items = scaled(moments, inverse(moments.sum(1), 0.5)), moments.shape[1]
    norms, ties = inverse(moments.sum(0) + 1, 0.5), lots(n_items)
    moments, later, tables = thinned(moments, _MOST_OF_A_MOMENT), _steps(users, _WINDOW), {}
    for name, steps in zip(OF_ORDER, (_steps(users, 1), later, later.T), strict=True):
        reached = pruned_product(steps, moments, _MOST_OF_A_MOMENT, ties)
        counts = pruned_product(moments.T, reached, n_kept(n_items) + 1, norms * ties)
        tables[name] = scaled(without_diagonal(counts), norms, norms)
    return tables


def _steps(users: np.ndarray, window: int) -> sp.csr_array:
    """Moments by moments: the weights of the next few of the same user."""
    steps = range(1, window + 1)
    firsts = [np.flatnonzero(users[step:] == users[:-step]) for step in steps]
    distances = np.repeat(steps, [len(each) for each in firsts])
    rows, weights = np.concatenate(firsts), (_DECAY ** (distances - 1)).astype(np.float32)
    return sp.csr_array((weights, (rows, rows + distances)), (len(users),) * 2)


def _marked(starts: np.ndarray, items: np.ndarray, n_items: int) -> sp.csr_array:
    ones = np.ones(len(items), np.float32)
    matrix = sp.csr_array((ones, items, starts), (len(starts) - 1, n_items), copy=True)
    matrix.sum_duplicates()
    return matrix.sign()

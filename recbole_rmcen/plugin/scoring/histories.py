"""Asking a model about people by what they did, and not by who they are."""

from typing import Any

import numpy as np
import torch

from recbole_rmcen.core.errors import DivergedError
from recbole_rmcen.core.events import Events
from recbole_rmcen.core.ragged import Ragged
from recbole_rmcen.core.timelines import Timelines
from recbole_rmcen.plugin.base import retrieves
from recbole_rmcen.recommender.scorer import Histories

_SCORES_AT_ONCE = 1 << 22
_OF_SCORES = {"predict", "full_sort_predict", "score", "encode", "forward"}


def takes_history(model: Any) -> bool:
    return retrieves(model) or has_history_scores(model)


def has_history_scores(model: Any) -> bool:
    """Not if it inherits them from us, and has scores of its own."""
    for kind in type(model).__mro__:
        if kind.__module__.startswith("recbole_rmcen.") or "history_scores" in vars(kind):
            return hasattr(kind, "history_scores")
        if vars(kind).keys() & _OF_SCORES:
            owners = (base for base in kind.__mro__ if "history_scores" in vars(base))
            return any(not base.__module__.startswith("recbole_rmcen.") for base in owners)
    return False


def histories_of(events: Events, n_users: int) -> Histories:
    """Of every user."""
    timelines = Timelines.of(events, n_users)
    return Histories(np.arange(n_users), timelines.positives(), timelines)


@torch.no_grad()
def all_scores(model: Any, people: Histories) -> np.ndarray:
    """People by items, in an array of its own."""
    ask = model.scorer().all_scores if retrieves(model) else model.history_scores
    scores = np.array(ask(people), np.float32)
    if np.isnan(scores[:, 1:]).any():
        raise DivergedError("The model's scores are NaN")
    return scores


def pair_scores(
    model: Any, everyone: Histories, users: np.ndarray, items: np.ndarray
) -> np.ndarray:
    order = np.argsort(users, kind="stable")
    distinct, sizes = np.unique(users, return_counts=True)
    people, own = everyone.rows(distinct), Ragged.of_sizes(sizes, items[order])
    scores = np.empty(len(users), np.float32)
    scores[order] = _listed_scores(model, people, own)
    return scores


def _listed_scores(model: Any, people: Histories, items: Ragged) -> np.ndarray:
    """Of each person's `items`."""
    if retrieves(model):
        return model.scorer().scores(people, items)
    found, step = [np.empty(0, np.float32)], _SCORES_AT_ONCE // model.n_items + 1
    for start in range(0, items.n_owners, step):
        own = items.rows(some := np.arange(start, min(start + step, items.n_owners)))
        found.append(all_scores(model, people.rows(some))[own.owners, own.values])
    return np.concatenate(found)


def answers_strangers(model: Any, strangers: Histories) -> bool:
    """Whether it has a list for people who have no positive, such as the first of these."""
    if retrieves(model):
        return model.scorer().reads_events
    return bool(np.ptp(all_scores(model, strangers.rows(np.zeros(1, int)))[0, 1:]) > 0)

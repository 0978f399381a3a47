"""Examples for the head from training rows alone: some positives are hidden, to be found again."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

_FOLDS = 10
_FEW_POSITIVES = 30_000
"""Fewer than this are each hidden twice, beside different others."""
_NEGATIVES_IN_ALL, _FEWEST_NEGATIVES, _MOST_NEGATIVES = 3_000_000, 8, 72
_FRIENDLESS_SHARE = 0.1


class Fold(NamedTuple):
    history: sp.csr_array
    """Without the hidden positives."""
    friendships: np.ndarray | None
    users: np.ndarray
    items: np.ndarray
    is_positive: np.ndarray
    """The positives come first."""


def n_draws(n_positives: int) -> int:
    """Of negatives, for each positive."""
    return min(max(_NEGATIVES_IN_ALL // max(n_positives, 1), _FEWEST_NEGATIVES), _MOST_NEGATIVES)


def folds(
    history: sp.csr_array,
    friendships: np.ndarray | None,
    most: int,
    generator: np.random.Generator,
    most_users: float = np.inf,
) -> Iterator[Fold]:
    """Hide a tenth of the positives at a time, until `most` or all of them have served, or the
    folds have had about `most_users` users between them.
    """
    users, items = history.nonzero()
    hidden_per_user = len(users) / _FOLDS / np.sum(1 - (1 - 1 / _FOLDS) ** np.diff(history.indptr))
    rounds = 2 if len(users) < _FEW_POSITIVES else 1
    most = int(min(most, rounds * len(users), most_users * hidden_per_user))
    each = n_draws(most)
    for parts, part in product(
        [generator.permutation(len(users)) % _FOLDS for _ in range(rounds)], range(_FOLDS)
    ):
        kept = parts != part
        if not most or kept.all():
            continue
        rest = sp.csr_array((np.ones(kept.sum()), (users[kept], items[kept])), history.shape)
        hidden = np.flatnonzero(~kept)
        # The cost is per user, so a fold that is cut short keeps its users whole.
        turn = generator.permutation(history.shape[0])[users[hidden]]
        hidden = hidden[np.argsort(turn, kind="stable")[:most]]
        most -= len(hidden)
        pairs = _with_negatives(history, users[hidden], items[hidden], each, generator)
        yield Fold(rest, _some_friendless(friendships, history.shape[0], generator), *pairs)


def _with_negatives(
    history: sp.csr_array,
    users: np.ndarray,
    items: np.ndarray,
    each: int,
    generator: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each positive brings as many draws, so how active a user is says nothing about a label."""
    others = users.repeat(each)
    drawn = generator.integers(1, history.shape[1], len(others))
    free = history[others, drawn] == 0
    is_positive = np.arange(len(users) + free.sum()) < len(users)
    return np.r_[users, others[free]], np.r_[items, drawn[free]], is_positive


def _some_friendless(
    friendships: np.ndarray | None, n_users: int, generator: np.random.Generator
) -> np.ndarray | None:
    """The head must learn to do without friends, even if every user in training has some."""
    if friendships is None:
        return None
    return friendships[(generator.random(n_users) > _FRIENDLESS_SHARE)[friendships[:, 0]]]

"""Splitting the score of one pair among the items of the history, and friends."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from recbole_rmcen.core.ragged import Ragged
from recbole_rmcen.plus.channels import FRIEND, SHARED
from recbole_rmcen.plus.timed.features import features, friend_shares
from recbole_rmcen.plus.timed.likeness import MOST_COMPARED, N_LIKENESSES, likenesses
from recbole_rmcen.plus.timed.scorer import TimedScorer
from recbole_rmcen.plus.timed.weightings import MOST_SOURCES
from recbole_rmcen.recommender.parts import SOURCES, parts
from recbole_rmcen.recommender.scorer import Histories

_REPEAT = "repeat"


def score_parts(scorer: TimedScorer, person: Histories, item: int) -> pd.DataFrame:
    found = pd.concat(_parts(scorer, person, item))
    # Every path from the item itself says the same: that the person has had it.
    is_own = found["item"] == item
    found.loc[is_own, ["kind", "entity"]] = _REPEAT, -1
    found = found.groupby(["kind", *SOURCES], as_index=False, sort=False)["contribution"].sum()
    return found.assign(attention=np.nan)


def _parts(scorer: TimedScorer, person: Histories, item: int) -> Iterator[pd.DataFrame]:
    """Integrated gradients split the score among the features. They start from the item's prior:
    its score for a like history, from which no path leads to it. Each feature that differs from
    there is a sum over the history or the friends, and its part is handed on by that sum's terms.
    """
    snapshot, people = scorer.snapshot, scorer.weighted(person)
    sources, shares = people.items.values[:MOST_SOURCES], people.shares[:MOST_SOURCES]
    links, n_ways = snapshot.links, shares.shape[1]
    alone = _each_alone(sources, shares, item)
    terms = np.c_[links.masses(*alone), likenesses(snapshot.vectors, *alone)[0]].astype(float)
    terms[MOST_COMPARED:, -n_ways:] = 0
    n_own = people.own.shape[1] if snapshot.signals.has_repeats else 1
    n_sums = terms.shape[1] + n_own + bool(snapshot.friends)

    end = features(snapshot, people, Ragged.of([[item]]))[0].astype(float)
    start = np.r_[np.zeros(n_sums), end[n_sums:]]
    effects, totals = scorer.ranker.effects(start, end), terms.sum(0)
    yield parts("prior", scorer.ranker(start[None]))
    yield parts(_REPEAT, effects[len(totals) : len(totals) + n_own].sum(), item=item)

    by_source = terms / np.where(totals, totals, 1) * effects[: len(totals)]
    by_source = by_source.reshape(len(sources), len(links.listed) + N_LIKENESSES, n_ways).sum(2)
    kinds = [each.kind for each in links.listed] + ["likeness"] * N_LIKENESSES
    for kind, own in zip(kinds, by_source.T, strict=True):
        used = np.flatnonzero(own)
        if kind == SHARED:
            rows, entities, ways = scorer.knowledge.ways(sources[used], item)
            yield parts(kind, own[used][rows] * ways, item=sources[used][rows], entity=entities)
        else:
            yield parts(kind, own[used], item=sources[used])
    if snapshot.friends:
        friends, shares = friend_shares(snapshot, person.users)
        own = snapshot.friends[1].masses(*_each_alone(friends.values, shares, item))[:, 0]
        yield parts(FRIEND, effects[n_sums - 1] * own / (own.sum() or 1), friend=friends.values)


def _each_alone(
    sources: np.ndarray, shares: np.ndarray, item: int
) -> tuple[Ragged, np.ndarray, Ragged]:
    """Each source as a history of its own, with the item."""
    ones = np.ones(len(sources), np.int64)
    return Ragged.of_sizes(ones, sources), shares, Ragged.of_sizes(ones, ones * item)

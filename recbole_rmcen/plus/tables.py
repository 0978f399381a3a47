"""Fitting what the channels, the features and the candidates read, from positives and the KG."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from recbole_rmcen.core.rows import row_means
from recbole_rmcen.plus.channels import FRIEND, MIXED, SHARED, USERS, Channel, Table, VectorChannels
from recbole_rmcen.plus.communities import community_shares, community_vectors
from recbole_rmcen.plus.features import SMALLEST_SHARE
from recbole_rmcen.plus.kg_paths import ANY, KGPaths
from recbole_rmcen.plus.pruning import largest, pruned_product, thinned

_MOST_ONWARD = 256
"""A step through a user or an entity with more items goes on to only this many of them."""
_ENTRIES_IN_ALL, _FEWEST_NEIGHBOURS, _MOST_NEIGHBOURS = 32_000_000, 32, 256
_MAX_RANK = 128
_BASIS_NUMBERS_PER_ROW = 5
"""Sparse data supports a low rank only: its factors hold at most this many numbers per row."""
_MOST_RETRIEVED = 128
"""For each item of a history."""
_KG_WEIGHT = 0.3
"""Of a step through the KG among the candidates, beside 1 for a step through users."""


class Usage(NamedTuple):
    """All that is taken from the positives. Each has a row for each item, and none for a user."""

    popularity: np.ndarray
    activity: np.ndarray
    """The sum over its users of the log of their number of items + 1."""
    shares: np.ndarray
    """The sum of its shares of their histories."""
    communities: np.ndarray
    basis: np.ndarray
    step: sp.csr_array
    """To one of its users, and on to one of that user's items."""

    @classmethod
    def of(cls, history: sp.csr_array, basis: np.ndarray) -> "Usage":
        popularity, single = history.sum(0), history.astype(np.float32)
        to_users = row_means(single.T).astype(np.float32)
        n_kept, weights = n_neighbours(history.shape[1]), 1 / np.sqrt(popularity + 1)
        step = pruned_product(to_users, to_items(single), n_kept, weights)
        activity = history.T @ np.log1p(history.sum(1))
        return cls(
            popularity, activity, row_means(history).sum(0), community_shares(history), basis, step
        )

    def with_items(self, n_items: int) -> "Usage":
        """The others have no users."""
        n_new, step = n_items - len(self.popularity), self.step.copy()
        step.resize(n_items, n_items)
        padded = (np.pad(each, [(0, n_new)] + [(0, 0)] * (each.ndim - 1)) for each in self[:-1])
        return Usage._make([*padded, step])


def n_neighbours(n_items: int) -> int:
    """How many items a step from an item leads to."""
    return min(max(_ENTRIES_IN_ALL // n_items, _FEWEST_NEIGHBOURS), _MOST_NEIGHBOURS)


def to_items(history: sp.csr_array) -> sp.csr_array:
    return row_means(thinned(history.astype(np.float32), _MOST_ONWARD)).astype(np.float32)


def basis_rank(history: sp.csr_array, groups: Collection[str]) -> int:
    rank = _BASIS_NUMBERS_PER_ROW * history.nnz // sum(history.shape)
    return min(max(rank, 1), _MAX_RANK, *history.shape) * ("spectrum" in groups)


def fit_basis(history: sp.csr_array, groups: Collection[str], seed: int) -> np.ndarray:
    """The leading right singular vectors of the degree-normalised history."""
    from sklearn.utils.extmath import randomized_svd  # A fitted model never needs it.

    if not (rank := basis_rank(history, groups)):
        return np.zeros((history.shape[1], 0), np.float32)
    normalised = cosines(history) @ sp.diags_array(1 / np.sqrt(history.sum(0) + 1))
    vectors = randomized_svd(normalised.astype(np.float32), rank, n_iter=3, random_state=seed)[2]
    return np.ascontiguousarray(vectors.T)


def cosines(history: sp.csr_array) -> sp.csr_array:
    return sp.diags_array(np.maximum(history.sum(1), 1) ** -0.5) @ history


def listed_channels(groups: Collection[str], paths: KGPaths, has_friends: bool) -> list[Channel]:
    """C is a step through users, and K one through the KG."""
    listed = []
    if "cooccurrence" in groups:
        listed += [
            Channel("C", USERS, onward="C"),
            Channel("C from the item", USERS, back="C.back"),
            Channel("CC", USERS, onward="C", back="C.back"),
        ]
    if "knowledge" in groups:
        starts = [(ANY, "shares"), (ANY, "rare"), *((step, "shares") for step in paths.by_relation)]
        listed += [
            Channel(f"{step} {start}", SHARED, start, step, f"{step}.back", f"{step}.returns")
            for step, start in starts
        ]
        if "cooccurrence" in groups:
            listed += [
                Channel("CK", MIXED, onward="CK", back=f"{ANY}.back"),
                Channel("KC", MIXED, onward=ANY, back="KC.back"),
            ]
    if "neighbours" in groups:
        listed += [Channel("C rare", USERS, "rare", "C")]
    if "lift" in groups:
        listed += [Channel("lift", USERS, onward="lift")]
    if has_friends:
        listed += [
            Channel("friends", FRIEND, "friends", "friends"),
            Channel("friends C", FRIEND, "friends", "friends", "C.back"),
        ]
    return listed


def channel_tables(
    usage: Usage, paths: KGPaths, listed: list[Channel], n_back: int
) -> dict[str, Table]:
    """A step to an item comes from at most `n_back` others. Each candidate reads those."""
    step, n_kept = usage.step, n_neighbours(len(usage.popularity))
    # A walk is as likely as its reverse, but for the degrees at its ends.
    degrees, n_back = np.maximum(usage.popularity, 1), min(n_back, n_kept)
    back = sp.diags_array(degrees) @ step @ sp.diags_array(1 / degrees)
    found = {"C": step, "C.back": largest(back, n_back, np.sqrt(degrees))}
    used = {name for each in listed for name in (each.onward, each.back) if name}
    for name in used & paths.steps.keys():
        own = paths.steps[name]
        found |= {name: own.there, f"{name}.back": own.back, f"{name}.returns": own.returns}
    if "lift" in used:
        found["lift"] = _log_lifts(step, usage.popularity)
    if "CK" in used:
        found["CK"] = pruned_product(step, found[ANY], n_kept)
        found["KC.back"] = pruned_product(back, found[f"{ANY}.back"], n_back)
    return {name: as_table(found[name]) for name in sorted(found)}


def _log_lifts(step: sp.csr_array, popularity: np.ndarray) -> sp.csr_array:
    """The log of how many times its share of all positives an item gets from the step, if more.

    A sum of logs asks many items of a history to agree, where a sum of shares is swayed by one.
    They are scaled so that the head sees the log of 1 + their mean.
    """
    lifts = step.copy()
    logs = np.log(np.maximum(step.data * popularity.sum() / popularity[step.indices], 1))
    lifts.data = (logs * SMALLEST_SHARE / len(popularity)).astype(np.float32)
    lifts.eliminate_zeros()
    return lifts


def vector_channels(usage: Usage, paths: KGPaths, groups: Collection[str]) -> VectorChannels:
    """Those of the spectrum project the history on the basis, at three ranks. Their sums have
    both signs, so their small values are noise, and are scaled down to stay unmagnified.
    """
    roots, rank = np.sqrt(usage.popularity + 1, dtype=np.float32)[:, None], usage.basis.shape[1]
    ends = [(usage.basis / roots, usage.basis * (roots * np.float32(SMALLEST_SHARE)))]
    spans = [(0, kept) for kept in (rank // 8, 3 * rank // 8, rank) if "spectrum" in groups]
    listed = [Channel(f"spectrum {at}", USERS) for at in range(1, len(spans) + 1)]
    if "communities" in groups:
        step = paths.steps[ANY] if "knowledge" in groups else None
        own, width = (
            community_vectors(usage.communities, usage.popularity, step),
            usage.communities.shape[2],
        )
        listed += [Channel("communities C", USERS), Channel("communities K", MIXED)][: len(own)]
        spans += [(rank + at * width, rank + (at + 1) * width) for at in range(len(own))]
        ends += own
    onward, back = (
        np.concatenate(each, axis=1, dtype=np.float32) for each in zip(*ends, strict=True)
    )
    return VectorChannels(listed, onward, back, np.array(spans, np.int64).reshape(-1, 2))


def candidate_table(usage: Usage, paths: KGPaths, groups: Collection[str]) -> Table:
    """Items by items: a step through users, plus one through the KG."""
    table, n_kept = usage.step, n_neighbours(len(usage.popularity))
    if "knowledge" in groups:
        step, weights = paths.steps[ANY], np.sqrt(usage.popularity + 1)
        onward = thinned(step.back.T.tocsr(), _MOST_ONWARD)
        table = table + _KG_WEIGHT * pruned_product(step.there, onward, n_kept, weights)
    return as_table(largest(table, min(n_kept, _MOST_RETRIEVED)))


def item_features(
    usage: Usage, paths: KGPaths, groups: Collection[str], with_visitors: bool = False
) -> dict[str, np.ndarray]:
    """`traits` are of the scored item, and `user_features` are averaged over a history."""
    popularity = usage.popularity
    traits, of_kg = [np.log1p(popularity)], []
    if "traits" in groups:
        traits += [
            np.log((usage.activity + 1) / (popularity + 0.5)),
            np.log(usage.shares + SMALLEST_SHARE),
        ]
    if "knowledge" in groups:
        related = paths.steps[ANY](popularity[:, None] / max(popularity.mean(), 1e-9))[:, 0]
        of_kg = [np.log(related + SMALLEST_SHARE), np.log1p(paths.degrees), paths.neighbour_degrees]

    def columns(listed: list[np.ndarray]) -> np.ndarray:
        return np.ascontiguousarray(np.reshape(listed, (-1, len(popularity))).T, np.float32)

    def user_features(n_others: np.ndarray) -> np.ndarray:
        return columns([np.log1p(n_others), n_others == 0, *of_kg] if "taste" in groups else [])

    found = dict(zip(usage._fields[:-1], usage, strict=False))
    found |= {
        "traits": columns(traits + of_kg),
        "user_features": user_features(np.maximum(popularity - 1, 0)),
    }
    return found | ({"visitor_user_features": user_features(popularity)} if with_visitors else {})


def as_table(matrix: sp.csr_array | np.ndarray) -> Table:
    """A vector stands for a diagonal matrix."""
    if isinstance(matrix, np.ndarray):
        matrix = sp.csr_array((matrix, np.arange(len(matrix)), np.arange(len(matrix) + 1)))
    return Table(
        matrix.indptr.astype(np.int64),
        matrix.indices.astype(np.int32, copy=False),
        matrix.data.astype(np.float32, copy=False),
    )

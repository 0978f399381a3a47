"""The head's input for a history and an item.

First come those that are sums over the history: each link's mass in each weighting, the likeness
of the vectors, and the history's own events with the item. Friends follow, and then traits.
"""

import numpy as np

from recbole_rmcen.core.kernels import kernel
from recbole_rmcen.core.ragged import Ragged
from recbole_rmcen.plus.pooling import pooled
from recbole_rmcen.plus.scratch import zeros
from recbole_rmcen.plus.timed.likeness import likenesses
from recbole_rmcen.plus.timed.snapshot import Snapshot
from recbole_rmcen.plus.timed.weightings import MOST_SOURCES, Weighted

_SMALLEST_MASS, _SMALLEST_CLOSENESS, _SMALLEST_WEIGHT = map(np.float32, (1e-3, 1e-2, 0.05))
"""The head sees about the log of a value above this."""


def features(snapshot: Snapshot, people: Weighted, items: Ragged) -> np.ndarray:
    """Pairs by features."""
    likeness, tastes = likenesses(snapshot.vectors, people.items, people.shares, items)
    closeness = likeness[:, -people.shares.shape[1] :]
    closeness[:] = _logs(closeness, _SMALLEST_CLOSENESS)
    found = [
        _logs(snapshot.links.masses(people.items, people.shares, items), _SMALLEST_MASS),
        likeness,
        own_events(snapshot, people, items),
    ]
    if snapshot.friends:
        masses = snapshot.friends[1].masses(*friend_shares(snapshot, people.users), items)
        found.append(_logs(masses, _SMALLEST_MASS))
    popularity = pooled(
        people.items.starts,
        np.arange(len(people.shares), dtype=np.int32),
        snapshot.traits[people.items.values, 0],
        people.shares,
    )
    found.append(np.c_[popularity, tastes, people.traits].repeat(items.sizes, axis=0))
    found += [each[items.values] for each in (snapshot.traits, snapshot.neighbour_traits)]
    if snapshot.trends:
        found.append(snapshot.trends.at(people.now, items, snapshot.signals))
    return np.concatenate(found, axis=1)


def own_events(snapshot: Snapshot, people: Weighted, items: Ragged) -> np.ndarray:
    with zeros(len(snapshot.traits)) as places:
        own = _own(*people.items, people.own, places.view(np.int32), *items)
    if not snapshot.signals.has_repeats:
        return (own[:, -1:] > 0).astype(np.float32)
    own[:, :-2] = _logs(own[:, :-2], _SMALLEST_WEIGHT)
    return own


def friend_shares(snapshot: Snapshot, users: np.ndarray) -> tuple[Ragged, np.ndarray]:
    assert snapshot.friends
    friends = snapshot.friends[0].rows(users)
    friends = friends.where(friends.places < MOST_SOURCES)
    return friends, np.reciprocal(friends.sizes.repeat(friends.sizes), dtype=np.float32)[:, None]


def _logs(values: np.ndarray, smallest: np.float32) -> np.ndarray:
    """In place, where `values` is an array of its own."""
    values = np.ascontiguousarray(values)
    values *= 1 / smallest
    values += 1
    return np.log(values, out=values)


@kernel
def _own(
    own_starts: np.ndarray,
    own: np.ndarray,
    values: np.ndarray,
    places: np.ndarray,
    starts: np.ndarray,
    items: np.ndarray,
) -> np.ndarray:
    """For each pair, its item's row of `values` if the history has that item."""
    found = np.zeros((len(items), values.shape[1]), np.float32)
    for person in range(len(starts) - 1):
        for source in range(own_starts[person], own_starts[person + 1]):
            places[own[source]] = source + 1
        for pair in range(starts[person], starts[person + 1]):
            if places[items[pair]]:
                found[pair] = values[places[items[pair]] - 1]
        for source in range(own_starts[person], own_starts[person + 1]):
            places[own[source]] = 0
    return found

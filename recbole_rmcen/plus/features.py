"""The head's input for a pair: the channels' masses, and the history's and the item's traits."""

from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np

from recbole_rmcen.core.ragged import Ragged
from recbole_rmcen.core.threads import each_block
from recbole_rmcen.plus.channels import Channels, Starts
from recbole_rmcen.plus.pooling import pooled
from recbole_rmcen.recommender.scorer import Histories

SMALLEST_SHARE = 1e-3
"""Of an even spread over the items. The head sees about the log of a channel's mass above this."""
_PAIRS_AT_ONCE = 1 << 15


class Features:
    def __init__(
        self,
        channels: Sequence[Channels],
        of_items: Mapping[str, np.ndarray],
        friends: Ragged | None,
        groups: Collection[str],
    ) -> None:
        """`of_items` has a row for each item in `popularity`, `traits` and `tastes`."""
        self.channels, self.of_items, self.friends = channels, of_items, friends
        self.listed = [each for some in channels for each in some.listed]
        self.traits, self._tastes = of_items["traits"], of_items["tastes"]
        self._rarity = (1 / (of_items["popularity"] + 1)).astype(np.float32)
        self._has_length = "length" in groups
        self.size = (
            len(self.listed) + self._tastes.shape[1] + self._has_length + self.traits.shape[1]
        )

    def of(self, people: Histories, items: Ragged) -> np.ndarray:
        """Pairs by features."""
        starts = self.starts(people)
        means = pooled(*people.items, starts.weights[0], self._tastes)
        if "visitor_tastes" in self.of_items:
            of_visitors = pooled(*people.items, starts.weights[0], self.tastes(0))
            means = np.where(people.users[:, None] > 0, means, of_visitors)
        if self._has_length:
            lengths = np.log1p(people.items.sizes, dtype=np.float32)
            means = np.concatenate([means, lengths[:, None]], axis=1)
        parts = [self.squashed(self.masses(starts, items)), means.repeat(items.sizes, axis=0)]
        return np.concatenate([*parts, self.traits.take(items.values, axis=0)], axis=1)

    def in_pieces(
        self, people: Histories, items: Ragged, then: Callable[[np.ndarray], np.ndarray]
    ) -> np.ndarray:
        """What `then` makes of the features, of which few are held at a time."""
        if len(items.values) <= _PAIRS_AT_ONCE:
            return then(self.of(people, items))
        pieces = list(items.pieces(_PAIRS_AT_ONCE))
        found = each_block(lambda piece: then(self.of(people.rows(piece[0]), piece[1])), pieces)
        return np.concatenate(list(found))

    def starts(self, people: Histories) -> Starts:
        weights = np.empty((2, len(people.items.values)), np.float32)
        weights[0] = _equal_shares(people.items)
        np.multiply(weights[0], self._rarity.take(people.items.values), out=weights[1])
        if self.friends is None:
            nobody = Ragged(np.zeros(len(people.users) + 1, np.int64), people.items.values[:0])
            return Starts(*people, weights, nobody, weights[0, :0])
        friends = self.friends.rows(people.users)
        return Starts(*people, weights, friends, _equal_shares(friends))

    def masses(self, starts: Starts, items: Ragged) -> np.ndarray:
        return np.concatenate([each.masses(starts, items) for each in self.channels], axis=1)

    def squashed(self, masses: np.ndarray) -> np.ndarray:
        sizes = np.abs(masses)
        sizes *= len(self.traits) / SMALLEST_SHARE
        sizes += 1
        return np.copysign(np.log(sizes, out=sizes), masses, out=sizes)

    def tastes(self, user: int) -> np.ndarray:
        """Items by kinds. A history's are the mean of its items'. In a model of format 1, a
        visitor has others than a known user.
        """
        return self._tastes if user else self.of_items.get("visitor_tastes", self._tastes)


def _equal_shares(lists: Ragged) -> np.ndarray:
    sizes = lists.sizes
    return np.reciprocal(sizes.repeat(sizes), dtype=np.float32)

"""The head's input for a pair: the channels' masses, and the history's and the item's traits."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np

from recbole_rmcen.core.kernels import kernel
from recbole_rmcen.core.ragged import Ragged
from recbole_rmcen.core.threads import each_block
from recbole_rmcen.plus.channels import Channels, Starts
from recbole_rmcen.plus.feedback import FeedbackChannels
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
        """`of_items` has a row for each item in `popularity`, `traits` and `user_features`."""
        self.channels, self.of_items, self.friends = channels, of_items, friends
        last = channels[-1]
        self.feedback = last.feedback if isinstance(last, FeedbackChannels) else None
        self.listed = [each for some in channels for each in some.listed]
        self.traits, self._user_features = of_items["traits"], of_items["user_features"]
        self._rarity = (1 / (of_items["popularity"] + 1)).astype(np.float32)
        self._has_length = "length" in groups
        n_of_user = self._user_features.shape[1] + self._has_length
        self.size = len(self.listed) + n_of_user + self.traits.shape[1]

    def of(self, people: Histories, items: Ragged) -> np.ndarray:
        """Pairs by features."""
        starts = self.starts(people)
        means = pooled(*people.items, starts.weights[0], self._user_features)
        if "visitor_user_features" in self.of_items:
            of_visitors = pooled(*people.items, starts.weights[0], self.user_features(0))
            means = np.where(people.users[:, None] > 0, means, of_visitors)
        lengths = people.items.starts if self._has_length else people.items.starts[:0]
        scale = len(self.traits) / SMALLEST_SHARE
        return _assembled(self.masses(starts, items), scale, means, lengths, self.traits, *items)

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
        weights, felt = _start_weights(*people.items, self._rarity), None
        if self.feedback:
            assert people.timelines
            felt = self.feedback.starts(people.timelines)
        if self.friends is None:
            nobody = Ragged(np.zeros(len(people.users) + 1, np.int64), people.items.values[:0])
            return Starts(people.users, people.items, weights, nobody, weights[0, :0], felt)
        friends = self.friends.rows(people.users)
        shares = np.reciprocal(friends.sizes.repeat(friends.sizes), dtype=np.float32)
        return Starts(people.users, people.items, weights, friends, shares, felt)

    def masses(self, starts: Starts, items: Ragged) -> np.ndarray:
        return np.concatenate([each.masses(starts, items) for each in self.channels])

    def user_features(self, user: int) -> np.ndarray:
        """Items by kinds. A history's are the mean of its items'. In a model of format 1, a
        visitor has others than a known user.
        """
        if user:
            return self._user_features
        return self.of_items.get("visitor_user_features", self._user_features)


@kernel
def _start_weights(starts: np.ndarray, items: np.ndarray, rarity: np.ndarray) -> np.ndarray:
    weights = np.empty((2, len(items)), np.float32)
    for person in range(len(starts) - 1):
        for at in range(starts[person], starts[person + 1]):
            weights[0, at] = 1 / (starts[person + 1] - starts[person])
            weights[1, at] = weights[0, at] * rarity[items[at]]
    return weights


@kernel
def _assembled(
    masses: np.ndarray,
    scale: float,
    means: np.ndarray,
    history_starts: np.ndarray,
    traits: np.ndarray,
    starts: np.ndarray,
    items: np.ndarray,
) -> np.ndarray:
    """The log of each mass, the means, the log of the history's length if given, and the traits."""
    n_channels, n_means, has_length = len(masses), means.shape[1], len(history_starts) > 0
    first_trait = n_channels + n_means + has_length
    found = np.zeros((len(items), first_trait + traits.shape[1]), np.float32)
    for channel in range(n_channels):
        for pair in range(len(items)):
            if masses[channel, pair]:
                mass = np.float64(masses[channel, pair])
                found[pair, channel] = math.copysign(math.log(1 + abs(mass) * scale), mass)
    for person in range(len(means)):
        if has_length:
            length = history_starts[person + 1] - history_starts[person]
            found[starts[person] : starts[person + 1], first_trait - 1] = math.log(1 + length)
        for pair in range(starts[person], starts[person + 1]):
            for at in range(n_means):
                found[pair, n_channels + at] = means[person, at]
            for at in range(traits.shape[1]):
                found[pair, first_trait + at] = traits[items[pair], at]
    return found

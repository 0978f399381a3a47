"""Channels for events with no times: ratings, quantities, kinds and repeats weigh their items."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from recbole_rmcen.core.events import Events
from recbole_rmcen.core.ragged import Ragged
from recbole_rmcen.core.timelines import Timelines
from recbole_rmcen.plus.channels import SHARED, USERS, Channel, Starts, Table, TableChannels

_OF_NO_RATING = 0.75
"""The height on the scale of an item that was had but not rated."""
_FEW_REPEATS = 0.05
"""A smaller share of repeated rows is more likely a slip of the export."""


@dataclass(frozen=True)
class Feedback:
    """What a log's events say beyond which items a user has. JSON can hold its fields."""

    has_repeats: bool
    has_weights: bool
    rating_scale: list[float] | None
    has_ratings: bool
    kinds: dict[str, float]
    """The strength of each. A rare kind, such as a purchase among views, is a strong one."""

    @classmethod
    def of(
        cls, events: Events, scale: tuple[float, float] | None, used: Collection[str]
    ) -> "Feedback | None":
        """Of the signals that are `used`. A row of label 0 may be a mere draw, and says nothing."""
        n_pairs = len(np.unique(events.users.astype(np.int64) << 32 | events.items))
        counts = np.bincount(events.kinds, minlength=len(events.kind_names))
        kinds = {
            name: float(np.log1p(len(events) / count))
            for name, count in zip(events.kind_names, counts, strict=True)
            if 0 < count < len(events) and "kinds" in used
        }
        rated = events.ratings[events.are_rated(scale)]
        has_ratings = "ratings" in used and len(np.unique(rated)) > 1
        found = cls(
            has_repeats="repeats" in used and n_pairs < (1 - _FEW_REPEATS) * len(events),
            has_weights="quantities" in used and bool(np.ptp(events.quantities(scale)) > 0),
            rating_scale=list(scale) if scale else None,
            has_ratings=has_ratings,
            kinds=kinds,
        )
        return found if found.has_repeats or found.has_weights or found.has_dislikes else None

    @property
    def has_dislikes(self) -> bool:
        """A low rating is one, and so is a kind such as a return."""
        return self.has_ratings or bool(self.kinds)

    def starts(self, timelines: Timelines) -> tuple[Ragged, np.ndarray]:
        """Each history's distinct items; and their shares of its strength, and of its dislikes."""
        events, owners = timelines.events, timelines.items.owners
        strengths = events.is_positive.astype(float)
        if self.has_weights:
            strengths *= events.quantities(self.rating_scale)
        if self.kinds:
            strengths *= np.array([self.kinds.get(n, 1) for n in events.kind_names])[events.kinds]
        keys, pairs = np.unique(owners << 32 | events.items, return_inverse=True)
        owners, liked, disliked = keys >> 32, np.zeros(len(keys)), np.zeros(len(keys))
        (np.add if self.has_repeats or self.kinds else np.maximum).at(liked, pairs, strengths)
        liked = np.log1p(liked) ** 2
        disliked[pairs[~events.is_positive]] = 1
        if self.has_ratings and self.rating_scale:
            (low, high), highest = self.rating_scale, np.zeros(len(keys))
            heights = (events.ratings - low) / (high - low)
            heights = np.where(events.are_rated(self.rating_scale), heights, _OF_NO_RATING)
            np.maximum.at(highest, pairs, heights)
            liked *= highest**4
        n_people = len(timelines.starts) - 1
        shares = [each / (np.bincount(owners, each)[owners] + 1e-9) for each in (liked, disliked)]
        items = Ragged.of_sizes(np.bincount(owners, minlength=n_people), keys & 0xFFFFFFFF)
        return items, np.array(shares, np.float32)


class FeedbackChannels:
    """C and K once more, from `Starts.felt`."""

    def __init__(self, feedback: Feedback, tables: Mapping[str, Table], n_items: int) -> None:
        self.feedback, self.listed = feedback, list[Channel]()
        # The two rows of weights take the places of these two starts.
        starts = {"strong": "shares"} | ({"disliked": "rare"} if feedback.has_dislikes else {})
        for name, start in starts.items():
            if "C" in tables:
                self.listed += [
                    Channel(f"C {name}", USERS, start, "C"),
                    Channel(f"C from the item {name}", USERS, start, None, "C.back"),
                ]
            if "K" in tables:
                self.listed += [Channel(f"K {name}", SHARED, start, "K", "K.back", "K.returns")]
        self._channels = TableChannels(self.listed, tables, n_items)

    def masses(self, starts: Starts, items: Ragged) -> np.ndarray:
        assert starts.felt
        felt, weights = starts.felt
        return self._channels.masses(starts._replace(items=felt, weights=weights), items)

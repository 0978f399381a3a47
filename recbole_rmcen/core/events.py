"""What users did, in row numbers."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

COLUMNS = ("users", "items", "times", "weights", "ratings", "is_positive", "kinds")


@dataclass(frozen=True)
class Events:
    """A column of each, with an entry for each row of the user's files. Repeats are kept."""

    users: np.ndarray
    items: np.ndarray
    times: np.ndarray
    """In float64; Unix seconds for dates. NaN where there is none."""
    weights: np.ndarray
    """Such as a quantity or a count of plays. 1 where there is none."""
    ratings: np.ndarray
    """As given, even outside their scale. NaN where there is none."""
    is_positive: np.ndarray
    """False for a dislike, and for a row of label 0."""
    kinds: np.ndarray
    """Places in `kind_names`, in int16."""
    kind_names: tuple[str, ...] = ("",)
    """Such as view, cart and purchase. The first stands for no kind; the others are sorted."""

    @classmethod
    def of(
        cls,
        users: np.ndarray,
        items: np.ndarray,
        kind_names: tuple[str, ...] = ("",),
        **columns: np.ndarray,
    ) -> "Events":
        """A column that is not given is empty, and every event is then a positive."""

        def column(name: str, empty: float, kind: type) -> np.ndarray:
            if name in columns:
                return np.asarray(columns[name], kind)
            found: np.ndarray = np.empty(len(users), kind)
            found.fill(empty)
            return found

        return cls(
            np.asarray(users, np.int32),
            np.asarray(items, np.int32),
            column("times", np.nan, np.float64),
            column("weights", 1, np.float32),
            column("ratings", np.nan, np.float32),
            column("is_positive", True, bool),
            column("kinds", 0, np.int16),
            kind_names,
        )

    def are_rated(self, scale: Collection[float] | None) -> np.ndarray:
        low, high = scale or (np.inf, -np.inf)
        return (self.ratings >= low) & (self.ratings <= high)

    def quantities(self, scale: Collection[float] | None) -> np.ndarray:
        """The weights. Ratings that are on no scale are counts too."""
        found = (
            self.weights if scale else np.where(np.isnan(self.ratings), self.weights, self.ratings)
        )
        return np.clip(found, 0, 1e12)

    def __len__(self) -> int:
        return len(self.users)

    def __getitem__(self, index: np.ndarray | slice) -> "Events":
        columns = {name: getattr(self, name)[index] for name in COLUMNS}
        return Events(**columns, kind_names=self.kind_names)


def times_of(events: Events) -> np.ndarray:
    """An event with no time counts as the oldest."""
    return np.where(np.isnan(events.times), -np.inf, events.times)

"""What users did, in row numbers."""

from dataclasses import dataclass, fields

import numpy as np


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

    @classmethod
    def of(cls, users: np.ndarray, items: np.ndarray, **columns: np.ndarray) -> "Events":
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
        )

    def __len__(self) -> int:
        return len(self.users)

    def __getitem__(self, index: np.ndarray | slice) -> "Events":
        return Events(*(getattr(self, column.name)[index] for column in fields(self)))

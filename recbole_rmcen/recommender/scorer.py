"""What a fitted model has to do to be served. All of it is in row numbers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from recbole_rmcen.core.catalogue import Catalogue
from recbole_rmcen.core.errors import UserError
from recbole_rmcen.core.events import Events
from recbole_rmcen.core.ragged import Ragged, check_rows
from recbole_rmcen.core.timelines import Timelines
from recbole_rmcen.core.top import Scored

if TYPE_CHECKING:
    import scipy.sparse as sp

Settings = Mapping[str, Any]
Files = Mapping[str, Any]
"""By the name of a file in a model's folder: arrays by their names, or what JSON can hold."""

_SCORES_AT_ONCE = 1 << 22


class Histories(NamedTuple):
    """Of some people who are to be scored."""

    users: np.ndarray
    """Each one's row, which is 0 for a visitor."""
    items: Ragged
    """Their distinct positives, in order."""
    timelines: Timelines | None = None
    """All that they did. A scorer that `reads_events` needs it."""

    def rows(self, places: np.ndarray) -> "Histories":
        timelines = None if self.timelines is None else self.timelines.rows(places)
        return Histories(self.users[places], self.items.rows(places), timelines)


@dataclass(frozen=True)
class TrainingData:
    """What a model was fitted on."""

    n_items: int
    n_entities: int
    triples: np.ndarray
    positives: Ragged
    """Of each user."""
    friendships: np.ndarray | None = None
    timelines: Timelines | None = None
    """Of each user, for a scorer that `reads_events`."""

    @classmethod
    def of(cls, catalogue: Catalogue, users: np.ndarray, items: np.ndarray) -> "TrainingData":
        """The pairs are the positives."""
        n_users, n_items = catalogue.count("users"), catalogue.count("items")
        check_rows(users, n_users, "the users")
        check_rows(items, n_items, "the items")
        positives, n_entities = Ragged.of_pairs(users, items, n_users), catalogue.count("entities")
        return cls(n_items, n_entities, catalogue.triples, positives, catalogue.friendships)

    @property
    def popularity(self) -> np.ndarray:
        return np.bincount(self.positives.values, minlength=self.n_items)

    @property
    def n_users(self) -> int:
        return self.positives.n_owners

    def histories(self, users: np.ndarray) -> Histories:
        timelines = None if self.timelines is None else self.timelines.rows(users)
        return Histories(users, self.positives.rows(users), timelines)

    def by_user(self, users: np.ndarray, items: np.ndarray) -> tuple[np.ndarray, Histories, Ragged]:
        """Some pairs' order by user; and in that order, the users and the items of each."""
        check_rows(items, self.n_items, "the items")
        order = np.argsort(users, kind="stable")
        distinct, sizes = np.unique(users, return_counts=True)
        return order, self.histories(distinct), Ragged.of_sizes(sizes, items[order])

    @cached_property
    def history(self) -> "sp.csr_array":
        """Users by items, 1 for a positive."""
        return self.positives.matrix(self.n_items)

    @cached_property
    def friends(self) -> Ragged | None:
        if self.friendships is None:
            return None
        check_rows(self.friendships, self.n_users, "the friends")
        return Ragged.of_pairs(self.friendships[:, 0], self.friendships[:, 1], self.n_users)

    def with_items(self, n_new: int, triples: np.ndarray) -> "TrainingData":
        """They follow the other items. The head of each triple is a place among them.

        There are no inverses, so a known item's neighbourhood stays as it was trained.
        """
        both = np.r_[self.triples, triples].astype(np.int64)
        both[:, ::2] += n_new * (both[:, ::2] >= self.n_items)
        both[len(self.triples) :, 0] = self.n_items + triples[:, 0]
        n_items, n_entities = self.n_items + n_new, self.n_entities + n_new
        return replace(self, n_items=n_items, n_entities=n_entities, triples=both)


class Scorer:
    """It never changes, so threads may share it. What a model cannot do is an error."""

    keeps_its_scale = False
    """Whether a score means the same chance after training on more rows."""
    reads_events = False
    """Whether it goes by `Histories.timelines`. It then has a list for an empty one too."""

    def __init__(self, data: TrainingData, settings: Settings) -> None:
        self.data, self.settings = data, settings

    @classmethod
    def restore(cls, data: TrainingData, settings: Settings, files: Files) -> "Scorer":
        """From what `files` gave."""
        raise NotImplementedError

    def scores(self, people: Histories, items: Ragged) -> np.ndarray:
        """Of each person's `items`."""
        raise NotImplementedError

    def all_scores(self, people: Histories) -> np.ndarray:
        """People by items."""
        raise NotImplementedError

    def listed_scores(self, people: Histories, items: Ragged) -> np.ndarray:
        """As `scores`, but rounded as in a `shortlist`, and perhaps for long lists."""
        return self.all_scores(people)[items.owners, items.values]

    def shortlist(self, people: Histories, hidden: Ragged, k: int) -> Scored:
        """The items that compete for each person's list: k or more, if so many are not `hidden`."""
        return Scored.of_table(self.all_scores(people), hidden)

    @property
    def people_at_once(self) -> int:
        """For `shortlist`."""
        return _SCORES_AT_ONCE // self.data.n_items + 1

    @property
    def is_quick(self) -> bool:
        """Whether one person's `shortlist` is a small request to the kernels."""
        return False

    def of_pairs(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        """Of known users, in any order."""
        order, people, own = self.data.by_user(users, items)
        scores = np.empty(len(users))
        scores[order] = self.scores(people, own)
        return scores

    def n_blank(self, users: np.ndarray) -> int:
        """How many of these users score 0 for every item."""
        return 0

    def check_serves_visitors(self) -> None:
        raise self._cannot("Serving someone new")

    def timelines(self, histories: Sequence[Events]) -> Timelines | None:
        """Of some visitors, from their events as they were given, if it `reads_events`."""
        return None

    def now(self, timelines: Timelines) -> np.ndarray:
        """For each person, the time that their list is for, if it `reads_events`."""
        raise NotImplementedError

    def parts(self, person: Histories, item: int) -> pd.DataFrame:
        """The parts of one score; see parts.py."""
        raise self._cannot("An explanation")

    def with_items(self, data: TrainingData) -> "Scorer":
        """For data that has more items, which have no rows."""
        raise self._cannot("Adding items")

    def vectors(self) -> tuple[np.ndarray, np.ndarray]:
        """Of the users and of the items, for a vector index."""
        raise self._cannot("Of the models whose score is no product of vectors, export")

    def files(self, has_users: bool) -> Files:
        """Without `has_users`, they hold nothing of any one user."""
        raise self._cannot("Saving apart from a run")

    def _cannot(self, task: str) -> UserError:
        name = self.settings["model"]
        return UserError(f"{task} needs RMCEN or RMCENPlus, and this run is of {name}.")

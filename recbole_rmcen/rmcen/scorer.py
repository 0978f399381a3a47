"""A fitted RMCEN, in NumPy. A score is the product of two rows of hops (Eq. 12-17)."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from recbole_rmcen.core.ragged import Ragged
from recbole_rmcen.files import run_folder
from recbole_rmcen.recommender.parts import parts
from recbole_rmcen.recommender.scorer import Files, Histories, Settings, TrainingData
from recbole_rmcen.recommender.vectors import VectorScorer

if TYPE_CHECKING:
    from recbole_rmcen.rmcen.tracing import Tracer


class RMCENScorer(VectorScorer):
    def __init__(self, data: TrainingData, settings: Settings, files: Files) -> None:
        super().__init__(data, settings, files)
        self._weights = files[run_folder.WEIGHTS]

    @cached_property
    def _tracer(self) -> "Tracer":
        from recbole_rmcen.rmcen.tracing import Tracer  # Known users need neither it nor SciPy.

        as_sets = self.settings["neighbourhood"] == "sets"
        return Tracer(self.data, self._weights, self.settings["n_layers"], as_sets)

    def of_people(self, people: Histories) -> np.ndarray:
        vectors = super().of_people(people)
        if len(visitors := np.flatnonzero(people.users == 0)):
            vectors[visitors] = self._of_histories(people.rows(visitors))
        return vectors

    def history_scores(self, people: Histories) -> np.ndarray:
        """People by items. A known user's history may be longer than in training."""
        vectors, trained = self.of_people(people), self.data.positives.sizes[people.users]
        if len(grown := np.flatnonzero((people.users > 0) & (people.items.sizes != trained))):
            vectors[grown] = self._of_histories(people.rows(grown))
        return vectors @ self._items.T

    def _of_histories(self, people: Histories) -> np.ndarray:
        tracer, data = self._tracer, self.data
        sums = tracer.sums(people.items)
        if data.friends is not None and len((friends := data.friends.rows(people.users)).values):
            weights = self.settings["social_weight"] / friends.sizes[friends.owners]
            distinct, places = np.unique(friends.values, return_inverse=True)
            of_friends = tracer.sums(data.positives.rows(distinct)).reshape(len(distinct), -1)
            shares = friends._replace(values=places).matrix(len(distinct), weights)
            sums += (shares @ of_friends).reshape(sums.shape)
        return 2 * tracer.means(sums).reshape(len(sums), -1)

    def all_scores(self, people: Histories) -> np.ndarray:
        """A visitor's are taken alone, so that other visitors do not change their rounding."""
        if people.users.all():
            return super().all_scores(people)
        return np.stack([self._items @ vector for vector in self.of_people(people)])

    def check_serves_visitors(self) -> None:
        pass

    def parts(self, person: Histories, item: int) -> pd.DataFrame:
        """A hop is a weighted mean, so its product with the item's splits over its terms."""
        tracer, data, history = self._tracer, self.data, person.items.values
        targets = 2 * self._items[item].reshape(tracer.hops + 1, -1).astype(float)
        friends = history[:0] if data.friends is None else data.friends.rows(person.users).values
        weight = self.settings["social_weight"] / max(len(friends), 1)
        of_friends = weight * tracer.sums(data.positives.rows(friends))
        totals = tracer.divisors((tracer.sums(person.items)[0] + of_friends.sum(0))[:, -1])

        likeness = tracer.entities[history] @ targets[0] / totals[0]
        by_friend = (of_friends[..., :-1] * targets).sum(2) @ (1 / totals)
        found = [
            parts("likeness", likeness, item=history, hop=0),
            parts("friend", by_friend, friend=friends),
        ]
        hops = enumerate(tracer.shares(history, targets[1:]), start=1)
        found += [tracer.triple_parts(hop, each, totals[hop], 1) for hop, each in hops]
        return pd.concat(found)

    def with_items(self, data: TrainingData) -> "RMCENScorer":
        """An item that is in no history is its own only seed."""
        tracer, new = self._tracer.with_items(data), np.arange(self.data.n_items, data.n_items)
        hops = tracer.means(tracer.sums(Ragged.of_sizes(np.ones_like(new), new)))
        hops[:, 0] *= 2 if self.settings["item_hop0"] == "sum" else 1
        items = np.concatenate([self._items, 2 * hops.reshape(len(new), -1)], dtype=np.float32)
        vectors = {"users": self._users, "items": items}
        files = {run_folder.WEIGHTS: tracer.weights, run_folder.VECTORS: vectors}
        grown = RMCENScorer(data, self.settings, files)
        grown._tracer = tracer
        return grown

    def files(self, has_users: bool) -> Files:
        vectors = {"users": self._users if has_users else self._users[:1], "items": self._items}
        return {run_folder.WEIGHTS: self._weights, run_folder.VECTORS: vectors}

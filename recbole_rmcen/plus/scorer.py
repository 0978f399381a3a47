"""A fitted RMCENPlus, in NumPy and Numba: it retrieves candidates, and then ranks them."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from recbole_rmcen.core.errors import UserError
from recbole_rmcen.core.events import Events
from recbole_rmcen.core.ragged import Ragged
from recbole_rmcen.core.timelines import Timelines
from recbole_rmcen.core.top import Scored
from recbole_rmcen.files import run_folder
from recbole_rmcen.plus.candidates import Retriever, for_a_list
from recbole_rmcen.plus.features import Features
from recbole_rmcen.plus.pooling import pooled, products
from recbole_rmcen.plus.ranker import Ranker
from recbole_rmcen.recommender.scorer import Files, Histories, Scorer, Settings, TrainingData

if TYPE_CHECKING:
    from recbole_rmcen.plus.kg_paths import KGPaths
    from recbole_rmcen.rmcen.tracing import Tracer

POOLING_POWER = -0.75
"""Of a history's length: between a mean and a sum's usual 1 / √n."""
_SHORT_HISTORY, _MOST_TIMES = 12, 4
_PEOPLE_AT_ONCE, _FEW_CANDIDATES = 512, 500


class RMCENPlusScorer(Scorer):
    """SciPy is imported only to fit, to explain or to add items, as it slows a start."""

    keeps_its_scale = True  # The head is a logistic model of rows that it hides from itself.

    def __init__(
        self,
        data: TrainingData,
        settings: Settings,
        weights: Mapping[str, np.ndarray],
        item_vectors: np.ndarray,
        features: Features,
        retriever: Retriever | None,
        relations: np.ndarray,
    ) -> None:
        """Without a `retriever`, every item is a candidate. `relations` have channels."""
        super().__init__(data, settings)
        self.weights, self.item_vectors, self.relations = weights, item_vectors, relations
        self.features, self.retriever, self.ranker = features, retriever, Ranker(weights)
        self.latent_weight = settings["latent_weight"]
        # Among long histories, popular items fill more of every table's row, and say less.
        n_rows, n_users = (features.of_items[name].sum() for name in ("popularity", "shares"))
        times = min(max(n_rows / max(n_users, 1) / _SHORT_HISTORY, 1), _MOST_TIMES)
        self._n_candidates = round(settings["candidates"] * times)
        self._span = np.array([[0, item_vectors.shape[1]]], np.int64)

    @classmethod
    def restore(cls, data: TrainingData, settings: Settings, files: Files) -> Scorer:
        """A model that goes by events has a scorer of its own."""
        if "signals" in files.get(run_folder.CHANNELS, ()):
            from recbole_rmcen.plus.timed import saving

            return saving.restore(data, settings, files)
        from recbole_rmcen.plus.saving import restore

        return restore(data, settings, files)

    @cached_property
    def tracer(self) -> "Tracer":
        from recbole_rmcen.rmcen.tracing import Tracer

        return Tracer(self.data, self.weights, self.settings["n_layers"], as_sets=False)

    @cached_property
    def kg_paths(self) -> "KGPaths":
        from recbole_rmcen.plus.kg_paths import KGPaths

        return KGPaths(self.data, self.relations)

    @property
    def people_at_once(self) -> int:
        return _PEOPLE_AT_ONCE if self.retriever else super().people_at_once

    @property
    def is_quick(self) -> bool:
        return self.retriever is not None and self.n_candidates(1) <= _FEW_CANDIDATES

    def n_candidates(self, k: int) -> int:
        n_items = self.data.n_items
        return for_a_list(self._n_candidates if self.retriever else n_items, k, n_items)

    def shortlist(self, people: Histories, hidden: Ragged, k: int) -> Scored:
        if not self.retriever:
            return super().shortlist(people, hidden, k)
        items = self.candidates(people, hidden, self.n_candidates(k))
        return Scored(*items, self.scores(people, items))

    def candidates(self, people: Histories, hidden: Ragged, n: int) -> Ragged:
        assert self.retriever
        return self.retriever.candidates(people.items, hidden, n)

    def scores(self, people: Histories, items: Ragged) -> np.ndarray:
        sums = self._pooled(people.items)
        latent = products(sums, *items, self.item_vectors, self._span)[0]
        if (weight := self.latent_weight) == 1:
            return latent
        return (1 - weight) * self.head_scores(people, items) + weight * latent

    listed_scores = scores

    def all_scores(self, people: Histories) -> np.ndarray:
        if self.latent_weight == 1:
            return self._pooled(people.items) @ self.item_vectors.T
        shape = len(people.users), self.data.n_items
        return self.scores(people, Ragged.repeated(np.arange(shape[1]), shape[0])).reshape(shape)

    def head_scores(self, people: Histories, items: Ragged) -> np.ndarray:
        return self.features.in_pieces(people, items, self.ranker)

    def check_serves_visitors(self) -> None:
        pass

    def timelines(self, histories: Sequence[Events]) -> Timelines | None:
        return Timelines.of_each(histories) if self.features.feedback else None

    def parts(self, person: Histories, item: int) -> pd.DataFrame:
        from recbole_rmcen.plus.attribution import score_parts

        return score_parts(self, person, item)

    def with_items(self, data: TrainingData) -> "RMCENPlusScorer":
        from recbole_rmcen.plus.fitting import with_items

        return with_items(self, data)

    def vectors(self) -> tuple[np.ndarray, np.ndarray]:
        if not self.latent_weight:
            raise UserError("With latent_weight=0, the model has no vectors to export.")
        return self._pooled(self.data.positives), self.item_vectors

    def files(self, has_users: bool) -> Files:
        from recbole_rmcen.plus.saving import files

        return files(self, has_users)

    def _pooled(self, histories: Ragged) -> np.ndarray:
        sizes = histories.sizes
        weights = np.power(sizes.repeat(sizes), POOLING_POWER).astype(np.float32)
        return pooled(*histories, weights, self.item_vectors)

"""The parts of a fitted model."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from recbole_rmcen.core.catalogue import Catalogue
from recbole_rmcen.core.ids import IdMap
from recbole_rmcen.files.run_folder import Calibration
from recbole_rmcen.recommender.grown import GrownScorer
from recbole_rmcen.recommender.known_users import KnownUsers, RatingScale
from recbole_rmcen.recommender.scorer import Scorer


@dataclass(frozen=True)
class Fitted:
    """Nothing in it changes, so threads may share it."""

    result: dict[str, Any]
    settings: dict[str, Any]
    catalogue: Catalogue
    """As it was fitted, without added items."""
    users: IdMap
    items: IdMap
    """With the added ones."""
    known: KnownUsers
    popularity: np.ndarray
    """Each item's number of users."""
    rating_scale: RatingScale
    calibration: Calibration
    scorer: Scorer

    def with_items(self, items: list[str], triples: np.ndarray) -> "Fitted":
        """The head of each triple is a place among `items`."""
        scorer, n_added = self.scorer, len(self.items) - self.catalogue.count("items")
        if isinstance(scorer, GrownScorer):
            triples = np.r_[scorer.new_triples, triples + np.array([n_added, 0, 0])]
            scorer = scorer.fitted
        grown = GrownScorer(scorer, n_added + len(items), triples)
        return replace(self, items=self.items.extended(items), scorer=grown)

    @property
    def entities(self) -> IdMap:
        """With the added items."""
        ids, n_known = self.catalogue.ids["entities"], self.catalogue.count("items")
        ids = [*ids[:n_known], *self.items.texts[n_known:], *ids[n_known:]]
        return IdMap("entity_id", ids, self.catalogue.names.get("entities", {}))

"""Recent popularity.

    score(item) ∝ Σ over the item's events up to the present of ½^(age / popularity_half_life)

Where each user's rows are cut at a time of their own, the present is the user's last event.
"""

from typing import Any

import numpy as np
from pydantic import BaseModel

from recbole_rmcen.plugin.baselines.parts.counts import HalfLife
from recbole_rmcen.plugin.baselines.parts.history_model import CountModel
from recbole_rmcen.plugin.baselines.parts.recent import RecentCounts
from recbole_rmcen.recommender.scorer import Histories


class RecentPopSettings(BaseModel, allow_inf_nan=False):
    popularity_half_life: HalfLife


class RecentPop(CountModel):
    settings_class: Any = RecentPopSettings

    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__(config, dataset)
        half_life = self.settings.popularity_half_life
        self._recent = RecentCounts(self.everyone, self.n_items, self.clock, half_life)
        self.popularity = self._recent.latest

    def personal_scores(self, people: Histories) -> np.ndarray:
        return self._recent.for_people(people)

"""The user's own most bought items, and then what is popular.

    score = the rank of the user's decayed count of the item + recent popularity / 2

The rank is 0 for an item that the user never had, and 1 for the user's lowest count. Recent
popularity is at most 1, so it only orders equal counts.
"""

import numpy as np
import pandas as pd

from recbole_rmcen.plugin.baselines.parts.counts import Counting, HalfLife
from recbole_rmcen.plugin.baselines.recentpop import RecentPop, RecentPopSettings
from recbole_rmcen.recommender.scorer import Histories


class OwnMostBoughtSettings(RecentPopSettings):
    half_life: HalfLife


class OwnMostBought(RecentPop):
    settings_class = OwnMostBoughtSettings

    def personal_scores(self, people: Histories) -> np.ndarray:
        scores = super().personal_scores(people) / 2
        own = self.counts(people, Counting(self.settings.half_life)).tocoo()
        scores[own.row, own.col] += pd.Series(own.data).groupby(own.row).rank("dense").to_numpy()
        return scores

"""RP3beta: Paudel, Christoffel, Newell and Bernstein, TiiS 2017.

With X the users' counts, and P(M) the matrix M with each row divided by its sum:

    W     = P(Xᵀ)^alpha P(X)^alpha, with each column divided by (its sum in X)^beta
    score = the history's counts · W, of which each row keeps its n_neighbors largest entries

The powers are of each entry. W keeps its diagonal, so an item can be recommended again.
"""

from typing import Annotated, Any

import numpy as np
import scipy.sparse as sp
from pydantic import Field
from sklearn.preprocessing import normalize

from recbole_rmcen.core.top import Scored
from recbole_rmcen.plugin.baselines.parts.counts import CountSettings
from recbole_rmcen.plugin.baselines.parts.history_model import CountModel, shares_of_most
from recbole_rmcen.plugin.config.schema import Count
from recbole_rmcen.recommender.scorer import Histories

_ENTRIES_AT_ONCE = 1 << 22


class RP3betaSettings(CountSettings):
    alpha: Annotated[float, Field(gt=0, le=3)]
    beta: Annotated[float, Field(ge=0, le=1)]
    n_neighbors: Count


class RP3beta(CountModel):
    settings_class = RP3betaSettings

    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__(config, dataset)
        settings = self.settings
        counts = self.counts(self.everyone, settings.to_fit)
        totals = counts.sum(0)
        self.popularity = shares_of_most(totals)
        to_users, to_items = (
            sp.csr_array(normalize(each, "l1")).power(settings.alpha) for each in (counts.T, counts)
        )
        to_items.data /= totals[to_items.indices] ** settings.beta
        self._walks = _pruned_product(to_users, to_items, settings.n_neighbors)

    def personal_scores(self, people: Histories) -> np.ndarray:
        return (self.counts(people, self.settings.to_score) @ self._walks).toarray()


def _pruned_product(left: sp.csr_array, right: sp.csr_array, most: int) -> sp.csr_array:
    """The whole product may be nearly dense, so only some of its rows are held at a time."""
    step, blocks = _ENTRIES_AT_ONCE // right.shape[1] + 1, []
    for first in range(0, left.shape[0], step):
        rows = left[first : first + step] @ right
        kept = Scored(rows.indptr, rows.indices, rows.data).top(most)
        blocks.append(kept.lists.matrix(right.shape[1], kept.scores))
    return sp.vstack(blocks, format="csr")

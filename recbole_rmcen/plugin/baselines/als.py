"""Alternating least squares: Hu, Koren and Volinsky, ICDM 2008, as the library implicit has it.

    minimise Σ c_ui (p_ui - x_u · y_i)² + reg_weight (Σ ‖x_u‖² + Σ ‖y_i‖²)

Where a user has an item, p is 1 and c is 1 + confidence · count. Elsewhere p is 0 and c is 1.
Only the items' vectors are kept. A history gets the x that is best for them.
"""

from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from pydantic import PositiveFloat
from threadpoolctl import threadpool_limits
from torch import Tensor

from recbole_rmcen.core.errors import UserError
from recbole_rmcen.plugin.base import Size
from recbole_rmcen.plugin.baselines.parts.counts import CountSettings
from recbole_rmcen.plugin.baselines.parts.history_model import CountModel, shares_of_most
from recbole_rmcen.plugin.config.schema import Count
from recbole_rmcen.recommender.scorer import Histories


class ALSSettings(CountSettings):
    embedding_size: Size
    reg_weight: PositiveFloat
    confidence: PositiveFloat
    iterations: Count


class ALS(CountModel):
    settings_class = ALSSettings
    item_factors: Tensor

    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__(config, dataset)
        counts = self.counts(self.everyone, self.settings.to_fit)
        self.popularity = shares_of_most(counts.sum(0))
        self._solver = _solver(self.settings, config["seed"])
        factors = torch.zeros(self.n_items, self.settings.embedding_size, dtype=torch.float32)
        if not getattr(dataset, "is_served", False):  # Else the saved ones follow.
            factors = torch.from_numpy(self._fitted(counts))
        self.register_buffer("item_factors", factors)

    def personal_scores(self, people: Histories) -> np.ndarray:
        confidences = self._confidences(self.counts(people, self.settings.to_score))
        self._solver.item_factors = items = self.item_factors.cpu().numpy()
        with threadpool_limits(1, "blas"):
            users = self._solver.recalculate_user(people.users, confidences)
        return users @ items.T

    def _fitted(self, counts: sp.csr_array) -> np.ndarray:
        from implicit.recommender_base import ModelFitError

        try:
            with threadpool_limits(1, "blas"):
                self._solver.fit(self._confidences(counts), show_progress=False)
        except ModelFitError as error:
            raise UserError("ALS's vectors became NaN. Lower confidence.") from error
        return self._solver.item_factors

    def _confidences(self, counts: sp.csr_array) -> sp.csr_matrix:
        """implicit takes only the older kind of matrix, with indices of 32 bits."""
        values = (1 + self.settings.confidence * counts.data).astype(np.float32)
        places = counts.indices.astype(np.int32), counts.indptr.astype(np.int32)
        return sp.csr_matrix((values, *places), counts.shape)

    def _load_from_state_dict(self, *args: Any) -> None:
        self._solver._YtY = None  # implicit's cache, which is of the vectors before.
        super()._load_from_state_dict(*args)


def _solver(settings: ALSSettings, seed: int) -> Any:
    try:
        from implicit.cpu.als import AlternatingLeastSquares
    except ImportError as error:
        raise UserError(
            "ALS needs the library implicit, which is installed with this package only up to "
            "Python 3.14. `pip install implicit` builds it, given a C++ compiler."
        ) from error
    # implicit has threads of its own, and warns if BLAS has some too.
    with threadpool_limits(1, "blas"):
        return AlternatingLeastSquares(
            settings.embedding_size,
            settings.reg_weight,
            iterations=settings.iterations,
            num_threads=torch.get_num_threads(),
            random_state=seed,
        )

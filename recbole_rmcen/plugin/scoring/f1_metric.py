"""F1 as one of RecBole's metrics, for `run_recbole` in the mode `labeled`."""

from typing import Any

import numpy as np
from recbole.evaluator import register as tables
from recbole.evaluator.base_metric import LossMetric

from recbole_rmcen.core.errors import UserError
from recbole_rmcen.evaluation.metrics import best_f1_threshold, f1


class F1(LossMetric):
    """Validation chooses the threshold, and the model carries it into its checkpoint."""

    model: Any = None
    validating = False

    def calculate_metric(self, dataobject: Any) -> dict[str, float]:
        return self.output_metric("f1", dataobject)

    def metric_info(self, preds: np.ndarray, trues: np.ndarray) -> float:
        if self.validating:
            self.model.f1_threshold = best_f1_threshold(trues, preds)
        if self.model is None or self.model.f1_threshold is None:
            raise UserError("F1 needs a threshold, which RMCEN's trainer chooses on validation.")
        return f1(trues, preds, self.model.f1_threshold)


def register() -> None:
    tables.metrics_dict["f1"] = F1
    tables.metric_information["f1"] = F1.metric_need
    tables.metric_types["f1"] = F1.metric_type

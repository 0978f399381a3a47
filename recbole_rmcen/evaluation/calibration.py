"""What validation teaches about the scale of the scores."""

import numpy as np
from sklearn.linear_model import LogisticRegression

from recbole_rmcen.artifacts import Calibration
from recbole_rmcen.evaluation.metrics import best_f1_threshold


def calibrate(labels: np.ndarray, scores: np.ndarray) -> Calibration:
    """Platt scaling, and the cut with the best F1."""
    scores = scores.astype(np.float64)
    centre, spread = scores.mean(), scores.std() or 1.0
    # The default penalty is negligible on real data, and keeps a perfect separation finite.
    fit = LogisticRegression(tol=1e-8).fit(((scores - centre) / spread)[:, None], labels)
    slope = float(fit.coef_[0, 0] / spread)
    return Calibration(
        slope=slope,
        intercept=float(fit.intercept_[0] - slope * centre),
        f1_threshold=best_f1_threshold(labels, scores),
    )

"""What held-out rows teach about the scale of the scores."""

import numpy as np
from sklearn.linear_model import LogisticRegression

from recbole_rmcen.core.rows import Rows
from recbole_rmcen.evaluation.metrics import best_f1_threshold
from recbole_rmcen.files.run_folder import Calibration


def rows_to_calibrate_on(test: Rows, is_by_time: bool, seed: int) -> Rows:
    """Half of the test rows of each label. Under a split by time, they are the later positives."""
    order = np.random.default_rng(seed).permutation(len(test))
    positives, negatives = (order[test.labels[order] == label] for label in (1, 0))
    if is_by_time:
        positives.sort()
    return test[np.r_[positives[len(positives) // 2 :], negatives[len(negatives) // 2 :]]]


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

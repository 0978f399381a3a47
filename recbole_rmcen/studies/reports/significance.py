"""Paired tests and bootstrap intervals, with users as the unit.

A metric is split into a term for each user: by how much it moves, to first order, if that user
counts once more. For a mean over users that is exact; for pooled AUC it is DeLong's expansion,
summed by user. A resample is then a weighted sum of terms, so no score is ranked again.
"""

import warnings

import numpy as np
import pandas as pd
from scipy.stats import rankdata, ttest_1samp
from statsmodels.stats.multitest import multipletests

from recbole_rmcen.core.rows import Rows
from recbole_rmcen.evaluation.metrics import user_aucs
from recbole_rmcen.files import run_folder

N_RESAMPLES = 2000
LEVEL = 0.05
FEWEST_USERS = 30
"""On fewer, a few users decide, and neither the t-test nor the bootstrap holds its level."""
COLUMNS = [
    *("metric", "model", "baseline", "seeds", "users", "difference", "low", "high"),
    *("p_users", "p_users_holm", "p_seeds", "p_seeds_holm"),
]
_WEIGHTS_AT_ONCE = 1 << 22

Seeds = dict[int, run_folder.RunFolder]


def against_best_baseline(
    runs: dict[str, Seeds], baselines: list[str], metrics: list[str]
) -> pd.DataFrame:
    """For each metric, every model against the baseline that is best in it."""
    terms = {
        model: {seed: _Terms(folder, metrics) for seed, folder in seeds.items()}
        for model, seeds in runs.items()
    }
    tested = np.any([run.tested for seeds in terms.values() for run in seeds.values()], axis=0)
    rows, differences = [], []
    for metric in metrics:
        values = pd.DataFrame(
            {m: {seed: run.values[metric] for seed, run in terms[m].items()} for m in terms},
            dtype=float,
        )
        best = _best(values[baselines])
        for model in [model for model in runs if model != best]:
            gaps = (values[model] - values[best]).dropna()
            if gaps.empty:
                continue
            paired = [terms[model][s].of[metric] - terms[best][s].of[metric] for s in gaps.index]
            differences.append(np.mean(paired, axis=0)[tested])
            n_users = len(differences[-1])
            row = {"metric": metric, "model": model, "baseline": best, "seeds": len(gaps)}
            row |= {"users": n_users, "difference": gaps.mean()}
            if min(terms[model][seed].n_counted[metric] for seed in gaps.index) >= FEWEST_USERS:
                row["p_users"] = _p(gaps.mean() + n_users * differences[-1])
                row["p_seeds"] = _p(gaps.to_numpy())
            rows.append(row)
    table = pd.DataFrame(rows, columns=COLUMNS)
    if rows:
        shifts = _bootstrap(np.stack(differences, axis=1))
        centres = table["difference"].where(table["p_users"].notna())
        table["low"], table["high"] = (centres + shift for shift in shifts)
        for name in ("p_users", "p_seeds"):
            known = table.dropna(subset=name).groupby("metric")[name]
            table[f"{name}_holm"] = known.transform(lambda p: multipletests(p, method="holm")[1])
    return table


def _best(values: pd.DataFrame) -> str:
    """Of the columns. Each seed has its own split, so two compare on the seeds that both have."""
    best, *rivals = sorted(values, key=lambda model: -values[model].count())
    for rival in rivals:
        if (values[rival] - values[best]).mean() > 0:
            best = rival
    return best


class _Terms:
    """A run's test metrics, and each one's term for every user."""

    def __init__(self, folder: run_folder.RunFolder, metrics: list[str]) -> None:
        self.values, self._n_users = folder.result()["test"], len(folder.ids()["users"])
        rows = Rows.from_array(folder.arrays(run_folder.DATA)["test"])
        saved = folder.arrays(run_folder.SCORES)
        scores = saved["test"].astype(np.float64)
        self.tested = np.bincount(rows.users, minlength=self._n_users) > 0
        chosen = scores >= folder.calibration().f1_threshold
        means = {"gauc": user_aucs(rows.labels, scores, rows.users)}
        means |= {name: saved[name] for name in metrics if name in saved}
        self.n_counted = dict.fromkeys(("auc", "f1"), len(np.unique(rows.positives().users)))
        """For each metric, the users that it rests on."""
        self.n_counted |= {name: int(np.sum(~np.isnan(own))) for name, own in means.items()}
        self.of = {
            "auc": self._of_auc(rows, scores),
            "f1": self._of_ratio(rows.users, 2 * chosen * rows.labels, chosen + rows.labels),
        }
        self.of |= {name: self._of_mean(own) for name, own in means.items()}

    def _of_auc(self, rows: Rows, scores: np.ndarray) -> np.ndarray:
        ranks, terms = rankdata(scores), []
        for side in (rows.labels == 1, rows.labels == 0):
            beaten = (ranks[side] - rankdata(scores[side])) / np.count_nonzero(~side)
            terms.append(self._of_ratio(rows.users[side], beaten, np.ones(len(beaten))))
        return terms[0] - terms[1]

    def _of_mean(self, by_user: np.ndarray) -> np.ndarray:
        users = np.flatnonzero(~np.isnan(by_user))
        return self._of_ratio(users, by_user[users], np.ones(len(users)))

    def _of_ratio(self, users: np.ndarray, above: np.ndarray, below: np.ndarray) -> np.ndarray:
        total = max(below.sum(), 1)
        return np.bincount(users, above - above.sum() / total * below, self._n_users) / total


def _p(differences: np.ndarray) -> float:
    """Of the two-sided t-test that their mean is 0."""
    if len(differences) < 2:
        return np.nan
    if not differences.any():
        return 1.0
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # If all are equal.
        return float(ttest_1samp(differences, 0).pvalue)


def _bootstrap(terms: np.ndarray) -> np.ndarray:
    """The ends of the percentile interval for each column of `terms`, less its estimate."""
    generator, n_users = np.random.default_rng(0), len(terms)
    step, chances = _WEIGHTS_AT_ONCE // n_users + 1, np.full(n_users, 1 / n_users)
    resamples = [
        generator.multinomial(n_users, chances, min(step, N_RESAMPLES - start)) @ terms
        for start in range(0, N_RESAMPLES, step)
    ]
    return np.quantile(np.concatenate(resamples), [LEVEL / 2, 1 - LEVEL / 2], axis=0)

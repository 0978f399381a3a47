"""The metrics of a ranking: RecBole's, and how varied its lists are."""

from collections import Counter
from functools import partial
from typing import Any

import numpy as np
from recbole.evaluator import Evaluator
from recbole.evaluator.base_metric import TopkMetric
from recbole.evaluator.collector import DataStruct

from recbole_rmcen.evaluation.ranking import Ranking
from recbole_rmcen.plugin.scoring import lists

Metrics = dict[str, float | None]
ByUser = dict[str, np.ndarray]
"""Each metric for every user, NaN for those with no answer."""

TOP = 20
"""The length of the lists whose coverage and popularity are always reported."""


def variety(ranking: Ranking, popularity: np.ndarray) -> Metrics:
    shown = ranking.items[:, :TOP]
    shown = shown[shown > 0]
    return {
        f"coverage@{TOP}": len(np.unique(shown)) / (len(popularity) - 1),
        f"popularity@{TOP}": float(popularity[shown].mean()),
    }


def accuracy(
    config: Any, ranking: Ranking, topk: list[int], trained_on: np.ndarray, n_items: int
) -> tuple[Metrics, ByUser]:
    """`trained_on` has the item of each training positive."""
    by_user = ByUser()

    def keep_by_user(average: Any, name: str, values: np.ndarray) -> Any:
        for k in topk:
            by_user[f"{name}@{k}"] = of_users = np.full(ranking.answers.n_owners, np.nan)
            of_users[ranking.users] = values[:, k - 1]
        return average(name, values)

    collected = DataStruct()
    lists.collect(ranking, collected, max(topk))
    collected.set("data.num_items", n_items)
    collected.set("data.count_items", Counter(trained_on.tolist()))
    evaluator = Evaluator(config)
    for metric in evaluator.metric_class.values():
        if isinstance(metric, TopkMetric):
            metric.topk_result = partial(keep_by_user, metric.topk_result)
    found = lists.evaluated(evaluator, collected, topk)
    return {name: float(value) for name, value in found.items()}, by_user

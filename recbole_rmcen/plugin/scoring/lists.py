"""Ranking with a RecBole model, for RecBole's metrics. Several processes share the users."""

import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import torch
from recbole.evaluator.collector import DataStruct

from recbole_rmcen.core.ragged import Ragged
from recbole_rmcen.core.top import Scored
from recbole_rmcen.evaluation.ranking import Ranking
from recbole_rmcen.ops import distributed
from recbole_rmcen.plugin.base import retrieves
from recbole_rmcen.plugin.repairs.patching import replaced
from recbole_rmcen.plugin.scoring import histories
from recbole_rmcen.recommender.scorer import Histories

_SCORES_AT_ONCE = 1 << 22
_FEWEST_USERS = 64
"""At once. With fewer, the time would go into reading a large catalogue's vectors."""


class Task(NamedTuple):
    """Each has a list for every user."""

    answers: Ragged
    seen: Ragged
    rivals: Ragged | None = None
    """The only items that the answers compete with, if not all that are unseen."""
    people: Histories | None = None
    """What the model goes by, if not by what it was trained on."""
    scores: np.ndarray | None = None
    """One for each item, which everyone gets in place of the model's."""


def rank(
    model: Any, score_all: Callable[[np.ndarray], torch.Tensor], tasks: Sequence[Task], k: int
) -> tuple[list[Ranking], float]:
    """A ranking for each task, and the seconds of the last alone.

    A model that retrieves is asked for the lists that it serves. Others score each user once,
    unless they take each task's histories.
    """
    rankings, seconds = [Ranking.empty(task.answers, k) for task in tasks], 0.0
    scorer = model.scorer() if retrieves(model) and not any(t.rivals for t in tasks) else None
    step = max(_SCORES_AT_ONCE // model.n_items // _FEWEST_USERS, 1) * _FEWEST_USERS
    step = scorer.people_at_once if scorer else step
    last = rankings[-1].users
    for group in (last, np.setdiff1d(np.concatenate([each.users for each in rankings]), last)):
        ours = group[distributed.share(group)]
        for block in (ours[at : at + step] for at in range(0, len(ours), step)):
            start = time.perf_counter()
            table = None
            for task, ranking in zip(tasks[::-1], rankings[::-1], strict=True):
                rows = np.flatnonzero(np.isin(block, ranking.users))
                if not len(users := block[rows]):
                    continue
                seen = task.seen.rows(users).without(task.answers.rows(users))
                people = task.people.rows(users) if task.people else None
                if task.scores is not None:
                    same = np.tile(task.scores.astype(np.float32), (len(users), 1))
                    scored = _among_rivals(same, task, users, seen)
                elif scorer:
                    scored = scorer.shortlist(people or scorer.data.histories(users), seen, k)
                elif people:
                    scored = _among_rivals(histories.all_scores(model, people), task, users, seen)
                else:
                    table = score_all(block).float().cpu().numpy() if table is None else table
                    scored = _among_rivals(table[rows], task, users, seen)
                ranking.add(users, scored)
                seconds += (time.perf_counter() - start) * (ranking is rankings[-1])
    distributed.merge(*(ranking.items for ranking in rankings))
    return rankings, seconds


def lengths_ranked_together(model: Any, topk: Iterable[int]) -> list[list[int]]:
    """A model that retrieves takes more candidates for a longer list."""
    if not retrieves(model):
        return [list(topk)]
    return [list(own) for _, own in groupby(sorted(topk), model.scorer().n_candidates)]


def evaluated(evaluator: Any, collected: DataStruct, topk: list[int]) -> dict[str, Any]:
    """By RecBole's evaluator, at these lengths alone."""
    with ExitStack() as stack:
        for metric in evaluator.metric_class.values():
            if hasattr(metric, "topk"):
                stack.enter_context(replaced(metric, "topk", topk))
        return evaluator.evaluate(collected)


def by_metric(found: dict[str, Any]) -> dict[str, Any]:
    """With each metric's lengths side by side."""
    names = list(dict.fromkeys(key.partition("@")[0] for key in found))
    return dict(sorted(found.items(), key=lambda pair: names.index(pair[0].partition("@")[0])))


def collect(ranking: Ranking, collected: DataStruct, k: int) -> None:
    """As RecBole's collector would."""
    counted = np.c_[ranking.hits()[:, :k], ranking.answers.sizes[ranking.users]]
    collected.set("rec.topk", torch.from_numpy(counted).int())
    collected.set("rec.items", torch.from_numpy(ranking.items[:, :k]))


def _among_rivals(table: np.ndarray, task: Task, users: np.ndarray, seen: Ragged) -> Scored:
    if task.rivals is None:
        return Scored.of_table(table, seen)
    items = task.rivals.rows(users).union(task.answers.rows(users)).without(seen)
    items = items.where(items.values > 0)
    return Scored(*items, table[items.owners, items.values])

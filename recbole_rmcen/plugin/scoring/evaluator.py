"""A model's metrics on the validation and test rows."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
import torch
from recbole.data.interaction import Interaction

from recbole_rmcen.core.errors import DivergedError, UserError
from recbole_rmcen.core.rows import Rows
from recbole_rmcen.evaluation import metrics
from recbole_rmcen.evaluation.ranking import Ranking
from recbole_rmcen.ops import distributed
from recbole_rmcen.plugin.base import TorchRecommender
from recbole_rmcen.plugin.data.dataset import KnowledgeDataset
from recbole_rmcen.plugin.data.protocol import Splits
from recbole_rmcen.plugin.data.seeding import seeded
from recbole_rmcen.plugin.scoring import histories, list_metrics, lists
from recbole_rmcen.plugin.scoring.list_metrics import TOP, ByUser, Metrics
from recbole_rmcen.plugin.scoring.tasks import Phase, Tasks
from recbole_rmcen.recommender.scorer import Histories

Rankings = dict[int, Ranking]
"""By the length of their lists."""

_PHASES: tuple[Phase, ...] = ("valid", "test")


class ModelEvaluator:
    """It only asks a model in eval mode for scores. Several processes share the users."""

    def __init__(self, model: Any, dataset: KnowledgeDataset, splits: Splits) -> None:
        self.model, self.dataset, self.splits = model, dataset, splits
        self.config = dataset.config
        self.shape = (dataset.user_num, dataset.item_num)
        self.tasks = Tasks(model, dataset, splits)
        self.ranking_seconds = 0.0
        self.ranking_by_user = ByUser()
        """Of the latest ranking."""
        self.latest_valid_scores: np.ndarray | None = None
        self.latest_valid_rankings = Rankings()

    def predict(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        with self._seeded():
            return self._predict(users, items)

    def score_all(self, users: np.ndarray) -> np.ndarray:
        """Users by items."""
        # Ours draw nothing as they score, and seeding takes as long as one user's scores.
        with nullcontext() if isinstance(self.model, TorchRecommender) else self._seeded():
            return self.score_tensor(users).float().cpu().numpy()

    def score_visitors(self, people: Histories) -> np.ndarray:
        """People by items, from a model that takes a history."""
        with self._seeded():
            return histories.all_scores(self.model, people)

    def scores(self, phase: Phase) -> np.ndarray:
        rows = self._rows(phase)
        ours, scores = distributed.share(rows.users), np.zeros(len(rows), dtype=np.float32)
        if len(ours):
            scores[ours] = self.scores_of(rows[ours], phase)
        distributed.merge(scores)
        return scores

    def scores_of(self, rows: Rows, phase: Phase) -> np.ndarray:
        if not (people := self.tasks.people(phase)):
            return self.predict(rows.users, rows.items)
        with self._seeded():
            return _finite(histories.pair_scores(self.model, people, rows.users, rows.items))

    def all_scores(self, valid: np.ndarray | None = None) -> dict[str, np.ndarray]:
        """`valid` has validation's, if they are known."""
        return {
            "valid": self.scores("valid") if valid is None else valid,
            "test": self.scores("test"),
        }

    def all_metrics(
        self,
        scores: Mapping[str, np.ndarray],
        f1_threshold: float,
        valid_rankings: Rankings | None = None,
    ) -> dict[str, Metrics]:
        """Of each phase in `scores`, and with the test, of `new_users` if there are any."""
        phases = [phase for phase in _PHASES if phase in scores]
        ranked = self._ranked(phases, self._lengths(), dict(valid_rankings or {}))
        found: dict[str, Metrics] = {
            phase: self._labelled(phase, scores[phase], f1_threshold) | ranked[phase]
            for phase in phases
        }
        if "test" in phases and (answers := self.dataset.newcomers):
            found["new_users"] = self._of_newcomers(answers)
        return found

    def stopping_metrics(self, name: str) -> dict[str, float]:
        """Validation AUC, and the metric that decides when training stops."""
        labels, scores = self.splits.valid.labels, self.scores("valid")
        self.latest_valid_scores, found = scores, Metrics()
        if "@" in name:
            own = [each for each in self._lengths() if int(name.partition("@")[2]) in each]
            self.latest_valid_rankings = {}
            found = self._ranked(["valid"], own, self.latest_valid_rankings)["valid"]
        elif name != "auc":
            found = self._labelled("valid", scores, metrics.best_f1_threshold(labels, scores))
        auc = metrics.auc(labels, scores)
        if (value := found.get(name, auc)) is None:
            raise UserError("valid_metric=GAUC needs a user with validation rows of both labels.")
        return {"auc": auc, name: value}

    def _labelled(self, phase: Phase, scores: np.ndarray, f1_threshold: float) -> Metrics:
        rows = self._rows(phase)
        return {
            "auc": metrics.auc(rows.labels, scores),
            "gauc": metrics.gauc(rows.labels, scores, rows.users),
            "f1": metrics.f1(rows.labels, scores, f1_threshold),
            # Published F1s cut the sigmoid of the score at 0.5.
            "f1_at_half": metrics.f1(rows.labels, scores, 0.0),
        }

    def _lengths(self) -> list[list[int]]:
        return lists.lengths_ranked_together(self.model, dict.fromkeys([*self.config["topk"], TOP]))

    def _ranked(
        self, phases: Sequence[Phase], groups: list[list[int]], of_valid: Rankings
    ) -> dict[Phase, Metrics]:
        """Validation's rankings are taken from `of_valid`, or else added to it."""
        found, of_top = ({phase: Metrics() for phase in phases} for _ in range(2))
        self.ranking_seconds = 0.0
        for lengths in groups:
            k = max(lengths)
            due = [phase for phase in phases if phase == "test" or k not in of_valid]
            rankings = dict[Phase, Ranking]()
            if due:
                ranked, seconds = self._rank(list(map(self.tasks.of, due)), k)
                rankings |= zip(due, ranked, strict=True)
                self.ranking_seconds += seconds
            for phase in phases:
                ranking = rankings[phase] if phase in due else of_valid[k]
                of_valid |= {k: ranking} if phase == "valid" else {}
                accuracy, by_user = self._accuracy(ranking, lengths)
                found[phase] |= accuracy
                self.ranking_by_user |= by_user
                if TOP in lengths:
                    of_top[phase] = list_metrics.variety(ranking, self.tasks.popularity)
        return {phase: lists.by_metric(found[phase]) | of_top[phase] for phase in phases}

    def _of_newcomers(self, answers: Rows) -> Metrics:
        with self._seeded():
            found, tasks = Metrics(), self.tasks.of_newcomers(answers)
        for lengths in self._lengths():
            rankings, _ = self._rank(tasks, max(lengths))
            found |= self._accuracy(Ranking.joined(*rankings), lengths)[0]
        return lists.by_metric(found)

    def _rank(self, tasks: Sequence[lists.Task], k: int) -> tuple[list[Ranking], float]:
        with self._seeded():
            return lists.rank(self.model, self.score_tensor, tasks, k)

    def _accuracy(self, ranking: Ranking, lengths: list[int]) -> tuple[Metrics, ByUser]:
        if not (topk := [k for k in lengths if k in self.config["topk"]]):
            return {}, {}
        trained_on = self.splits.train.items
        return list_metrics.accuracy(self.config, ranking, topk, trained_on, self.shape[1])

    @torch.no_grad()
    def _predict(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        scores, step = np.empty(len(users), dtype=np.float32), self.config["eval_batch_size"]
        if getattr(self.model, "predicts_by_user", False):
            step = max(step, len(users))
        for start in range(0, len(users), step):
            part = slice(start, start + step)
            scores[part] = self.model.predict(self._batch(users[part], items[part])).ravel().cpu()
        return _finite(scores)

    @torch.no_grad()
    def score_tensor(self, users: np.ndarray) -> torch.Tensor:
        if isinstance(self.model, TorchRecommender):  # Ours bound their own memory.
            return self.model.full_sort_predict(self._batch(users)).view(len(users), -1)
        n_items = self.shape[1]
        scores = torch.empty(len(users), n_items, device=self.config["device"])
        step = max(self.config["eval_batch_size"] // n_items, 1)
        for start in range(0, len(users), step):
            some = users[start : start + step]
            try:
                found = self.model.full_sort_predict(self._batch(some))
            except NotImplementedError:
                pairs = some.repeat(n_items), np.tile(np.arange(n_items), len(some))
                found = torch.from_numpy(self._predict(*pairs))
            scores[start : start + step] = found.reshape(-1, n_items)
        if scores[:, 1:].isnan().any():
            raise DivergedError("The model's scores are NaN")
        return scores

    def _seeded(self) -> AbstractContextManager[None]:
        """Some models draw as they score. That must repeat, and leave training's draws alone."""
        return seeded(self.config["seed"], self.config["device"])

    def _batch(self, *ids: np.ndarray) -> Interaction:
        fields = (self.dataset.uid_field, self.dataset.iid_field)
        batch = Interaction(dict(zip(fields, map(torch.tensor, ids), strict=False)))
        return batch.to(self.config["device"])

    def _rows(self, phase: Phase) -> Rows:
        return self.splits.valid if phase == "valid" else self.splits.test


def _finite(scores: np.ndarray) -> np.ndarray:
    if not np.isfinite(scores).all():
        raise DivergedError("The model's scores are NaN or infinite")
    return scores

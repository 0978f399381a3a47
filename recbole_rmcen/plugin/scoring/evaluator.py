"""A model's metrics on the validation and test rows."""

from collections import Counter
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any, Literal

import numpy as np
import torch
from recbole.data.interaction import Interaction
from recbole.evaluator import Evaluator
from recbole.evaluator.base_metric import TopkMetric
from recbole.evaluator.collector import DataStruct

from recbole_rmcen.core.errors import DivergedError, UserError
from recbole_rmcen.core.ragged import Ragged
from recbole_rmcen.core.rows import Rows
from recbole_rmcen.evaluation import metrics
from recbole_rmcen.evaluation.ranking import Ranking
from recbole_rmcen.ops import distributed
from recbole_rmcen.plugin.base import TorchRecommender
from recbole_rmcen.plugin.data.dataset import KnowledgeDataset
from recbole_rmcen.plugin.data.protocol import Splits
from recbole_rmcen.plugin.data.sampling import make_sampler
from recbole_rmcen.plugin.data.seeding import seeded
from recbole_rmcen.plugin.scoring import lists

Phase = Literal["valid", "test"]
Metrics = dict[str, float | None]

_PHASES: tuple[Phase, ...] = ("valid", "test")
_TOP = 20
"""The length of the lists whose coverage and popularity are always reported."""


class ModelEvaluator:
    """It only asks a model in eval mode for scores. Several processes share the users."""

    def __init__(self, model: Any, dataset: KnowledgeDataset, splits: Splits) -> None:
        self.model, self.dataset, self.splits = model, dataset, splits
        self.config = dataset.config
        self.shape = (dataset.user_num, dataset.item_num)
        self.ranking_seconds = 0.0
        self.ranking_by_user: dict[str, np.ndarray] = {}
        """Of the latest ranking: each metric for every user, NaN for those with no positive."""
        self.latest_valid_scores: np.ndarray | None = None
        self._candidates: dict[Phase, Ragged] = {}

    def predict(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        with self._seeded():
            return self._predict(users, items)

    def score_all(self, users: np.ndarray) -> np.ndarray:
        """Users by items."""
        # Ours draw nothing as they score, and seeding takes as long as one user's scores.
        with nullcontext() if isinstance(self.model, TorchRecommender) else self._seeded():
            return self.score_tensor(users).float().cpu().numpy()

    def scores(self, phase: Phase) -> np.ndarray:
        rows = self._rows(phase)
        ours, scores = distributed.share(rows.users), np.zeros(len(rows), dtype=np.float32)
        if len(ours):
            scores[ours] = self.predict(rows.users[ours], rows.items[ours])
        distributed.merge(scores)
        return scores

    def all_scores(self, valid: np.ndarray | None = None) -> dict[str, np.ndarray]:
        """`valid` has validation's, if they are known."""
        return {
            "valid": self.scores("valid") if valid is None else valid,
            "test": self.scores("test"),
        }

    def all_metrics(self, scores: dict[str, np.ndarray], f1_threshold: float) -> dict[str, Metrics]:
        ranked = self._ranked(_PHASES)
        return {
            phase: self._labelled(phase, scores[phase], f1_threshold) | ranked[phase]
            for phase in _PHASES
        }

    def stopping_metrics(self, name: str) -> dict[str, float]:
        """Validation AUC, and the metric that decides when training stops."""
        labels, scores = self.splits.valid.labels, self.scores("valid")
        self.latest_valid_scores, found = scores, Metrics()
        if "@" in name:
            found = self._ranked(["valid"])["valid"]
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

    def _ranked(self, phases: Sequence[Phase]) -> dict[Phase, Metrics]:
        tasks, topk, self.ranking_seconds = list(map(self._task, phases)), self.config["topk"], 0.0
        found, of_top = ({phase: Metrics() for phase in phases} for _ in range(2))
        for lengths in lists.lengths_ranked_together(self.model, dict.fromkeys([*topk, _TOP])):
            with self._seeded():
                rankings, seconds = lists.rank(self.model, self.score_tensor, tasks, max(lengths))
            self.ranking_seconds += seconds
            for phase, ranking in zip(phases, rankings, strict=True):
                if own := [k for k in lengths if k in topk]:
                    found[phase] |= self._recbole_metrics(ranking, own)
                if _TOP in lengths:
                    of_top[phase] = self._variety(ranking)
        return {phase: lists.by_metric(found[phase]) | of_top[phase] for phase in phases}

    def _task(self, phase: Phase) -> lists.Task:
        train, valid, _ = self.splits
        seen = train if phase == "valid" else train + valid.positives()
        answers = self._rows(phase).positives()
        right, had = (Ragged.of_pairs(e.users, e.items, self.shape[0]) for e in (answers, seen))
        return lists.Task(right, had, self._sampled_candidates(phase, seen, answers))

    def _variety(self, ranking: Ranking) -> Metrics:
        popularity = np.bincount(self.splits.train.items, minlength=self.shape[1])
        shown = ranking.items[:, :_TOP]
        shown = shown[shown > 0]
        return {
            f"coverage@{_TOP}": len(np.unique(shown)) / (self.shape[1] - 1),
            f"popularity@{_TOP}": float(popularity[shown].mean()),
        }

    def _recbole_metrics(self, ranking: Ranking, topk: list[int]) -> Metrics:
        collected = DataStruct()
        lists.collect(ranking, collected, max(topk))
        collected.set("data.num_items", self.shape[1])
        collected.set("data.count_items", Counter(self.splits.train.items.tolist()))
        evaluator = Evaluator(self.config)
        for metric in evaluator.metric_class.values():
            if isinstance(metric, TopkMetric):
                metric.topk_result = partial(
                    self._keep_by_user, ranking.users, topk, metric.topk_result
                )
        found = lists.evaluated(evaluator, collected, topk)
        return {name: float(value) for name, value in found.items()}

    def _keep_by_user(
        self, users: np.ndarray, topk: list[int], average: Any, name: str, values: np.ndarray
    ) -> Any:
        for k in topk:
            self.ranking_by_user[f"{name}@{k}"] = of_users = np.full(self.shape[0], np.nan)
            of_users[users] = values[:, k - 1]
        return average(name, values)

    def _sampled_candidates(self, phase: Phase, seen: Rows, answers: Rows) -> Ragged | None:
        """The rivals under RecBole's modes uniN and popN, drawn once for the run's seed."""
        how = self.config[f"{phase}_neg_sample_args"]
        if how["sample_num"] == "none":
            return None
        if phase not in self._candidates:
            sampler = make_sampler(self.dataset, seen + answers, how["distribution"])
            users = np.tile(answers.users, how["sample_num"])
            with self._seeded():
                items = sampler.sample_by_user_ids(users, None, 1).numpy()
            self._candidates[phase] = Ragged.of_pairs(users, items, self.shape[0])
        return self._candidates[phase]

    @torch.no_grad()
    def _predict(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        scores, step = np.empty(len(users), dtype=np.float32), self.config["eval_batch_size"]
        if getattr(self.model, "predicts_by_user", False):
            step = max(step, len(users))
        for start in range(0, len(users), step):
            part = slice(start, start + step)
            scores[part] = self.model.predict(self._batch(users[part], items[part])).ravel().cpu()
        if not np.isfinite(scores).all():
            raise DivergedError("The model's scores are NaN or infinite")
        return scores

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

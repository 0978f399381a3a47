"""Scores by row number: from a run's vectors where it has them, else from its rebuilt model."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from recbole_rmcen.core.errors import UserError
from recbole_rmcen.files import run_folder

if TYPE_CHECKING:
    from recbole_rmcen.plugin.scoring.evaluator import ModelEvaluator

_PAIRS_AT_ONCE = 4096
_SIDES = ("users", "items")


class _Vectors:
    def __init__(self, folder: run_folder.RunFolder, ids: dict[str, list[str]]) -> None:
        name = folder.stage + run_folder.VECTORS
        vectors = folder.arrays(name)
        if any(len(ids.get(side, ())) != len(vectors.get(side, [None])) for side in _SIDES):
            raise UserError(
                f"In {folder.path}, {run_folder.IDS} and {name} do not belong together."
            )
        self.users, self.items = (vectors[side] for side in _SIDES)

    def predict(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        scores = np.empty(len(users))
        for start in range(0, len(users), _PAIRS_AT_ONCE):
            part = slice(start, start + _PAIRS_AT_ONCE)
            vectors = self.users[users[part]], self.items[items[part]]
            scores[part] = np.einsum("ij,ij->i", *vectors, dtype=np.float64)
        return scores

    def score_all(self, users: np.ndarray) -> np.ndarray:
        return self.users[users] @ self.items.T


class Scores:
    """Added items go through a second model, so that they change no score of the others."""

    def __init__(self, folder: run_folder.RunFolder, ids: dict[str, list[str]], model: Any) -> None:
        self._folder, self._own_class, self._n_known = folder, model, len(ids["items"])
        self._grown: ModelEvaluator | None = None
        has_vectors = folder.has(folder.stage + run_folder.VECTORS)
        self._vectors = _Vectors(folder, ids) if has_vectors else None
        self._top = folder.arrays(run_folder.TOP) if folder.has(run_folder.TOP) else None
        if not self._vectors and not self._top:
            _ = self._rebuilt  # Every request will need it, so a fault should show now.

    @property
    def _known(self) -> "_Vectors | ModelEvaluator":
        return self._vectors or self._rebuilt

    @cached_property
    def _rebuilt(self) -> "ModelEvaluator":
        from recbole_rmcen.pipeline.rebuilding import rebuild

        return rebuild(self._folder, self._own_class, self._folder.stage)

    def of_pairs(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        scores, is_new = np.empty(len(users)), items >= self._n_known
        for source, own in ((self._known, ~is_new), (self._grown, is_new)):
            if source and own.any():
                scores[own] = source.predict(users[own], items[own])
        return scores

    def of_users(self, users: np.ndarray) -> np.ndarray:
        """Users by items."""
        scores = self._known.score_all(users)
        if self._grown:
            return np.c_[scores, self._grown.score_all(users)[:, self._n_known :]]
        return scores

    def of_best_unseen(
        self, users: np.ndarray, k: int, hide: Callable[[np.ndarray, np.ndarray], None]
    ) -> np.ndarray:
        """As `of_users`, but it may have -inf past a user's best k unseen items that `hide` leaves.

        `hide` takes scores and their users.
        """
        if not self._top or self._grown:
            return self.of_users(users)
        items, listed = self._top["items"][users], self._top["scores"][users]
        scores = np.full((len(users), self._n_known), -np.inf, dtype=listed.dtype)
        np.put_along_axis(scores, items, listed, axis=1)
        hide(scores, users)
        # Items that tie with the last may have been cut off, so the last does not count.
        is_short = np.sum(np.take_along_axis(scores, items, axis=1) > listed[:, -1:], axis=1) < k
        if is_short.any():
            scores[is_short] = self.of_users(users[is_short])
        return scores

    def of_history(self, history: np.ndarray) -> np.ndarray:
        task = "Serving someone new"
        scores = self._ours(task, history).model.history_scores(history).cpu().numpy()
        if self._grown and len(scores) == self._n_known:
            of_all = self._grown.model.history_scores(history).cpu().numpy()
            return np.r_[scores, of_all[self._n_known :]]
        return scores

    def parts(
        self, user: int, history: np.ndarray, item: int
    ) -> tuple[pd.DataFrame, "ModelEvaluator"]:
        """The second result is the model whose row numbers the parts have."""
        scorer = self._ours("An explanation", np.append(history, item))
        return scorer.model.parts(user, history, item), scorer

    def n_blank(self, users: np.ndarray) -> int:
        """How many of these users have a vector of zeros."""
        if not self._vectors:
            return 0
        return int(np.count_nonzero(~self._vectors.users[np.unique(users)].any(axis=1)))

    def vectors(self) -> tuple[np.ndarray, np.ndarray]:
        if self._vectors:
            users, items = self._vectors.users, self._vectors.items
        else:
            model = self._ours("Of the models whose score is no product of vectors, export").model
            if not model.learns_by_epochs:
                raise UserError("With latent_weight=0, the model has no vectors to export.")
            users, items = (table.cpu().numpy() for table in model.tables())
        if self._grown:
            items = np.r_[items, self._grown.model.tables()[1][self._n_known :].cpu().numpy()]
        return users, items

    def set_new_items(self, items: list[str], triples: np.ndarray) -> None:
        from recbole_rmcen.pipeline.rebuilding import with_new_items

        self._grown = with_new_items(self._ours("Adding items"), items, triples)

    def _ours(self, task: str, items: np.ndarray | None = None) -> "ModelEvaluator":
        """The RMCEN or RMCENPlus that knows `items`."""
        if self._grown and items is not None and (items >= self._n_known).any():
            return self._grown
        if not hasattr(self._rebuilt.model, "history_scores"):
            name = self._rebuilt.config["model"]
            raise UserError(f"{task} needs RMCEN or RMCENPlus, and this run is of {name}.")
        return self._rebuilt

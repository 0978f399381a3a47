"""A run folder, opened for use. It takes and gives the user's own ids."""

import logging
from collections.abc import Iterator
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from recbole_rmcen.core.errors import UserError, counted
from recbole_rmcen.files import run_folder
from recbole_rmcen.files.datasets.atomic import PAIRS
from recbole_rmcen.files.tables.pairs import read_pairs
from recbole_rmcen.files.tables.reading import Source
from recbole_rmcen.recommender.explanation import Explainer
from recbole_rmcen.recommender.export import write_vectors
from recbole_rmcen.recommender.histories import Histories
from recbole_rmcen.recommender.ids import GivenIds, Ids
from recbole_rmcen.recommender.item_lists import NO_ITEMS, ItemLists, ListReader
from recbole_rmcen.recommender.new_items import read_new_items
from recbole_rmcen.recommender.older_runs import refit_calibration
from recbole_rmcen.recommender.ranking import Ranker
from recbole_rmcen.recommender.scores import Scores

log = logging.getLogger(__name__)

_SCORES_AT_ONCE, _ROWS_AT_ONCE = 1 << 22, 1 << 16


class SavedRun:
    def __init__(self, path: str | Path, model: Any = None) -> None:
        # Some files are read later, when the working folder may be another.
        self._folder = folder = run_folder.RunFolder(Path(path).absolute())
        folder.check_sizes()
        self.result = folder.result()
        self._settings, self._ids, self._names = folder.settings(), folder.ids(), folder.names()
        if folder.has(folder.stage + run_folder.CALIBRATION) or not folder.stage:
            self._calibration = folder.calibration(folder.stage)
        else:
            self._calibration = refit_calibration(folder)
        self._scores = Scores(folder, self._ids, model)
        self._users = Ids("user_id", self._ids["users"], {})
        self._items = Ids("item_id", self._ids["items"], self._names.get("items", {}))
        self._new_triples = np.zeros((0, 3), dtype=np.int64)

    @property
    def _reader(self) -> ListReader:
        return ListReader(self._users, self._items)

    @cached_property
    def _histories(self) -> Histories:
        data = self._folder.arrays(run_folder.DATA)
        try:
            return Histories(data, self._settings, len(self._users), len(self._ids["items"]))
        except (KeyError, ValueError) as error:
            raise UserError(
                f"In {self._folder.path}, {run_folder.IDS} and {run_folder.DATA} do not belong "
                "together."
            ) from error

    def predict(self, pairs: Source, encoding: str = "utf-8") -> pd.DataFrame:
        """`user_id`, `item_id`, `score` and `probability` for each row of `pairs`, in its order."""
        if not isinstance(pairs, pd.DataFrame):
            read = read_pairs(Path(pairs), encoding, self._users, self._items)
            return self.predict(read).reset_index(drop=True)
        users, items = self._users.rows(pairs), self._items.rows(pairs)
        scores = self._scores.of_pairs(users, items)
        if blank := self._scores.n_blank(users):
            log.warning("Users with no training positive score 0 for every item: %d here.", blank)
        probabilities = expit(self._calibration.slope * scores + self._calibration.intercept)
        return pairs[PAIRS].assign(score=scores, probability=probabilities)

    def recommend(
        self,
        users: GivenIds | None = None,
        k: int = 20,
        *,
        items: GivenIds | None = None,
        allow: GivenIds | None = None,
        ban: GivenIds | None = None,
        include_seen: bool = False,
    ) -> pd.DataFrame:
        """`user_id`, `item_id`, `rank`, `score` and, where there are names, `name`.

        They are the top `k` for `users`; for someone new who has `items`; or else for everyone.
        `items`, `allow` and `ban` may be given for each user, as a mapping or a data frame.
        """
        if items is None:
            blocks = self.stream(users, k, allow=allow, ban=ban, include_seen=include_seen)
        elif users is None:
            blocks = self._for_visitors(items, k, allow, ban, include_seen)
        else:
            raise UserError("Give either users or the items of someone new, not both.")
        first, *more = blocks
        return pd.concat([first, *more], ignore_index=True) if more else first

    def stream(
        self,
        users: GivenIds | None = None,
        k: int = 20,
        *,
        allow: GivenIds | None = None,
        ban: GivenIds | None = None,
        include_seen: bool = False,
    ) -> Iterator[pd.DataFrame]:
        """As `recommend`, a few users at a time, so that memory does not grow with their number."""
        histories, ids = self._histories, self._users.texts
        rows = np.arange(1, len(ids)) if users is None else self._reader.user_rows(users)
        ranker = self._ranker(k, allow, ban, ids[rows])
        if len(cold := rows[histories.is_cold[rows]]):
            log.warning(
                f"The most popular items go to {counted(len(cold), 'user')} with no history in "
                f"training, such as {ids[cold[0]]!r}."
            )

        def hide(scores: np.ndarray, users: np.ndarray) -> None:
            seen = [NO_ITEMS if include_seen else histories.seen(user) for user in users]
            ranker.hide(scores, ids[users], seen)

        for some in self._blocks(rows, k):
            is_cold = histories.is_cold[some]
            scores = np.empty((len(some), len(self._items)), dtype=np.float32)
            if is_cold.any():
                scores[is_cold] = self._popularity()
            if len(warm := some[~is_cold]):
                scores[~is_cold] = (
                    self._scores.of_users(warm)
                    if include_seen
                    else self._scores.of_best_unseen(warm, k, hide)
                )
            hide(scores, some)
            yield ranker.table(scores, ids[some])

    def explain(
        self,
        user: str | int | None = None,
        item: str | int | None = None,
        *,
        items: GivenIds | None = None,
        plot: str | Path | None = None,
        top: int = 10,
    ) -> pd.DataFrame:
        """The parts of the score of `item`, for `user` or for someone new who has `items`.

        The largest come first. `attrs["score"]` is the score, to which `contribution` sums. The
        `top` largest are drawn in the file `plot`.
        """
        if item is None or (user is None) == (items is None):
            raise UserError("An explanation needs an item, and a user or someone's items.")
        (target,) = self._items.rows([item])
        if items is None:
            (row,) = self._users.rows([user])
            history = self._histories.of(row)
            score = self._scores.of_pairs(np.array([row]), np.array([target]))[0]
        else:
            histories = self._reader.histories(items, self._settings)
            if len(histories) != 1:
                raise UserError(f"An explanation is for one history, not {len(histories)}.")
            row, (history,) = 0, histories.values()
            score = self._scores.of_history(history.positives)[target]
        if self._histories.is_cold[row] and not len(history.positives):
            log.warning("There is no history, so `recommend` gives popular items, not this score.")
        parts, scorer = self._scores.parts(row, history.positives, target)
        ids = scorer.dataset.ids()
        table = Explainer(
            self._users,
            Ids("item_id", ids["items"], self._items.names),
            Ids("entity_id", ids["entities"], self._names.get("entities", {})),
            ids["relations"],
            scorer.config["kg_reverse_r"],
            history.ratings,
        ).table(parts, target, scorer.model.triples)
        table.attrs = {
            "score": float(score),
            "user_id": self._users.texts[row] if row else None,
            "item_id": self._items.texts[target],
            "item": self._items.label(target),
            "rating": history.ratings.get(target),
        }
        if plot is not None:
            from recbole_rmcen.recommender.plot import save_plot

            save_plot(table, top, Path(plot))
        return table

    def add_items(self, triples: Source, encoding: str = "utf-8") -> list[str]:
        """Add items to this object, not to the folder, and return their ids.

        `triples` is a data frame or a file: each head is a new item, each tail a known entity.
        """
        known = self._folder.arrays(run_folder.DATA)["triples"]
        new, rows = read_new_items(triples, encoding, self._items, self._ids, known)
        added = self._items.texts[len(self._ids["items"]) :].tolist()
        rows[:, 0] += len(added)
        rows = np.r_[self._new_triples, rows]
        self._scores.set_new_items(added + new, rows)
        self._new_triples = rows
        self._items = Ids("item_id", [*self._items.texts, *new], self._items.names)
        return new

    def export(self, out: str | Path) -> None:
        """Write `users.npy`, `items.npy` and `ids.json`, which has the id of each of their rows."""
        users, items = self._scores.vectors()
        ids = {"users": self._users.texts[1:].tolist(), "items": self._items.texts[1:].tolist()}
        write_vectors(Path(out), {"users": users[1:], "items": items[1:]}, ids)
        log.info(
            f"Wrote {len(users) - 1:,} user and {len(items) - 1:,} item vectors of size "
            f"{items.shape[1]} to {out}."
        )

    def _for_visitors(
        self, items: GivenIds, k: int, allow: Any, ban: Any, include_seen: bool
    ) -> Iterator[pd.DataFrame]:
        histories = self._reader.histories(items, self._settings)
        ids = np.array(list(histories), dtype=object)
        ranker = self._ranker(k, allow, ban, ids, are_visitors=True)
        if not all(len(history.positives) for history in histories.values()):
            log.warning("A history with no positive gets the most popular items.")
        for some in self._blocks(ids, k):
            scores = np.empty((len(some), len(self._items)), dtype=np.float32)
            for own, visitor in zip(scores, some, strict=True):
                positives = histories[visitor].positives
                own[:] = (
                    self._scores.of_history(positives) if len(positives) else self._popularity()
                )
            ranker.hide(
                scores, some, [NO_ITEMS if include_seen else histories[v].seen for v in some]
            )
            yield ranker.table(scores, some)

    def _blocks(self, users: np.ndarray, k: int) -> list[np.ndarray]:
        n_items = len(self._items)
        step = min(_SCORES_AT_ONCE // n_items, _ROWS_AT_ONCE // min(k, n_items)) + 1
        return [users[start : start + step] for start in range(0, max(len(users), 1), step)]

    def _ranker(
        self, k: int, allow: Any, ban: Any, user_ids: np.ndarray, are_visitors: bool = False
    ) -> Ranker:
        if not isinstance(k, Integral) or k < 1:
            raise UserError(f"k is {k!r}; it should be a whole number of 1 or more.")
        visitors = user_ids.tolist() if are_visitors else []
        allowed = None if allow is None else self._reader.lists(allow, "allowed items", visitors)
        banned = ItemLists() if ban is None else self._reader.lists(ban, "banned items", visitors)
        ranker = Ranker(self._items, k, allowed, banned)
        ranker.warn_of_empty_lists(user_ids)
        return ranker

    def _popularity(self) -> np.ndarray:
        counts = self._histories.popularity
        return np.pad(counts, (0, len(self._items) - len(counts)))

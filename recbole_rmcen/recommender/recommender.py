"""The fitted model. It takes and gives the user's own ids."""

import logging
from collections.abc import Iterator
from numbers import Integral
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from recbole_rmcen.core.errors import UserError, counted
from recbole_rmcen.core.frames import frame
from recbole_rmcen.core.ids import GivenIds
from recbole_rmcen.core.ragged import Ragged
from recbole_rmcen.recommender import saving
from recbole_rmcen.recommender.export import write_vectors
from recbole_rmcen.recommender.fitted import Fitted
from recbole_rmcen.recommender.item_lists import NO_ITEMS, ListReader, visitor_ids
from recbole_rmcen.recommender.known_users import visitors
from recbole_rmcen.recommender.lists import Request

if TYPE_CHECKING:
    from recbole_rmcen.files.tables.reading import Source

log = logging.getLogger(__name__)

_ADDING = Lock()


class Recommender:
    """What `fit` and `load` return. Threads may share it: a call sees one state of the model,
    and only `add_items` replaces that.

    What reads files, explains or plots is imported when it is needed, to keep a start quick.
    """

    def __init__(self, model: Fitted) -> None:
        self._model = model

    def __repr__(self) -> str:
        model = self._model
        sizes = counted(len(model.users) - 1, "user"), counted(len(model.items) - 1, "item")
        return f"<Recommender: {model.settings['model']}, {', '.join(sizes)}>"

    @property
    def result(self) -> dict[str, Any]:
        """The record of its training, as in result.json."""
        return self._model.result

    @property
    def events(self) -> pd.DataFrame:
        """Every row that it was given, repeats included, by user."""
        model, events = self._model, self._model.known.events
        ids = model.users.values.take(events.users), model.items.values.take(events.items)
        rest = events.times, events.weights, events.ratings, events.is_positive
        headings = pd.Index(["user_id", "item_id", "time", "weight", "rating", "is_positive"])
        table = frame(headings, [*ids, *(column.copy() for column in rest)])
        if len(events.kind_names) > 1:
            table["kind"] = pd.Categorical.from_codes(events.kinds - 1, events.kind_names[1:])
        return table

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
        """The top items for some users, for a visitor, or else for everyone.

        Args:
            users: One id or several.
            k: The length of a list. It is shorter only if too few items are eligible.
            items: A visitor's history, oldest first, or a data frame of their events.
            allow: Only these items are scored.
            ban: These items are never given.
            include_seen: Whether a list may have items that its user has a row for.

        `items`, `allow` and `ban` may be given for each user, as a mapping or a data frame.

        Returns:
            `user_id`, `item_id`, `rank`, `score` and, where there are names, `name`.

        Example:
            model.recommend(items=["alien", "dune"], k=5, ban=["heat"])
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
        model = self._with_users()
        known, ids = model.known, model.users.texts
        rows = np.arange(1, len(ids)) if users is None else _reader(model).user_rows(users)
        request = _request(model, k, allow, ban, ids[rows])
        if len(cold := rows[known.is_cold[rows]]) and not model.scorer.reads_events:
            log.warning(
                f"The most popular items go to {counted(len(cold), 'user')} with no history in "
                f"training, such as {ids[cold[0]]!r}."
            )
        for block in request.blocks(len(rows)):
            some = rows[block]
            seen = Ragged.of([NO_ITEMS] * len(some)) if include_seen else known.seen.rows(some)
            people = model.scorer.data.histories(some)
            best = request.best(people, known.is_cold[some].tolist(), ids[some], seen)
            yield request.table(best, model.users.values.take(some))

    def predict(self, pairs: "Source", encoding: str = "utf-8") -> pd.DataFrame:
        """Score pairs of a user and an item.

        Args:
            pairs: A data frame or a file, with the columns `user_id` and `item_id`.
            encoding: Of a file that is not UTF-8.

        Returns:
            `user_id`, `item_id`, `score` and `probability` for each row, in its order.

        Example:
            model.predict(pd.DataFrame({"user_id": ["ann"], "item_id": ["dune"]}))
        """
        model = self._with_users()
        if not isinstance(pairs, pd.DataFrame):
            from recbole_rmcen.files.tables.pairs import read_pairs

            read = read_pairs(Path(pairs), encoding, model.users, model.items)
            return self.predict(read).reset_index(drop=True)
        users, items = model.users.rows(pairs), model.items.rows(pairs)
        scores = model.scorer.of_pairs(users, items)
        if blank := model.scorer.n_blank(users):
            log.warning("Users with no training positive score 0 for every item: %d here.", blank)
        probabilities = model.calibration.probabilities(scores)
        return pairs[["user_id", "item_id"]].assign(score=scores, probability=probabilities)

    def explain(
        self,
        user: str | int | None = None,
        item: str | int | None = None,
        *,
        items: GivenIds | None = None,
        plot: str | Path | None = None,
        top: int = 10,
    ) -> pd.DataFrame:
        """Split a score into parts that sum to it.

        Args:
            user: A known user.
            item: The item whose score it is.
            items: In place of `user`, a visitor's history.
            plot: A file to draw the largest parts in.
            top: How many are drawn.

        Returns:
            The parts, the largest first. `attrs["score"]` is the sum of `contribution`.

        Example:
            model.explain("ann", "dune")[["contribution", "path"]].head()
        """
        from recbole_rmcen.recommender.explanation import explain

        if item is None or (user is None) == (items is None):
            raise UserError("An explanation needs an item, and a user or someone's items.")
        model = self._with_users() if items is None else self._model
        (target,) = model.items.rows([item])
        if items is None:
            (row,) = model.users.rows([user])
            history = model.known.history(row)
        else:
            model.scorer.check_serves_visitors()
            histories = _reader(model).histories(items, model.settings)
            if len(histories) != 1:
                raise UserError(f"An explanation is for one history, not {len(histories)}.")
            row, (history,) = 0, histories.values()
        if model.known.is_cold[row] and not (len(history.positives) or model.scorer.reads_events):
            log.warning("There is no history, so `recommend` gives popular items, not this score.")
        table = explain(model, row, history, target)
        if plot is not None:
            from recbole_rmcen.recommender.plot import save_plot

            save_plot(table, top, Path(plot))
        return table

    def add_items(self, triples: "Source", encoding: str = "utf-8") -> list[Any]:
        """Add items to this object, not to its folder. No other item's score changes.

        Args:
            triples: A data frame or a file. Each head is a new item, and each tail a known entity.
            encoding: Of a file that is not UTF-8.

        Returns:
            The new items' ids.

        Example:
            model.add_items(pd.DataFrame([("dune", "genre", "Sci-Fi")], columns=["h", "r", "t"]))
        """
        from recbole_rmcen.recommender.new_items import read_new_items

        with _ADDING:
            before, known = self._model, self._model.catalogue
            new, rows = read_new_items(triples, encoding, before.items, known.ids, known.triples)
            self._model = after = before.with_items(new, rows)
        return [after.items.value(row) for row in range(len(before.items), len(after.items))]

    def save(self, folder: str | Path, histories: bool = True) -> None:
        """Write the model to a folder, whole or not at all. Nothing is overwritten.

        Args:
            folder: It is made if need be.
            histories: If false, the folder has no user's id, rows or friends. The model then serves
                the histories that it is given.

        Example:
            model.save("model", histories=False)
        """
        saving.save(self._model, Path(folder).expanduser(), histories)
        log.info("Wrote %s.", folder)

    def export(self, out: str | Path) -> None:
        """Write `users.npy`, `items.npy` and `ids.json`, which has the id of each of their rows."""
        model = self._model
        users, items = model.scorer.vectors()
        ids = {"users": model.users.texts[1:].tolist(), "items": model.items.texts[1:].tolist()}
        write_vectors(Path(out), {"users": users[1:], "items": items[1:]}, ids)
        log.info(
            f"Wrote {len(users) - 1:,} user and {len(items) - 1:,} item vectors of size "
            f"{items.shape[1]} to {out}."
        )

    def _with_users(self) -> Fitted:
        if len((model := self._model).users) == 1:
            raise UserError(
                "This model was saved without histories, so it knows no user. Give the items of a "
                "history, with items= or --items."
            )
        return model

    def _for_visitors(
        self, items: GivenIds, k: int, allow: Any, ban: Any, include_seen: bool
    ) -> Iterator[pd.DataFrame]:
        model = self._model
        by_id = _reader(model).histories(items, model.settings)
        ids, histories = np.array(list(by_id), dtype=object), list(by_id.values())
        request = _request(model, k, allow, ban, ids, are_visitors=True)
        is_cold = [not len(each.positives) for each in histories]
        if any(not len(e.events if model.scorer.reads_events else e.positives) for e in histories):
            log.warning("A history with no positive gets the most popular items.")
        if not all(is_cold):
            model.scorer.check_serves_visitors()
        as_given = visitor_ids(items, list(by_id))
        for block in request.blocks(len(ids)):
            some = histories[block]
            people = visitors(model.scorer, some)
            seen = Ragged.of([NO_ITEMS if include_seen else each.events.items for each in some])
            yield request.table(
                request.best(people, is_cold[block], ids[block], seen), as_given[block]
            )


def _reader(model: Fitted) -> ListReader:
    return ListReader(model.users, model.items, model.result.get("layout"))


def _request(
    model: Fitted, k: int, allow: Any, ban: Any, user_ids: np.ndarray, are_visitors: bool = False
) -> Request:
    if not isinstance(k, Integral) or k < 1:
        raise UserError(f"k is {k!r}; it should be a whole number of 1 or more.")
    reader, visitors = _reader(model), user_ids.tolist() if are_visitors else []
    allowed = None if allow is None else reader.lists(allow, "allowed items", visitors)
    banned = None if ban is None else reader.lists(ban, "banned items", visitors)
    request = Request(model, min(int(k), len(model.items)), allowed, banned)
    request.warn_of_empty_lists(user_ids)
    return request

"""The items that a request names: for everyone, or for each user apart."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from recbole_rmcen.core.cells import cell_text
from recbole_rmcen.core.errors import UserError
from recbole_rmcen.core.events import Events
from recbole_rmcen.core.frames import as_array
from recbole_rmcen.core.ids import IdMap, id_texts, is_nested
from recbole_rmcen.files.tables.headings import HISTORIES, LISTS, Kind, names_users
from recbole_rmcen.files.tables.layout import Layout
from recbole_rmcen.files.tables.list_file import ListFile
from recbole_rmcen.recommender.known_users import History

NO_ITEMS = np.zeros(0, dtype=np.int64)


@dataclass(frozen=True)
class ItemLists:
    shared: np.ndarray = field(default_factory=NO_ITEMS.copy)
    by_user: dict[str | None, np.ndarray] = field(default_factory=dict)

    def of(self, user: str | None) -> np.ndarray:
        """Each once, and not the padding, which stands for an unknown id."""
        own = self.by_user.get(user)
        items = self.shared if own is None else np.union1d(self.shared, own)
        return items[items > 0]


@dataclass(frozen=True)
class ListReader:
    users: IdMap
    items: IdMap
    layout: Layout | None = None
    """Of the interactions that the model was fitted on. A history may have the same."""

    def user_rows(self, given: Any) -> np.ndarray:
        def read(part: Any) -> Any:
            if not isinstance(part, ListFile):
                return part
            return _read_list(part, LISTS["user"], self.users, self.users)["user"].drop_duplicates()

        return np.concatenate([self.users.rows(read(part)) for part in _parts(given)])

    def lists(self, given: Any, what: str, visitors: Sequence[str | None] = ()) -> ItemLists:
        """Of allowed or banned items."""
        shared, by_user = [NO_ITEMS], dict[str | None, np.ndarray]()
        for part in _parts(given):
            table, users = self._table(part, LISTS["item"], what)
            if isinstance(part, Mapping):
                self._check_mapping(users or [], table["item"], what, visitors)
            rows = self.items.rows(table["item"], what)
            if users is None:
                shared.append(rows)
                continue
            places = _places(table, users)
            for key, user in zip(users, self._own_ids(users, what, visitors), strict=True):
                by_user[user] = np.concatenate([by_user.get(user, NO_ITEMS), rows[places[key]]])
        return ItemLists(np.unique(np.concatenate(shared)), by_user)

    def histories(self, given: Any, settings: Mapping[str, Any]) -> dict[str | None, History]:
        """By the visitor's id, which is None for one who has none. Events stay in their order."""
        tables = [self._table(part, HISTORIES, "a history's items") for part in _parts(given)]
        if isinstance((first := tables[0][0]), dict) and len(tables) == 1:  # Only ids.
            table, users, rows = first, tables[0][1], self.items.rows(first["item"])
            events = Events.of(np.zeros(len(rows)), rows)
        else:
            table, events = self._events([table for table, _ in tables], settings)
            users = _users(table)
        if users is None:
            return {None: History.of(events)}
        return {user: History.of(events[at]) for user, at in _places(table, users).items()}

    def _events(self, tables: list[Any], settings: Mapping[str, Any]) -> tuple[Any, Events]:
        from recbole_rmcen.recommender.history_events import history_events, joined  # Slow too.

        rows = joined([pd.DataFrame(t).assign(item=self.items.rows(t["item"])) for t in tables])
        return rows, history_events(rows, rating_cuts(settings), settings)

    def _table(self, given: Any, kind: Kind, what: str) -> tuple[Any, list[str] | None]:
        """Columns by role; and the users, if each has items of their own."""
        if isinstance(given, pd.Series):
            if any(map(is_nested, given)):
                given = given.groupby(level=0, sort=False).agg(_joined).to_dict()
            elif names_users(str(given.index.name)):
                given = given.to_frame("item_id")
        if isinstance(given, Mapping):
            own = {user: _texts(items, what) for user, items in given.items()}
            users = id_texts(list(own), what)
            sizes = list(map(len, own.values()))
            items = [item for items in own.values() for item in items]
            return {"user": np.repeat(np.array(users, dtype=object), sizes), "item": items}, users
        if isinstance(given, pd.DataFrame | ListFile):
            layout = self.layout if kind is HISTORIES else None
            table = _read_list(given, kind, self.items, self.users, layout)
            return table, _users(table)
        return {"item": given if isinstance(given, pd.Series) else _texts(given, what)}, None

    def _own_ids(self, users: list[str], what: str, visitors: Sequence[str | None]) -> list[str]:
        """Each of `users` as the run or the visitors spell it."""
        if users and None in visitors:
            raise UserError(
                f"The {what} are given for each user, but this history has no user_id. Give the "
                "items alone."
            )
        named = set(visitors)
        others = [user for user in users if user not in named]
        rows = zip(others, self.users.rows(others, what), strict=True)
        known = {user: self.users.texts[row] for user, row in rows if row}
        return [known.get(user, user) for user in users]

    def _check_mapping(
        self, keys: list[str], items: list[str], what: str, visitors: Sequence[str | None]
    ) -> None:
        """One from items to their reasons or scores must not pass for one from users to items."""
        named = set(visitors)
        has_user = any(key in self.users or key in named for key in keys)
        is_by_item = items and all(key in self.items for key in keys)
        if keys and (
            not has_user or (is_by_item and not any(item in self.items for item in items))
        ):
            raise UserError(
                f"A mapping of {what} goes from each user to their items, and this one, with the "
                f"key {keys[0]!r}, does not. For the same items for everyone, give a list."
            )


def _parts(given: Any) -> list[Any]:
    """The command line gives one list, with its files among its ids."""
    if not isinstance(given, list) or ListFile not in map(type, given):
        return [given]
    parts: list[Any] = []
    for are_files, run in groupby(given, lambda each: isinstance(each, ListFile)):
        listed = list(run)
        parts += listed if are_files else [listed]
    return parts


def _texts(given: Any, what: str) -> list[str]:
    """A set's own order changes from one process to the next."""
    texts = id_texts(given, what)
    return sorted(texts) if isinstance(given, set | frozenset) else texts


def _users(table: pd.DataFrame) -> list[str] | None:
    return table["user"].unique().tolist() if "user" in table else None


def _joined(cells: pd.Series) -> list[Any]:
    return cells.explode().dropna().tolist()


def _places(table: Any, users: list[str]) -> dict[Any, np.ndarray]:
    """Each user's rows. Of a mapping, a user may have none."""
    column = pd.Series(table["user"], dtype=object)
    return dict.fromkeys(users, NO_ITEMS) | column.groupby(column.to_numpy(), sort=False).indices


def rating_cuts(settings: Mapping[str, Any]) -> list[float]:
    return [cut for key, cut in (settings["threshold"] or {}).items() if key != "label"]


def visitor_ids(given: Any, texts: list[str | None]) -> Any:
    """An array of these ids, in the type that they have among the `given` histories."""
    if texts == [None]:
        return np.array(texts, dtype=object)
    if isinstance(given, Mapping):
        own = pd.Series(list(given))
    elif isinstance(given, pd.Series):
        own = given.index.to_series()
    elif not isinstance(given, pd.DataFrame):  # Files.
        own = pd.Series([])
    else:
        named = [name for name in [*given, *given.index.names] if name is not None]
        named.sort(key=lambda name: not names_users(str(name)))
        columns = (given[n] if n in given else given.index.get_level_values(n) for n in named)
        own = pd.Series(next((c for c in columns if set(texts) <= set(map(cell_text, c))), []))
    places = {cell_text(value): at for at, value in enumerate(own.tolist())}
    if not places.keys() >= set(texts):
        return as_array(pd.Series(texts))
    return as_array(own.iloc[[places[str(text)] for text in texts]])


def _read_list(*arguments: Any) -> pd.DataFrame:
    from recbole_rmcen.files.tables.lists import read_list  # It would slow every start.

    return read_list(*arguments)

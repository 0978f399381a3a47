"""A user's list of ids: one on each line, or a column of a table."""

import re
from collections.abc import Container
from dataclasses import replace
from typing import Protocol

import pandas as pd

from recbole_rmcen.core.errors import UserError
from recbole_rmcen.files.problems import note
from recbole_rmcen.files.tables.event_columns import with_numbers, with_sure_columns
from recbole_rmcen.files.tables.headings import Headings, Kind, NoColumnError, plain
from recbole_rmcen.files.tables.layout import Layout
from recbole_rmcen.files.tables.list_file import ListFile
from recbole_rmcen.files.tables.reading import EmptyError, Format, Table, read_table
from recbole_rmcen.files.values import has_format, require_filled

_OF_ATTRIBUTES = re.compile("artist|album")
"""Beside `id`, such a column may as well describe the item."""
_OF_OUR_LISTS = {"item_id", "rank", "score"}
"""What `recommend` gives is not laid out as the interactions were."""


class KnownIds(Container[str], Protocol):
    def unescaped(self, cells: pd.Series) -> pd.Series: ...


def read_list(
    source: ListFile | pd.DataFrame,
    kind: Kind,
    ids: KnownIds,
    users: KnownIds,
    layout: Layout | None = None,
) -> pd.DataFrame:
    """A column for each role, indexed by line. `ids` are those of the kind's required role."""
    (role,), layout = kind.required, layout or {}
    finder = Headings(kind, layout.get("columns", {}), ids=ids)
    try:
        table = _table(source, finder, users)
        if finder.chosen and set(table.headings) >= _OF_OUR_LISTS:
            table = _table(source, finder := Headings(kind, ids=ids), users)
    except EmptyError as error:  # A failed export looks the same.
        note(str(error))
        return pd.DataFrame({role: []}, dtype=object)
    table = _with_own_ids(table, role, ids)
    if role == "item" and "user" not in table.places:
        _refuse_unnamed_users(table, ids, users)
    table = with_sure_columns(replace(table, rows=table.rows[list(table.places)]), finder)
    named: dict[str, KnownIds] = {"user": users, role: ids}
    if role == "item" and ("user" not in table.rows or table.rows["user"].isna().all()):
        del named["user"]  # As in the list of someone new.
    with table.origin as origin:
        require_filled(origin, table.rows, list(named))
        rows = with_numbers(table, _time_format(table, layout), has_flags=False).rows
    if "user" not in named:
        rows = rows.drop(columns="user", errors="ignore")
    for name, known in named.items():
        rows[name] = rows[name].astype(object) if table.is_typed else known.unescaped(rows[name])
    return rows.rename_axis(origin.unit)


def _time_format(table: Table, layout: Layout) -> str | None:
    """That of the interactions, if it fits: a few dates may not show whether the day is first."""
    usual = layout.get("time_format")
    return (
        usual if usual and "time" in table.rows and has_format(table.rows["time"], usual) else None
    )


def _table(source: ListFile | pd.DataFrame, finder: Headings, users: KnownIds) -> Table:
    if isinstance(source, pd.DataFrame):
        return read_table(source, finder, Format())
    try:
        return read_table(source.path, finder, Format(source.encoding))
    except NoColumnError as error:
        (role,) = finder.kind.required
        lines = Format(source.encoding, header=[f"{role}_id"], separator="\t")
        table = read_table(source.path, finder, lines)
        cells = table.rows[role].dropna()
        for line, text in cells.items():
            if text not in finder.ids and _holds_ids(text, finder.ids, users):
                raise UserError(
                    f"{table.origin.at(line)}: {text[:60]!r} is no id, but holds one. Put one id "
                    f"on each line, or give the table a header with {role}_id."
                ) from error
        if any(len(cells) for cells in _others(table).values()):  # A sheet of several columns.
            raise
        return table


def _holds_ids(text: str, ids: Container[str], users: Container[str]) -> bool:
    """A title may have another among its words, so those count only if they are all ids."""
    has_one = any(field.strip(' "') in ids for field in re.split(r"[,;|]|::", text))
    return has_one or all(word in ids or word in users for word in text.split())


def _others(table: Table) -> dict[int, pd.Series]:
    places = set(range(len(table.headings))) - set(table.places.values())
    return {place: table.rows[str(place)].dropna() for place in sorted(places)}


def _with_own_ids(table: Table, role: str, ids: Container[str]) -> Table:
    """Beside a column such as `product_id`, `id` numbers the rows, unless only it has known ids."""
    heading = table.headings[table.places[role]]
    for place, cells in _others(table).items():
        if plain(table.headings[place]) == "id" and any(cell in ids for cell in cells):
            if not any(cell in ids for cell in table.rows[role].dropna()):
                if plain(heading) not in (role, f"{role}id") and not _are_row_numbers(cells):
                    return replace(table, rows=table.rows.assign(**{role: cells}))
            elif _OF_ATTRIBUTES.match(plain(heading)):
                raise UserError(
                    f"{table.origin}: the {role} could be {table.headings[place]!r} or "
                    f"{heading!r}. Name the right column {role}_id."
                )
    return table


def _are_row_numbers(cells: pd.Series) -> bool:
    return cells.tolist() == [str(number) for number in range(1, len(cells) + 1)]


def _refuse_unnamed_users(table: Table, items: Container[str], users: Container[str]) -> None:
    """Else one user's items would count for everyone. Numbers may be users by chance."""
    for place, cells in _others(table).items():
        are_users = (cell in users and cell not in items and not cell.isdigit() for cell in cells)
        if len(cells) and all(are_users):
            raise UserError(
                f"{table.origin}: the column {table.headings[place]!r} holds users. Name it "
                "user_id to give each their own items, or leave it out."
            )

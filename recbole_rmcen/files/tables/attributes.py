"""Triples from a table of item attributes: each column is a relation, and each value an entity."""

import ast
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import pandas as pd

from recbole_rmcen.core.cells import LIST_JOINT, cell_text
from recbole_rmcen.core.errors import UserError
from recbole_rmcen.files.fields import TEXT
from recbole_rmcen.files.problems import note
from recbole_rmcen.files.tables.headings import plain
from recbole_rmcen.files.tables.reading import Table

_ROWS_TO_JUDGE = 20


def attribute_triples(table: Table, chosen: Sequence[str] | None, separator: str) -> pd.DataFrame:
    """`item_id`, `relation_id` and `tail_id`, indexed by line.

    A value is named after its column, so that the year 1984 is not the item 1984.
    """
    by_place = {place: role for role, place in table.places.items()}
    found = []
    for place in _places(table, chosen):
        relation = one_line(re.sub(r":(token|float)(_seq)?$", "", table.headings[place]))
        cells = table.rows[by_place.get(place, str(place))].dropna()
        codes, distinct = pd.factorize(cells)
        lists = pd.Series([_values(cell, separator) for cell in distinct.tolist()], dtype=object)
        tails = value_entity(relation, lists.explode().dropna()).astype(TEXT).rename("tail_id")
        rows = table.rows.loc[cells.index, ["item"]].assign(code=codes)
        triples = rows.join(tails, on="code", how="inner").sort_index(kind="stable")
        found.append(triples.assign(relation_id=relation).astype({"relation_id": TEXT}))
        _advise(table, relation, triples["tail_id"])
    triples = pd.concat(found).rename(columns={"item": "item_id"})
    if triples.empty:
        raise UserError(f"{table.origin} has no value in any column of attributes.")
    return triples[["item_id", "relation_id", "tail_id"]]


def value_entity(relation: str, value: Any) -> Any:
    """The id of the entity for one value, or for a column of them."""
    return relation + ":" + value


def one_line(text: str) -> str:
    return " ".join(text.split())


def _places(table: Table, chosen: Sequence[str] | None) -> list[int]:
    plains = [plain(heading) for heading in table.headings]
    if chosen is not None:
        if unknown := [name for name in chosen if not name or plain(name) not in plains]:
            raise UserError(f"{table.origin} has no column {unknown[0]!r}, only {table.headings}.")
        return [place for place, name in enumerate(plains) if name in map(plain, chosen)]
    places = [
        place
        for place, name in enumerate(plains)
        # pandas writes its index without a heading, and reads it back as `Unnamed: 0`.
        if place not in table.places.values() and not re.fullmatch(r"|unnamed\d+", name)
    ]
    if not places:
        raise UserError(f"{table.origin} has no column of attributes, only {table.headings}.")
    return places


def _values(cell: str, separator: str) -> list[str]:
    if cell.startswith("[") and cell.endswith("]"):  # A list, as pandas or JSON writes it.
        with suppress(ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
            cell = cell_text(ast.literal_eval(cell))
    values = (cell.replace(separator, LIST_JOINT) if separator else cell).split(LIST_JOINT)
    return list(dict.fromkeys(filter(None, map(one_line, values))))


def _advise(table: Table, relation: str, tails: pd.Series) -> None:
    distinct = tails.drop_duplicates()
    if len(distinct) == len(tails) >= _ROWS_TO_JUDGE:
        advice = "no two items share a value, so it joins none. Choose columns with --attributes."
    elif distinct.str.contains("[,;]").sum() > len(distinct) / 2:
        advice = "most values have a comma or semicolon. If they are lists, see --list-separator."
    else:
        return
    note(f"{table.origin}, column {relation}: {advice}", loss=False)

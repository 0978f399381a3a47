"""The display names of an import's items and entities."""

import pandas as pd

from recbole_rmcen.files.datasets.atomic import Tables
from recbole_rmcen.files.rules.repeats import merge_repeats
from recbole_rmcen.files.tables.headings import plain
from recbole_rmcen.files.tables.reading import Table


def display_names(read: dict[str, Table], written: Tables) -> pd.DataFrame:
    """`kind`, `id` and `name`. A table of names wins over the titles among the attributes."""
    items = pd.concat(
        [read["interactions"].rows["item"].drop_duplicates(), written["link"]["item_id"]]
    )
    entities = pd.concat([written["kg"]["head_id"], written["kg"]["tail_id"]])
    tables = [read[name] for name in ("names", "item_attributes") if name in read]
    found = [_named(table, items, entities) for table in tables if "name" in table.places]
    return pd.concat(found).drop_duplicates(["kind", "id"]) if found else pd.DataFrame()


def names_of(kind: object, ids: pd.Series, names: pd.Series) -> pd.DataFrame:
    in_one_line = names.str.replace(r"[\s\x00\x1f]+", " ", regex=True)
    return pd.DataFrame({"kind": kind, "id": ids, "name": in_one_line})


def _named(table: Table, items: pd.Series, entities: pd.Series) -> pd.DataFrame:
    rows = table.rows[["item", "name"]].dropna().drop_duplicates()
    rows = merge_repeats(table.origin, rows, ["item"], "an id, whose first name counts")
    # Items and entities are often numbered alike, so the heading says which are meant.
    heading = plain(table.headings[table.places["item"]])
    of_entities = heading.startswith("entity")
    is_item = _among(rows["item"], items) & (not of_entities)
    is_entity = _among(rows["item"], entities) & (of_entities or heading == "id")
    named = names_of(is_item.map({True: "item", False: "entity"}), rows["item"], rows["name"])
    return table.origin.leave_out(named, ~is_item & ~is_entity, "whose id is not in the data set")


def _among(ids: pd.Series, known: pd.Series) -> pd.Series:
    return pd.Series(pd.Index(known.unique()).get_indexer(ids) >= 0, ids.index)

"""The triples of items that were not in training, in a run's row numbers."""

import numpy as np
import pandas as pd

from recbole_rmcen.core.errors import did_you_mean
from recbole_rmcen.core.ids import IdMap
from recbole_rmcen.files.tables.attributes import value_entity
from recbole_rmcen.files.tables.headings import KINDS, Headings
from recbole_rmcen.files.tables.reading import Format, Source, read_table
from recbole_rmcen.files.values import require_ids


def read_new_items(
    source: Source, encoding: str, items: IdMap, ids: dict[str, list[str]], triples: np.ndarray
) -> tuple[list[str], np.ndarray]:
    """Their ids, and rows of a place among those, a relation and a tail.

    `ids` and `triples` are the run's own; `items` also has those that were added before.
    """
    table = read_table(source, Headings(KINDS["kg"]), Format(encoding))
    rows = table.rows
    with table.origin as origin:
        origin.require_rows(rows)
        require_ids(origin, rows, list(rows))

    relations = {ids["relations"][row]: row for row in np.unique(triples[:, 1])[::-1]}
    # An item with no link has an entity of its own id, which a real entity may have too.
    entities = {ids["entities"][row]: row for row in np.unique(triples[:, ::2])[::-1]}
    tails = [
        entities.get(value_entity(relation, tail)) or entities.get(tail, 0)
        for relation, tail in zip(rows["relation"], rows["tail"], strict=True)
    ]
    rows = rows.astype(object).assign(entity=tails)
    with origin:
        origin.fault(
            rows["head"][items.find(rows["head"]) > 0],
            lambda item: f"the item {item!r} is not new. A triple's head is a new item's id.",
        )
        origin.fault(
            rows["relation"][~rows["relation"].isin(relations.keys())],
            lambda name: (
                f"this run does not know the relation {name!r}." + did_you_mean(name, relations)
            ),
        )
        alone = rows[rows.groupby("head")["entity"].transform("max") == 0].drop_duplicates("head")
        origin.fault(
            pd.Series(zip(alone["head"], alone["tail"], strict=True), alone.index),
            lambda pair: "no entity of the item {!r}, such as {!r}, is known.".format(*pair),
        )
    rows = origin.leave_out(rows, rows["entity"] == 0, "whose entity this run does not know")
    places, new = pd.factorize(rows["head"])
    return list(new), np.c_[places, rows["relation"].map(relations), rows["entity"]].astype(int)

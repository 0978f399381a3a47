"""A KG and display names from the columns of a data set's NAME.item."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from recbole_rmcen.core.cells import LIST_JOINT
from recbole_rmcen.core.errors import UserError
from recbole_rmcen.files.datasets.atomic import read_atomic
from recbole_rmcen.files.problems import Origin
from recbole_rmcen.files.tables.attributes import value_entity


def read_columns(
    path: Path, item: str, columns: list[str], separator: str, encoding: str
) -> pd.DataFrame:
    """Indexed by line."""
    with Origin(path) as origin:
        table = read_atomic(origin, [item], separator, encoding, as_text=columns)
    if absent := [name for name in columns if name not in table]:
        raise UserError(
            f"{path} has no column {absent[0]}, which item_knowledge or item_name names."
        )
    return table.drop_duplicates(item).astype(object)


def item_triples(table: pd.DataFrame, item: str, relations: Mapping[str, str]) -> pd.DataFrame:
    """Heads, relations and tails. `relations` has the relation that each column stands for."""
    found = []
    for column, relation in relations.items():
        values = table[column].dropna().str.split(LIST_JOINT).explode()
        # A value that one item alone has joins nothing, and is often a slip.
        values = values[values.duplicated(keep=False) & (values.str.lower() != "unknown")]
        tails = value_entity(relation, values)
        heads = table.loc[tails.index, item]
        found.append(pd.DataFrame({"head": heads, "relation": relation, "tail": tails}))
    return pd.concat(found).drop_duplicates().astype(object).reset_index(drop=True)


def item_names(table: pd.DataFrame, item: str, column: str) -> dict[str, str]:
    named = table.dropna(subset=column)
    return dict(zip(named[item], named[column].str.replace(LIST_JOINT, " "), strict=True))

"""A benchmark's KG, from the attributes of its items."""

from collections.abc import Mapping

import pandas as pd

from recbole_rmcen.files.datasets.atomic import LINKS, TRIPLES, Tables
from recbole_rmcen.files.tables.attributes import value_entity


def described(items: pd.Series, attributes: Mapping[str, pd.Series]) -> Tables:
    """`kg` and `link` for these items alone. Each relation's values are indexed by item."""
    parts = []
    for relation, values in attributes.items():
        values = values[values.index.isin(items.unique())].dropna()
        columns = (values.index, relation, value_entity(relation, values.astype(str)).to_numpy())
        parts.append(pd.DataFrame(dict(zip(TRIPLES, columns, strict=True))))
    kg = pd.concat(parts).drop_duplicates()
    return {"kg": kg, "link": pd.DataFrame(dict.fromkeys(LINKS, kg["head_id"].unique()))}

"""Ids as the caller's own values, so that results can join the caller's frames."""

import warnings
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa

from recbole_rmcen.files.cells import column_text
from recbole_rmcen.files.tables.reading import Table


def typed_ids(read: dict[str, Table], ids: dict[str, list[str]]) -> dict[str, pd.Series]:
    """For `users` and `items`, a value for each of `ids` but the padding, indexed by its row."""
    if not read["interactions"].originals:
        return {}
    users, items = (_first_values(read["interactions"], role) for role in ("user", "item"))
    if others := ids["items"][1 + len(items) :]:
        tables = [read[name] for name in ("item_attributes", "link") if name in read]
        listed = pd.concat(_first_values(table, "item").astype(object) for table in tables)
        items = _extended(items, listed[~listed.index.duplicated()].loc[others])
    return {
        kind: values.set_axis(pd.RangeIndex(1, len(values) + 1)).rename(None)
        for kind, values in (("users", users), ("items", items))
    }


def _first_values(table: Table, role: str) -> pd.Series:
    """What each id was where it first appears, indexed by its text."""
    texts = table.rows[role].drop_duplicates()
    values = table.originals.get(role, texts).loc[texts.index]
    if table.is_parquet:  # It was read in Arrow's types, and its owner expects pandas' usual ones.
        values = pa.array(values).to_pandas()
    return values.set_axis(pd.Index(texts.to_numpy(dtype=object), dtype=object))


def _extended(values: pd.Series, more: pd.Series) -> pd.Series:
    is_category = isinstance(values.dtype, pd.CategoricalDtype)
    converted = _converted(more, values.cat.categories.dtype if is_category else values.dtype)
    if converted is None:
        return pd.concat([values.astype(object), more])
    if is_category:
        values = values.cat.add_categories(converted[~converted.isin(values.cat.categories)])
        converted = converted.astype(values.dtype)
    return pd.concat([values, converted])


def _converted(values: pd.Series, dtype: np.dtype) -> pd.Series | None:
    """None unless each is still the id that it is indexed by: `007` is no number."""
    for form in (values, values.index.to_series()):
        with (
            suppress(ValueError, TypeError, OverflowError, pa.ArrowException),
            warnings.catch_warnings(action="ignore"),
        ):
            converted = form.astype(dtype)
            if column_text(converted).tolist() == values.index.tolist():
                return converted
    return None

"""The typed values of data frames, Parquet files and workbooks, as text."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recbole_rmcen.core.cells import cell_text, exact_below
from recbole_rmcen.files.fields import TEXT

ROUNDED = r"-?\d(?:\.\d+)?[eE]\+\d\d"
"""What becomes of a number with more digits than its type holds."""


def column_text(column: pd.Series) -> pd.Series:
    """`cell_text` of each value: trimmed, and missing where empty."""
    texts = pc.utf8_trim_whitespace(_as_strings(column))
    texts = pc.if_else(pc.equal(texts, ""), None, texts)
    return pd.Series(pd.arrays.ArrowExtensionArray(texts), column.index, TEXT, column.name)


def _as_strings(column: pd.Series) -> Any:
    with suppress(pa.ArrowException, OverflowError):  # A column of mixed types.
        values = pa.array(column, from_pandas=True)
        if pa.types.is_dictionary(values.type):
            values = values.cast(values.type.value_type)
        if pa.types.is_integer(values.type) or "string" in str(values.type).partition("<")[0]:
            return values.cast(pa.large_string())
        if pa.types.is_floating(values.type):
            numbers = values.to_numpy(zero_copy_only=False)
            if not ((numbers % 1 > 0) | (np.abs(numbers) >= exact_below(numbers.dtype))).any():
                whole = pa.array(numbers, from_pandas=True).cast(pa.int64())
                return whole.cast(pa.large_string())
            distinct, places = np.unique(numbers, return_inverse=True)
            return pa.array(map(cell_text, distinct), pa.large_string()).take(places)
    return pa.array(map(cell_text, column), pa.large_string())

"""The typed values of data frames, Parquet files and workbooks, as text."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recbole_rmcen.files.fields import TEXT

LIST_JOINT = "\x1f"
ROUNDED = r"-?\d(?:\.\d+)?[eE]\+\d\d"
"""What becomes of a number with more digits than its type holds."""


def cell_text(value: Any) -> str:
    """A whole number has no `.0`, since pandas and Excel turn ids such as 7 into floats."""
    if isinstance(value, str):
        return value
    if isinstance(value, list | tuple | np.ndarray):
        return LIST_JOINT.join(map(cell_text, value))
    if isinstance(value, set | frozenset):
        return LIST_JOINT.join(sorted(map(cell_text, value)))
    if pd.isna(value):
        return ""
    if isinstance(value, float | np.floating) and value.is_integer():
        exact = abs(float(value)) < _exact_below(np.dtype(type(value)))
        return str(int(value)) if exact else np.format_float_scientific(value, trim="-")
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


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
            if not ((numbers % 1 > 0) | (np.abs(numbers) >= _exact_below(numbers.dtype))).any():
                whole = pa.array(numbers, from_pandas=True).cast(pa.int64())
                return whole.cast(pa.large_string())
            distinct, places = np.unique(numbers, return_inverse=True)
            return pa.array(map(cell_text, distinct), pa.large_string()).take(places)
    return pa.array(map(cell_text, column), pa.large_string())


def _exact_below(kind: np.dtype) -> float:
    """Excel keeps 15 digits."""
    return min(1e15, 2.0 ** (np.finfo(kind).nmant + 1))

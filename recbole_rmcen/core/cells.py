"""A value as the text of a cell, and text as a cell that no spreadsheet runs."""

import re
from typing import Any

import numpy as np
import pandas as pd

from recbole_rmcen.core.escaping import printable

LIST_JOINT = "\x1f"
# A text that has such quotes already gets one more, so that no two texts are written alike.
_FORMULA = re.compile(r"(?!-\d+(\.\d+)?\Z)'*(\s*[=+\-@]|\t)")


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
        exact = abs(float(value)) < exact_below(np.dtype(type(value)))
        return str(int(value)) if exact else np.format_float_scientific(value, trim="-")
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def as_cell(text: str) -> str:
    """A spreadsheet would run a cell that starts like a formula, unless a quote comes first."""
    return printable("'" + text if _FORMULA.match(text) else text)


def exact_below(kind: np.dtype) -> float:
    """Excel keeps 15 digits."""
    return min(1e15, 2.0 ** (np.finfo(kind).nmant + 1))

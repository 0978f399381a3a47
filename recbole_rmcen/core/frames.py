"""A small data frame, quickly. pandas's constructor takes as long as finding a user's top items."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

try:
    from pandas.api.internals import create_dataframe_from_blocks
except ImportError:  # pandas 2
    create_dataframe_from_blocks = None

_PLACES = [np.array([place], np.intp) for place in range(8)]


def frame(headings: pd.Index, columns: Sequence[Any]) -> pd.DataFrame:
    """Each column is an array of NumPy or of pandas, and keeps its type."""
    if create_dataframe_from_blocks is None:
        return pd.DataFrame(dict(zip(headings, columns, strict=True)), copy=False)
    blocks = [
        (column[None] if isinstance(column, np.ndarray) else column, place)
        for column, place in zip(columns, _PLACES, strict=False)
    ]
    rows = pd.RangeIndex.from_range(range(len(columns[0])))
    return create_dataframe_from_blocks(blocks, rows, headings.view())


def as_array(values: pd.Series) -> Any:
    """A column for `frame`, with a quick `take`."""
    return values.to_numpy() if isinstance(values.dtype, np.dtype) else values.array

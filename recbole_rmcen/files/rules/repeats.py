"""Rows that say the same thing twice. A repeated pair could land in both training and test."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from recbole_rmcen.files.problems import Origin


def merge_repeats(
    origin: Origin,
    table: pd.DataFrame,
    key: list[str],
    what: str,
    order: Sequence[pd.Series] = (),
) -> pd.DataFrame:
    """Of the rows with one key, the first stays: by the columns of `order`, then by line."""
    involved = np.flatnonzero(table.duplicated(key, keep=False))
    if not len(involved):
        return table
    ranks = [involved, *(column.to_numpy(dtype=float)[involved] for column in reversed(order))]
    involved = involved[np.lexsort(ranks)]
    merged = np.zeros(len(table), dtype=bool)
    merged[involved[table.iloc[involved].duplicated(key)]] = True
    origin.note(table.index[merged], f"merged {{}} of {what}.", noun="repeat")
    return table[~merged]

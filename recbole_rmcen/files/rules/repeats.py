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
    """Without the rows that `are_repeats` finds, which the log counts."""
    merged = are_repeats(table, key, order)
    origin.note(table.index[merged], f"merged {{}} of {what}.", noun="repeat")
    return table[~merged] if merged.any() else table


def are_repeats(table: pd.DataFrame, key: list[str], order: Sequence[pd.Series] = ()) -> np.ndarray:
    """Of the rows with one key, all are but the first: by the columns of `order`, then by line."""
    found = np.zeros(len(table), dtype=bool)
    if len(involved := np.flatnonzero(table.duplicated(key, keep=False))):
        ranks = [involved, *(column.to_numpy(dtype=float)[involved] for column in reversed(order))]
        involved = involved[np.lexsort(ranks)]
        found[involved[table.iloc[involved].duplicated(key)]] = True
    return found

"""Every row of a data set's files, as events."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from recbole_rmcen.core.events import Events
from recbole_rmcen.files.datasets.atomic import read_atomic
from recbole_rmcen.files.problems import Origin, reporting
from recbole_rmcen.files.values import numbers_if_any


def read_rows(
    path: Path,
    ids: Mapping[str, Sequence[str]],
    numbers: Mapping[str, str],
    separator: str,
    encoding: str,
) -> pd.DataFrame:
    """`user` and `item` as places in `ids`, or -1; and each role in `numbers` that the file has.

    `ids` is by the field of the users, then of the items. `numbers` has the field of each role.
    """
    # The loader has said what there is to say of the file.
    with reporting(), Origin(path) as origin:
        table = read_atomic(origin, list(ids), separator, encoding, as_text=list(numbers.values()))
    columns = {}
    for role, (field, known) in zip(("user", "item"), ids.items(), strict=True):
        codes, distinct = pd.factorize(table[field])
        columns[role] = pd.Index(known, dtype=object).get_indexer(distinct.astype(object))[codes]
    for role, field in numbers.items():
        if field in table:
            values = numbers_if_any(table[field])
            columns[role] = np.where(np.isfinite(values), values, np.nan)
    return pd.DataFrame(columns, copy=False)


def as_events(rows: pd.DataFrame) -> Events:
    """`rows` has `user`, `item` and `is_positive`, and may have `time`, `weight` and `rating`."""
    columns = {
        f"{role}s": rows[role].to_numpy(dtype=float, na_value=empty).copy()
        for role, empty in (("time", np.nan), ("weight", 1), ("rating", np.nan))
        if role in rows
    }
    users, items, is_positive = (np.array(rows[name]) for name in ("user", "item", "is_positive"))
    return Events.of(users, items, is_positive=is_positive, **columns)

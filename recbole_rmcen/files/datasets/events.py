"""Every row of a data set's files, as events."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from recbole_rmcen.core.events import Events
from recbole_rmcen.files.datasets.atomic import read_atomic
from recbole_rmcen.files.problems import Origin, note, reporting
from recbole_rmcen.files.rules.kinds import as_kinds, surplus, undoes
from recbole_rmcen.files.values import numbers_if_any


def read_rows(
    path: Path,
    ids: Mapping[str, Sequence[str]],
    numbers: Mapping[str, str],
    separator: str,
    encoding: str,
) -> pd.DataFrame:
    """`user` and `item` as places in `ids`, or -1; and `kind` and each role in `numbers`, if any.

    `ids` is by the field of the users, then of the items. `numbers` has the field of each role.
    """
    fields = [*numbers.values(), "kind"]
    # The loader has said what there is to say of the file.
    with reporting(), Origin(path) as origin:
        table = read_atomic(origin, list(ids), separator, encoding, as_text=fields)
    columns = {}
    for role, (field, known) in zip(("user", "item"), ids.items(), strict=True):
        codes, distinct = pd.factorize(table[field])
        columns[role] = pd.Index(known, dtype=object).get_indexer(distinct.astype(object))[codes]
    for role, field in numbers.items():
        if field in table:
            values = numbers_if_any(table[field])
            columns[role] = np.where(np.isfinite(values), values, np.nan)
    if "kind" in table:
        if why := surplus(kinds := as_kinds(table["kind"])):
            note(f"{path}: the column kind {why}, so it is not used.", loss=False)
        else:
            columns["kind"] = kinds
    return pd.DataFrame(columns, copy=False)


def as_events(rows: pd.DataFrame) -> Events:
    """`rows` has `user`, `item` and `is_positive`, and may have `time`, `weight`, `rating` and
    `kind`. An event of a kind that undoes is no positive, whatever its row says.
    """
    columns = {
        f"{role}s": rows[role].to_numpy(dtype=float, na_value=empty).copy()
        for role, empty in (("time", np.nan), ("weight", 1), ("rating", np.nan))
        if role in rows
    }
    users, items, is_positive = (np.array(rows[name]) for name in ("user", "item", "is_positive"))
    names = [""]
    if "kind" in rows:
        kinds = as_kinds(rows["kind"])
        columns["kinds"], is_positive = (
            kinds.codes.astype(np.int16) + 1,
            is_positive & ~undoes(kinds),
        )
        names += kinds.categories.tolist()
    return Events.of(users, items, tuple(names), is_positive=is_positive, **columns)

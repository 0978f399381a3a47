"""The display names of a data set's items and entities."""

from pathlib import Path

import pandas as pd

from recbole_rmcen.core.errors import UserError
from recbole_rmcen.files.datasets.atomic import read_atomic
from recbole_rmcen.files.problems import Origin
from recbole_rmcen.files.values import holds

_KINDS = {"item": "items", "entity": "entities"}


def read_names(
    path: Path, ids: dict[str, list[str]], separator: str, encoding: str
) -> dict[str, dict[str, str]]:
    """For `items` and `entities`, the names of those among `ids`. The file need not exist."""
    if not path.exists():
        return {}
    with Origin(path) as origin:
        table = read_atomic(origin, ["kind", "id"], separator, encoding, "name".__eq__)
        origin.fault(
            table["kind"][holds(~table["kind"].isin(list(_KINDS)))].dropna(),
            lambda kind: f"the kind {kind!r} is neither item nor entity.",
        )
    if "name" not in table or table["name"].dtype == float:
        raise UserError(f"{path} needs the column name:token.")
    return names_by_kind(table, ids)


def names_by_kind(table: pd.DataFrame, ids: dict[str, list[str]]) -> dict[str, dict[str, str]]:
    """`table` has the columns `kind`, `id` and `name`."""
    table = table.dropna().drop_duplicates(["kind", "id"]).astype(object)
    names = {}
    for kind, plural in _KINDS.items():
        own = table[(table["kind"] == kind) & table["id"].isin(ids[plural])]
        names[plural] = dict(zip(own["id"], own["name"], strict=True))
    return names

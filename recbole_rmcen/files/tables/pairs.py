"""A user's table of (user_id, item_id) pairs."""

from pathlib import Path

import pandas as pd

from recbole_rmcen.files.datasets import atomic
from recbole_rmcen.files.tables.headings import PAIRS, Headings
from recbole_rmcen.files.tables.lists import KnownIds
from recbole_rmcen.files.tables.reading import Format, read_table
from recbole_rmcen.files.values import require_filled


def read_pairs(path: Path, encoding: str, users: KnownIds, items: KnownIds) -> pd.DataFrame:
    """The pairs as text, indexed by line."""
    table = read_table(path, Headings(PAIRS), Format(encoding))
    pairs = table.rows.set_axis(atomic.PAIRS, axis=1)
    with table.origin as origin:
        require_filled(origin, pairs, atomic.PAIRS)
    if not table.is_typed:
        for name, known in zip(atomic.PAIRS, (users, items), strict=True):
            pairs[name] = known.unescaped(pairs[name])
    return pairs.astype(object).rename_axis(origin.unit)

"""A user's list of ids: one on each line, or a column of a table."""

from pathlib import Path

import pandas as pd

from recbole_rmcen.data.problems import note
from recbole_rmcen.data.tables.headings import LISTS, Headings, NoColumnError
from recbole_rmcen.data.tables.reading import EmptyError, Format, read_table
from recbole_rmcen.data.values import require_filled


def read_ids(path: Path, role: str, encoding: str = "utf-8") -> pd.Series:
    """The distinct ids as text, indexed by line. `role` is `user` or `item`."""
    finder = Headings(LISTS[role])
    try:
        table = read_table(path, finder, Format(encoding))
    except EmptyError as error:  # A failed export looks the same.
        note(str(error))
        return pd.Series([], dtype=object)
    except NoColumnError:
        table = read_table(path, finder, Format(encoding, header=[role], separator="\t"))
    with table.origin as origin:
        require_filled(origin, table.rows, [role])
    return table.rows[role].drop_duplicates().astype(object).rename_axis(origin.unit)

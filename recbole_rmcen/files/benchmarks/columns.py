"""The benchmarks' own files, whose columns are known."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from recbole_rmcen.core.errors import UserError
from recbole_rmcen.files.datasets.atomic import TRIPLES
from recbole_rmcen.files.fields import TEXT, Dialect, first_lines, take_columns
from recbole_rmcen.files.problems import Origin
from recbole_rmcen.files.text import read_text
from recbole_rmcen.files.values import require_filled, to_numbers

SKIPPED = "-"


def read_columns(
    path: Path,
    names: list[str],
    numbers: Sequence[str],
    dialect: Dialect = Dialect("\t"),  # noqa: B008
    header: bool = False,
    encoding: str = "utf-8",
) -> pd.DataFrame:
    """The columns in `numbers` hold whole numbers."""
    text = read_text(path, encoding)
    header_line = max((line for line, _ in first_lines(text, int(header))), default=0)
    places = {name: place for place, name in enumerate(names) if name != SKIPPED}
    with Origin(path) as origin:
        table = take_columns(origin, dialect.blocks(origin, text), (header_line, names), places)
        origin.require_rows(table)
        require_filled(origin, table, places)
        return table.assign(**{name: whole_numbers(origin, table[name]) for name in numbers})


def read_baskets(path: Path) -> pd.DataFrame:
    """Each line has a user, then that user's items."""
    lines = (
        pd.Series(read_text(path).split("\n"), dtype=object).rename(lambda at: at + 1).str.split()
    )
    pairs = pd.DataFrame({"user_id": lines.str[0], "item_id": lines.str[1:]})
    pairs = pairs.explode("item_id").dropna()
    if pairs.empty:
        raise UserError(f"{path} has no line with a user and an item, separated by spaces.")
    with Origin(path) as origin:
        return pairs.astype(TEXT).apply(lambda column: whole_numbers(origin, column))


def whole_numbers(origin: Origin, column: pd.Series) -> pd.Series:
    values = to_numbers(origin, column)
    values = values.where(np.isfinite(values), 0)
    odd = values[(values % 1 != 0) | (values < 0)]
    origin.fault(odd, lambda value: f"{column.name} {value:g} is not a whole number.")
    return values.astype(np.int64)


def read_triples(path: Path, separator: str = "\t") -> pd.DataFrame:
    return read_columns(path, TRIPLES, ["head_id", "tail_id"], Dialect(separator))

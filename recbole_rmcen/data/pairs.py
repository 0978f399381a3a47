"""A user's table of (user_id, item_id) pairs."""

import csv
import io
from pathlib import Path

import pandas as pd

from recbole_rmcen.data.text import NAME_THE_ENCODING, read_text
from recbole_rmcen.errors import UserError

COLUMNS = ["user_id", "item_id"]
_SEPARATORS = "\t,;|"


def read_pairs(path: Path, encoding: str = "utf-8") -> pd.DataFrame:
    """The pairs as text, indexed by line. Blank lines and lines above the header are skipped."""
    lines = io.StringIO(read_text(path, encoding, NAME_THE_ENCODING))
    for header_line, header in enumerate(lines, start=1):  # noqa: B007
        if found := _parse_header(header):
            break
    else:
        raise UserError(
            f"{path} has no header with the columns user_id and item_id, "
            "separated by tabs, commas, semicolons or bars."
        )
    separator, names = found
    if repeated := [name for name in COLUMNS if names.count(name) > 1]:
        raise UserError(f"{path} has two columns named {repeated[0]}.")
    user, item = map(names.index, COLUMNS)
    reader = csv.reader(
        lines,
        delimiter=separator,
        skipinitialspace=True,
        strict=True,  # Else an unclosed quote would swallow the lines after it.
        # Atomic files have no quoting.
        quoting=csv.QUOTE_NONE if ":token" in header else csv.QUOTE_MINIMAL,
    )
    pairs = {}
    try:
        for raw in reader:
            line = header_line + reader.line_num
            fields = [field.strip() for field in raw] + [""] * (len(names) - len(raw))
            if any(fields[len(names) :]):
                raise UserError(f"{path}, line {line}: more fields than the header has.")
            if fields[user] and fields[item]:
                pairs[line] = (fields[user], fields[item])
            elif any(fields):
                missing = COLUMNS[1] if fields[user] else COLUMNS[0]
                raise UserError(f"{path}, line {line}: {missing} is missing.")
    except csv.Error as error:
        raise UserError(f"{path}, line {header_line + reader.line_num}: {error}.") from error
    index = pd.Index(pairs, name="line")
    return pd.DataFrame(list(pairs.values()), index=index, columns=COLUMNS, dtype=object)


def _parse_header(line: str) -> tuple[str, list[str]] | None:
    if "user" not in line.lower():
        return None
    for separator in _SEPARATORS:
        titles = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        names = [title.partition(":")[0].strip().lower().replace(" ", "_") for title in titles]
        if set(COLUMNS) <= set(names):
            return separator, names
    return None

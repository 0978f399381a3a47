"""RecBole's atomic files: a `name:type` header, one separator, no quoting. Ids stay text."""

import csv
import io
import re
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from recbole_rmcen.data.text import NAME_THE_ENCODING, read_text
from recbole_rmcen.errors import UserError

_TYPES = ("token", "float", "token_seq", "float_seq")


def read_atomic(
    path: Path, wanted: Callable[[str], bool], separator: str = "\t", encoding: str = "utf-8"
) -> pd.DataFrame:
    """The wanted token and float columns, indexed by line number. An empty field is NaN."""
    text = read_text(path, encoding, NAME_THE_ENCODING)
    lines = split_fields(path, text, separator)
    columns = {}
    for position, title in lines.iloc[0].items():
        name, _, kind = (part.strip() for part in title.partition(":"))
        if kind not in _TYPES:
            raise UserError(
                f"{path}, line {lines.index[0]}: the heading {title!r} is not of the form "
                f"name:token or name:float. Fields are separated by {separator!r} "
                "(the setting field_separator)."
            )
        if name in columns:
            raise UserError(f"{path} has two columns named {name}.")
        if wanted(name) and not kind.endswith("_seq"):
            column = lines[position].iloc[1:].rename(name)
            column = column.mask(column.isin(["", "nan", "NaN"] if kind == "float" else [""]))
            columns[name] = to_numbers(path, column) if kind == "float" else column
    if len(lines) == 1:
        raise UserError(f"{path} has no rows.")
    return pd.DataFrame(columns)


def split_fields(path: Path, text: str, separator: str) -> pd.DataFrame:
    """The non-blank lines as trimmed fields, indexed by line number. The first sets the width."""
    if len(separator) > 1:  # pandas's fast parser takes one character.
        text, separator = text.replace(separator, "\x1f"), "\x1f"
    text = re.sub(f"[ {re.escape(separator)}]+$", "", text, flags=re.MULTILINE)
    body = text.lstrip("\n")
    if not body:
        raise UserError(f"{path} is empty.")
    first_line = len(text) - len(body) + 1
    try:
        table = pd.read_csv(
            io.StringIO(body),
            sep=separator,
            header=None,
            names=range(body.partition("\n")[0].count(separator) + 1),
            dtype=object,
            quoting=csv.QUOTE_NONE,
            na_filter=False,
            skip_blank_lines=False,
        )
    except pd.errors.ParserError as error:
        counts = [line.count(separator) + 1 for line in body.split("\n")]
        row = int(np.argmax(np.greater(counts, counts[0])))
        raise UserError(
            f"{path}, line {first_line + row}: {counts[row]} fields, "
            f"but line {first_line} has {counts[0]}."
        ) from error
    table.index += first_line
    table = table.apply(_trimmed)
    return table[(table != "").any(axis=1)]


def require_filled(path: Path, table: pd.DataFrame, names: list[str]) -> None:
    for name in names:
        if name not in table:
            raise UserError(f"{path} has no column {name}.")
        if (empty := table[name].isna()).any():
            raise UserError(f"{path}, line {empty.idxmax()}: {name} is missing.")


def require_tokens(path: Path, table: pd.DataFrame, names: list[str]) -> None:
    if numeric := [name for name in names if table[name].dtype == float]:
        raise UserError(f"{path}: {numeric[0]} holds ids, so its type must be token.")


def to_numbers(path: Path, column: pd.Series) -> pd.Series:
    codes, texts = pd.factorize(column, use_na_sentinel=False)
    values = pd.to_numeric(texts, errors="coerce").to_numpy(dtype=float)[codes]
    numbers = pd.Series(values, column.index, name=column.name)
    if (bad := ~np.isfinite(numbers) & column.notna()).any():
        line, text = next(column[bad].items())
        raise UserError(f"{path}, line {line}: {column.name} {text!r} is not a number.")
    return numbers


def write_atomic(path: Path, table: pd.DataFrame) -> None:
    """The table's columns are named as in the header, `name:type`."""
    table.to_csv(path, sep="\t", index=False, quoting=csv.QUOTE_NONE, lineterminator="\n")


def _trimmed(column: pd.Series) -> pd.Series:
    codes, texts = pd.factorize(column.to_numpy())
    trimmed = np.array([text.strip() for text in texts], dtype=object)
    return pd.Series(trimmed[codes], column.index, dtype=object)

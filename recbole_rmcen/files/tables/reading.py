"""A table from text, Parquet, a workbook or a data frame, with its columns named by role."""

import io
import json
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import is_datetime64_any_dtype, is_numeric_dtype

from recbole_rmcen.core.cells import cell_text
from recbole_rmcen.core.errors import UserError
from recbole_rmcen.files.cells import column_text
from recbole_rmcen.files.fields import (
    Block,
    Dialect,
    QuotingError,
    first_lines,
    take_columns,
    without_empty_end,
)
from recbole_rmcen.files.problems import Origin, note
from recbole_rmcen.files.tables.headings import Headings
from recbole_rmcen.files.text import NAME_THE_ENCODING, decode, read_bytes
from recbole_rmcen.files.values import unix_seconds

Source: TypeAlias = str | Path | pd.DataFrame
Row = tuple[int, list[str]]

NUMERIC_ROLES = ("label", "rating", "time", "weight")
_SEPARATORS = ("\t", "::", ";", ",", "|", " ")
_LINES_SEARCHED = 30
_JSON_LIST = re.compile(r"\s*\[\s*(\{|\]\s*\Z)")
_PARQUET, _WORKBOOKS = b"PAR1\x15", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


class EmptyError(UserError):
    """The file holds nothing, not even a header."""


@dataclass(frozen=True)
class Format:
    """What the user said about a file."""

    encoding: str = "utf-8"
    header: Sequence[str] | None = None
    separator: str | None = None
    escape: str | None = None
    quoting: bool | None = None
    sheet: str | None = None


@dataclass(frozen=True)
class Table:
    origin: Origin
    """It holds the faults found so far, and raises them at the end of a `with`."""
    rows: pd.DataFrame
    """Each role's column, and for a table of features the others too, by their places."""
    headings: list[str]
    places: dict[str, int]
    is_typed: bool = True
    """Whether its source has numbers as well as text."""
    originals: dict[str, pd.Series] = field(default_factory=dict)
    """Of a data frame or Parquet: the columns of users and items, in their own types."""
    is_parquet: bool = False
    time_format: str | None = None
    """The form of its dates, once they are read."""


def read_table(source: Source, finder: Headings, form: Format) -> Table:
    if isinstance(source, pd.DataFrame):
        return _of_frame(
            Origin(f"The data frame {finder.table or ''}".strip(), "row"), source, finder, form
        )
    if not isinstance(source, str | os.PathLike):
        raise UserError(
            f"{finder.table or 'The table'} must be a pandas DataFrame or the path of a file, not "
            f"{type(source).__name__}. Make a DataFrame of it, with a heading for each column."
        )
    path = Path(source).expanduser()
    content = read_bytes(path)
    if content.startswith(_PARQUET):
        table = _of_frame(Origin(path, "row"), _parquet(path, content), finder, form)
        return replace(table, is_parquet=True)
    if content.startswith(_WORKBOOKS):
        return _of_workbook(path, content, finder, form)
    text = decode(path, content, form.encoding, NAME_THE_ENCODING)
    del content
    if finder.kind.may_be_json and _JSON_LIST.match(text):
        return _of_frame(Origin(path, "row"), _records(path, text, finder), finder, form)
    return _of_text(path, text, finder, form)


def _of_text(path: Path, text: str, finder: Headings, form: Format) -> Table:
    if not (first := first_lines(text, _LINES_SEARCHED)):
        raise EmptyError(f"{path} is empty.")
    usual = [each for each in _SEPARATORS if each != " " or not finder.kind.is_list]
    dialects = [
        Dialect(separator, form.quoting, form.escape)
        for separator in ([form.separator] if form.separator else usual)
    ]

    def fields(dialect: Dialect, line: str) -> list[str]:
        return [line.strip()] if line.strip() in finder.ids else dialect.fields(line)

    heads = {each: [(line, fields(each, content)) for line, content in first] for each in dialects}

    def misfit(dialect: Dialect) -> tuple[object, ...]:
        rows = heads[dialect]
        if form.header:
            return (sum(len(fields) != len(form.header) for _, fields in rows),)
        missing, narrow, line = _misfit(finder, _likeliest_header(finder, rows))
        # Spaces come last, since the words of a title can look like headings.
        return missing, narrow, dialect.separator == " ", line

    dialect = min(dialects, key=misfit)
    header = _header(Origin(path), heads[dialect], finder, form)
    is_atomic = any(heading.endswith(":token") for heading in header[1])
    if is_atomic and form.quoting is None and '"' not in dict(first).get(header[0], ""):
        dialect = replace(dialect, quoting=False)

    def read(dialect: Dialect) -> Table:
        origin = Origin(path)
        table = _of_blocks(origin, dialect.blocks(origin, text), header, finder)
        return replace(table, is_typed=False)

    try:
        return read(dialect)
    except QuotingError:
        # Tab-separated text is as often written without quoting as with it.
        if dialect != Dialect("\t", None) or '\\"' in text or first[0][1].startswith('"'):
            raise
    note(f"{path}: its quotes are not CSV's, so they count as ordinary characters.", loss=False)
    return read(replace(dialect, quoting=False))


def _of_workbook(path: Path, content: bytes, finder: Headings, form: Format) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        if form.sheet not in (None, *book.sheet_names):
            raise UserError(f"{path} has no sheet {form.sheet!r}, only {book.sheet_names}.")
        sheets = {
            name: book.get_sheet_by_name(name).to_python(skip_empty_area=False)
            for name in ([form.sheet] if form.sheet else book.sheet_names)
        }
    except CalamineError as error:
        raise UserError(f"Cannot read {path} as a workbook: {error}.") from error

    heads = {name: head for name, rows in sheets.items() if (head := _first_rows(rows))}
    if not heads:
        raise EmptyError(f"{path} is empty.")
    fitting = [
        name
        for name, head in heads.items()
        if form.header or not finder.n_missing(_likeliest_header(finder, head)[1])
    ]
    if len(fitting) > 1:
        flag = f" Choose one, as in --sheet {finder.table}={fitting[0]}." * bool(finder.table)
        raise UserError(f"{path} has such a table in each of the sheets {fitting}.{flag}")
    name = (fitting or list(heads))[0]
    origin = Origin(f"{path}, sheet {name}", "row")
    line, headings = _header(origin, heads[name], finder, form)
    columns = [
        pa.array(map(cell_text, cells), pa.large_string())
        for cells in zip(*sheets[name], strict=True)
    ]
    # A cell with no heading shifts no other, unlike a surplus field in text.
    headings += [""] * (len(columns) - len(headings))
    block = np.arange(len(sheets[name])) + 1, columns
    return _of_blocks(origin, [block], (line, headings), finder)


def _first_rows(rows: Sequence[Sequence[object]]) -> list[Row]:
    texts = ([cell_text(cell).strip() for cell in row] for row in rows[: 3 * _LINES_SEARCHED])
    return [(at, without_empty_end(row)) for at, row in enumerate(texts, start=1) if any(row)]


def _misfit(finder: Headings, row: Row) -> tuple[int, bool, int]:
    return finder.n_missing(row[1]), len(row[1]) < 2, row[0]


def _likeliest_header(finder: Headings, rows: list[Row]) -> Row:
    above_ids = takewhile(lambda row: not finder.is_id(row[1]), rows)
    return min(above_ids, key=lambda row: _misfit(finder, row), default=(rows[0][0], []))


def _header(origin: Origin, rows: list[Row], finder: Headings, form: Format) -> Row:
    line, headings = _likeliest_header(finder, rows)
    if form.header:
        if line == rows[0][0] and not finder.n_missing(headings):
            raise UserError(f"{origin.at(line)} is a header already. Leave out --header.")
        return 0, list(form.header)
    finder.places(origin.at(line), headings)
    above = pd.Index([at for at, fields in rows if at < line and fields])
    origin.note(above, "left out {} above the header.", noun=origin.unit)
    return line, headings


def _of_blocks(origin: Origin, blocks: Iterable[Block], header: Row, finder: Headings) -> Table:
    places = finder.places(origin, header[1])
    wanted = _with_features(places, header[1], finder)
    rows = take_columns(origin, blocks, header, wanted, finder.kind.is_of_features)
    return Table(origin, rows, header[1], places)


def _with_features(places: dict[str, int], headings: list[str], finder: Headings) -> dict[str, int]:
    others = set(range(len(headings))) - set(places.values())
    are_wanted = finder.kind.is_of_features or finder.kind.is_list
    return places | {str(place): place for place in sorted(others) if are_wanted}


def _parquet(path: Path, content: bytes) -> pd.DataFrame:
    import pyarrow.parquet as pq

    try:
        return pq.ParquetFile(pa.BufferReader(content)).read().to_pandas(types_mapper=pd.ArrowDtype)
    except (pa.ArrowException, OSError) as error:
        raise UserError(f"Cannot read {path} as Parquet: {error}") from error


def _records(path: Path, text: str, finder: Headings) -> pd.DataFrame:
    try:
        records = json.loads(text)
        return pd.DataFrame(records or dict.fromkeys(finder.kind.required, ()), dtype=object)
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise UserError(f"Cannot read {path} as a JSON list of objects: {error}.") from error


def _of_frame(origin: Origin, frame: pd.DataFrame, finder: Headings, form: Format) -> Table:
    if levels := [name for name in frame.index.names if name not in (None, *frame.columns)]:
        frame = frame.reset_index(levels)
    headings = [str(name).strip() for name in form.header or frame.columns]
    if len(headings) != frame.shape[1]:
        raise UserError(f"{origin} has {frame.shape[1]} columns, but the header is {headings}.")
    places = finder.places(origin, headings)
    frame = frame.set_axis(pd.RangeIndex(1, len(frame) + 1))
    frame = frame[frame.notna().any(axis=1)]
    columns = {
        name: _column(frame.iloc[:, place], name in NUMERIC_ROLES)
        for name, place in _with_features(places, headings, finder).items()
    }
    originals = {role: frame.iloc[:, places[role]] for role in places.keys() & {"user", "item"}}
    return Table(origin, pd.DataFrame(columns), headings, places, originals=originals)


def _column(values: pd.Series, is_numeric: bool) -> pd.Series:
    if is_numeric and is_datetime64_any_dtype(values):
        return pd.Series(unix_seconds(values), values.index)
    if is_numeric and is_numeric_dtype(values):
        return pd.Series(values.to_numpy(dtype=float, na_value=np.nan), values.index)
    return column_text(values)

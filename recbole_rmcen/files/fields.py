"""Text as rows of fields. Arrow splits it; here rows get their lines, and odd ones a fault."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from statistics import mode
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.csv import ConvertOptions, ParseOptions, ReadOptions, read_csv

from recbole_rmcen.core.errors import UserError, counted
from recbole_rmcen.files.problems import Origin

TEXT = pd.ArrowDtype(pa.large_string())

Block = tuple[np.ndarray, list[pa.ChunkedArray]]
"""The lines and the columns of rows that have equally many fields."""

_BYTES_AT_ONCE = 1 << 24
_STAND_IN = "\x1e"  # For a separator of several bytes, since Arrow takes one.


class QuotingError(UserError):
    """The text's quotes do not follow the rules of CSV."""


@dataclass(frozen=True)
class Dialect:
    separator: str
    quoting: bool | None = False
    """None is as True, but refuses quotes that seem to swallow whole rows."""
    escape: str | None = None

    def fields(self, line: str) -> list[str]:
        """Of one line, trimmed, and without the empty ones at its end."""
        return without_empty_end([field.strip() for field in self._split(line)])

    def blocks(self, origin: Origin, text: str) -> Iterator[Block]:
        """Arrow reads rows of one width, so it gets those of each other width in their turn."""
        if quoted := self._has_quotes(text):
            text = self._without_padding(text)
            lines = self._checked_starts(origin, text)
        else:
            lines = np.arange(text.count("\n") + (not text.endswith("\n"))) + 1
        others: dict[int, dict[int, str]] = defaultdict(dict)

        def set_aside(row: Any) -> str:
            others[row.actual_columns][row.number - 1] = row.text + "\n"
            return "skip"

        mark = self.separator if len(self.separator.encode()) == 1 else _STAND_IN
        parsing = ParseOptions(
            delimiter=mark,
            quote_char=quoted and '"',
            escape_char=(quoted and self.escape) or False,
            newlines_in_values=quoted,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        )

        def read(rows: str, width: int) -> list[pa.ChunkedArray]:
            types = dict.fromkeys(map(str, range(width)), pa.large_string())
            # Only one thread knows the numbers of the rows.
            reading = ReadOptions(use_threads=False, block_size=_BYTES_AT_ONCE, column_names=types)
            as_text = ConvertOptions(column_types=types)
            try:
                table = read_csv(pa.BufferReader(rows.encode()), reading, parsing, as_text)
            except pa.ArrowInvalid as error:
                raise UserError(f"Cannot read {origin} as a table: {error}.") from error
            if quoted and mark != self.separator:
                return [pc.replace_substring(each, mark, self.separator) for each in table.columns]
            return table.columns

        usual = mode([len(self._split(line)) for _, line in first_lines(text, 30)] or [1])
        columns = read(text.replace(self.separator, mark) or "\n", usual)
        yield np.delete(lines, [at for rows in others.values() for at in rows]), columns
        for width, rows in others.items():
            yield lines[list(rows)], read("".join(rows.values()), width)

    def _has_quotes(self, text: str) -> bool:
        if self.quoting is False or len(self.separator) > 1:
            return False
        # Where quotes count, a run of spaces is one separator.
        return '"' in text or self.separator == " " or bool(self.escape and self.escape in text)

    def _reader(self, lines: Iterable[str], **settings: Any) -> Any:
        return csv.reader(lines, delimiter=self.separator, escapechar=self.escape, **settings)

    def _split(self, line: str) -> list[str]:
        if self._has_quotes(line) and len(line) < csv.field_size_limit():
            return next(self._reader([line], skipinitialspace=True), [])
        return line.split(self.separator)

    def _checked_starts(self, origin: Origin, text: str) -> np.ndarray:
        """The line where each row begins. Arrow would let an unclosed quote swallow the rest."""
        reader = self._reader(io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8"), strict=True)
        starts, swallowing = [1], {}
        try:
            for row in reader:
                if reader.line_num > starts[-1] and self.quoting is None:
                    parts = self.separator.join(row).split("\n")
                    if len({part.count(self.separator) for part in parts if part}) == 1:
                        swallowing[starts[-1]] = reader.line_num
                starts.append(reader.line_num + 1)
        except csv.Error as error:
            raise QuotingError(
                f"{origin.at(starts[-1])}: a quote is not closed, or text follows it ({error}). "
                "If a backslash escapes quotes, pass --escape='\\'. If quotes are ordinary "
                "characters, pass --quoting=false."
            ) from error
        origin.fault(
            pd.Series(swallowing, dtype=int),
            lambda end: (
                f"a quote opens here and closes in line {end}, yet each of these lines looks like "
                "a row. Pass --quoting=false if they are rows, or --quoting=true if they are one."
            ),
        )
        return np.array(starts[:-1])

    def _without_padding(self, text: str) -> str:
        """Arrow allows no spaces around a quoted field, and takes no run of them as a separator."""
        end, escape = re.escape(self.separator) + r"\n", re.escape(self.escape or "\0")
        field = rf'("(?:[^"{escape}]++|""|{escape}(?s:.))*+")'
        if self.separator == " ":
            is_padded, padding = "  " in text or "\n " in "\n" + text, rf" *{field}| +"
        else:
            is_padded, padding = ' "' in text or '" ' in text, rf' *{field} *(?![^{end}])| +(?=")'
        at_start = rf"(?<![^{end}])(?<!{escape}(?s:.))(?:{padding})"
        return "".join(filter(None, re.split(at_start, text))) if is_padded else text


def without_empty_end(fields: list[str]) -> list[str]:
    return fields[: max((at + 1 for at, field in enumerate(fields) if field), default=0)]


def first_lines(text: str, most: int) -> list[tuple[int, str]]:
    """The first lines that are not blank, with their numbers."""
    lines = enumerate((match[0] for match in re.finditer("(?m)^.*", text)), start=1)
    return list(islice(((number, line) for number, line in lines if line.strip()), most))


def take_columns(
    origin: Origin,
    blocks: Iterable[Block],
    header: tuple[int, list[str]],
    places: Mapping[str, int],
    may_be_short: bool = False,
) -> pd.DataFrame:
    """The fields at `places` in the rows below the header: trimmed, and missing where empty.

    `header` is its line, or 0 if the file has none, and its headings.
    """
    header_line, headings = header
    width, found, repeated = len(headings), [], []
    for lines, columns in blocks:
        cells = list(map(pc.utf8_trim_whitespace, columns))
        filled = np.array([pc.not_equal(column, "") for column in cells], dtype=bool)
        used = filled.any(axis=0) & (lines > header_line)
        if header_line and len(cells) >= width:
            is_header = used & np.all(list(map(pc.equal, cells, headings)), axis=0)
            repeated += lines[is_header].tolist()
            used &= ~is_header
        misfit = filled[width:].any(axis=0) | (len(cells) < width and not may_be_short)
        origin.fault(
            pd.Series(len(cells), lines[used & misfit]),
            lambda size: f"{counted(size, 'field')}, but there should be {width}: {headings}.",
        )
        # The cells that a short row lacks are empty.
        cells += [pa.repeat(pa.scalar("", pa.large_string()), len(lines))] * (width - len(cells))
        rows = pd.DataFrame({name: pd.array(cells[at], TEXT) for name, at in places.items()}, lines)
        found.append(rows[used & ~misfit].replace("", None))
    origin.note(pd.Index(sorted(repeated)), "left out {} of the header.", noun="repeat")
    return pd.concat(found).sort_index()

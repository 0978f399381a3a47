"""Splitting text into rows of fields, and taking columns from those rows."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recbole_rmcen.core.errors import UserError, counted
from recbole_rmcen.files.problems import Origin

TEXT = pd.ArrowDtype(pa.large_string())

_CHARACTERS_AT_ONCE = 1 << 22
_ROWS_AT_ONCE = 1 << 15


class QuotingError(UserError):
    """The text's quotes do not follow the rules of CSV."""


class Block(NamedTuple):
    rows: pa.ListArray
    lines: np.ndarray
    """Where each row begins."""

    @classmethod
    def of(cls, rows: list[list[str]], lines: Iterable[int]) -> "Block":
        return cls(pa.array(rows, pa.list_(pa.large_string())), np.fromiter(lines, np.int64))


@dataclass(frozen=True)
class Dialect:
    separator: str
    quoting: bool | None = False
    """None is as True, but refuses quotes that seem to swallow whole rows."""
    escape: str | None = None

    def fields(self, line: str) -> list[str]:
        """Of one line, trimmed, and without the empty ones at its end."""
        quoted = self._has_quotes(line) and len(line) < csv.field_size_limit()
        found = next(self._reader([line]), []) if quoted else line.split(self.separator)
        return without_empty_end([field.strip() for field in found])

    def blocks(self, origin: Origin, text: str) -> Iterator[Block]:
        return self._quoted(origin, text) if self._has_quotes(text) else self._plain(text)

    def _has_quotes(self, text: str) -> bool:
        if self.quoting is False or len(self.separator) > 1:
            return False
        # The csv module also takes a run of spaces as one separator.
        return '"' in text or self.separator == " " or bool(self.escape and self.escape in text)

    def _reader(self, lines: Iterable[str], strict: bool = False) -> Any:
        settings: dict[str, Any] = {"delimiter": self.separator, "escapechar": self.escape}
        return csv.reader(lines, skipinitialspace=True, strict=strict, **settings)

    def _plain(self, text: str) -> Iterator[Block]:
        start = 1
        for piece in _pieces(text):
            whole = pa.array([piece.removesuffix("\n")], pa.large_string())
            rows = pc.split_pattern(pc.split_pattern(whole, "\n").flatten(), self.separator)
            yield Block(rows, np.arange(start, start + len(rows)))
            start += len(rows)

    def _quoted(self, origin: Origin, text: str) -> Iterator[Block]:
        pieces = map(io.StringIO, _pieces(self._without_spaces_after_quotes(text)))
        # Unless it is strict, an unclosed quote swallows the lines after it.
        reader, ends = self._reader(chain.from_iterable(pieces), strict=True), [0]
        swallowing = {}
        while True:
            rows, ends = [], ends[-1:]
            try:
                for row in islice(reader, _ROWS_AT_ONCE):
                    rows.append(row)
                    ends.append(reader.line_num)
            except csv.Error as error:
                raise QuotingError(
                    f"{origin.at(ends[-1] + 1)}: a quote is not closed, or text follows it "
                    f"({error}). If a backslash escapes quotes, pass --escape='\\'. If quotes are "
                    "ordinary characters, pass --quoting=false."
                ) from error
            if not rows:
                break
            for at in np.flatnonzero(np.diff(ends) > 1) if self.quoting is None else ():
                parts = self.separator.join(rows[at]).split("\n")
                if len({part.count(self.separator) for part in parts if part}) == 1:
                    swallowing[ends[at] + 1] = ends[at + 1]
            yield Block.of(rows, (end + 1 for end in ends[:-1]))
        origin.fault(
            pd.Series(swallowing, dtype=int),
            lambda end: (
                f"a quote opens here and closes in line {end}, yet each of these lines looks like "
                "a row. Pass --quoting=false if they are rows, or --quoting=true if they are one."
            ),
        )

    def _without_spaces_after_quotes(self, text: str) -> str:
        """The csv module allows spaces before a quoted field, but none after it."""
        ends = re.escape(self.separator) + r"\n"
        if self.separator == " " or not re.search(rf'" +(?:[{ends}]|\Z)', text):
            return text
        escape = re.escape(self.escape or "\0")
        return re.sub(rf'(?<![^{ends}]) *("(?:[^"{escape}]++|""|{escape}.)*+") *', r"\1", text)


def without_empty_end(fields: list[str]) -> list[str]:
    return fields[: max((at + 1 for at, field in enumerate(fields) if field), default=0)]


def first_lines(text: str, most: int) -> list[tuple[int, str]]:
    """The first lines that are not blank, with their numbers."""
    lines = chain.from_iterable(map(io.StringIO, _pieces(text, 1 << 12)))
    filled = ((number, line) for number, line in enumerate(lines, start=1) if line.strip())
    return [(number, line.removesuffix("\n")) for number, line in islice(filled, most)]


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
    for block in blocks:
        cells = pc.utf8_trim_whitespace(block.rows.flatten())
        filled = pc.binary_length(cells).to_numpy() > 0
        bounds = block.rows.offsets.to_numpy()
        filled_before = np.r_[0, np.cumsum(filled)]
        used = (np.diff(filled_before[bounds]) > 0) & (block.lines > header_line)
        starts, ends, lines = bounds[:-1][used], bounds[1:][used], block.lines[used]

        like_header = np.arange(len(starts) if header_line else 0)
        for place, heading in enumerate(headings):
            like_header = like_header[(starts + place < ends)[like_header]]
            same = pc.equal(cells.take(starts[like_header] + place), heading)
            like_header = like_header[same.to_numpy(zero_copy_only=False)]
        repeated += lines[like_header].tolist()
        starts, ends, lines = (np.delete(each, like_header) for each in (starts, ends, lines))

        misfit = filled_before[ends] > filled_before[np.minimum(starts + width, ends)]
        if not may_be_short:
            misfit |= ends - starts < width
        origin.fault(
            pd.Series((ends - starts)[misfit], lines[misfit]),
            lambda size: f"{counted(size, 'field')}, but there should be {width}: {headings}.",
        )
        starts, ends, lines = starts[~misfit], ends[~misfit], lines[~misfit]
        columns = {}
        for name, place in places.items():
            at = np.minimum(starts + place, ends - 1)
            taken = cells.take(pa.array(at, mask=(starts + place >= ends) | ~filled[at]))
            columns[name] = pd.arrays.ArrowExtensionArray(taken)
        found.append(pd.DataFrame(columns, index=lines))
    origin.note(pd.Index(repeated), "left out {} of the header.", noun="repeat")
    return pd.concat(found) if found else pd.DataFrame(columns=list(places), dtype=TEXT)


def _pieces(text: str, size: int = _CHARACTERS_AT_ONCE) -> Iterator[str]:
    """Whole lines, so many at a time that the work on them needs little memory."""
    start = 0
    while start < len(text):
        end = text.find("\n", start + size) + 1 or len(text)
        yield text[start:end]
        start = end

"""What is wrong with a file, by line. A fault refuses the file; a note says what was done to it."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Self

import pandas as pd

from recbole_rmcen.core.errors import UserError, counted
from recbole_rmcen.core.escaping import printable

log = logging.getLogger(__name__)

_FAULTS_SHOWN, _FAULTS_SHOWN_IN_A_REPORT = 10, 1000
_LINES_SHOWN = 10
_report: ContextVar[list[str] | None] = ContextVar("report", default=None)


@contextmanager
def reporting() -> Iterator[list[str]]:
    """Notes go to the yielded list and not to the log, and errors list more of the faults."""
    notes: list[str] = []
    token = _report.set(notes)
    try:
        yield notes
    finally:
        _report.reset(token)


def note(text: str, loss: bool = True) -> None:
    """A loss of rows is a warning, so that Python shows it even where no log is set up."""
    text = printable(text)
    if (notes := _report.get()) is not None:
        notes.append(text)
    else:
        log.log(logging.WARNING if loss else logging.INFO, text)


class Origin:
    """A file or a data frame. Its tables are indexed by line.

    As a context, it gathers faults and raises them together at the end of the block.
    """

    def __init__(self, name: object, unit: str = "line") -> None:
        self.name, self.unit = str(name), unit
        self._faults: list[tuple[int, str]] = []
        self._n_faults = 0

    def __str__(self) -> str:
        return self.name

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        if kind is None and self._faults:
            shown = sorted(self._faults, key=lambda fault: fault[0])[: _most_shown()]
            lines = [f"{self.at(line)}: {text}" for line, text in shown]
            if self._n_faults > len(shown):
                lines.append(f"{self} has {counted(self._n_faults - len(shown), 'more fault')}.")
            raise UserError("\n".join(lines))

    def at(self, *lines: int, more: int = 0) -> str:
        listed = ", ".join(map(str, lines)) + (f" and {more:,} more" if more else "")
        return f"{self}, {self.unit}{'s' * (len(lines) > 1)} {listed}"

    def fault(self, values: pd.Series, describe: Callable[[Any], str]) -> None:
        """One fault for each of `values`."""
        self._n_faults += len(values)
        first = values.iloc[: _most_shown()]
        self._faults += [(line, describe(value)) for line, value in first.items()]

    def require_rows(self, table: pd.DataFrame) -> None:
        if not len(table) and not self._faults:
            raise UserError(f"{self} has no rows.")

    def note(self, lines: pd.Index, text: str, noun: str = "row", loss: bool = True) -> None:
        """`{}` in the text stands for the number of lines, as in `3 rows`."""
        if len(lines):
            shown = lines[:_LINES_SHOWN]
            place = self.at(*shown, more=len(lines) - len(shown))
            note(f"{place}: {text.replace('{}', counted(len(lines), noun), 1)}", loss)

    def leave_out(self, table: pd.DataFrame, unwanted: Any, why: str) -> pd.DataFrame:
        if not unwanted.any():
            return table
        self.note(table.index[unwanted], f"left out {{}} {why}.")
        return table[~unwanted]


def _most_shown() -> int:
    return _FAULTS_SHOWN if _report.get() is None else _FAULTS_SHOWN_IN_A_REPORT


def each_of(*steps: Callable[[], Any]) -> list[Any]:
    """The steps' results. One error names the faults of them all, to save the user a round."""
    results, errors = [], []
    for step in steps:
        try:
            results.append(step())
        except UserError as error:
            errors.append(str(error))
    if errors:
        raise UserError("\n".join(errors))
    return results

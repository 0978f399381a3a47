"""Between a model's row numbers and the user's own ids and names."""

import logging
import re
import unicodedata
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd

from recbole_rmcen.core.cells import as_cell, cell_text
from recbole_rmcen.core.errors import UserError
from recbole_rmcen.core.frames import as_array
from recbole_rmcen.core.id_types import extended

log = logging.getLogger(__name__)

GivenIds = str | int | Iterable[Any]
"""One id, several, or a data frame with a column of them."""

_IDS_SHOWN = 5
_ZERO_DECIMALS = re.compile(r"^(-?\d+)\.0+$")


class IdMap:
    """Of one kind. Row 0 is RecBole's padding, which no id finds."""

    def __init__(
        self, column: str, ids: list[str], names: Mapping[str, str], given: pd.Series | None = None
    ) -> None:
        """`given` has the ids from row 1 on, in the type that they came in, if that was no text."""
        self.column, self.names, self.given = column, names, given
        self.texts = np.array(ids, dtype=object)

    @cached_property
    def values(self) -> Any:
        """By row, as results have them."""
        if self.given is None:
            return as_array(pd.Series(self.texts))
        return as_array(self.given.iloc[np.r_[0, : len(self.given)]])

    @cached_property
    def display_names(self) -> Any:
        """Likewise."""
        return as_array(pd.Series([self.names.get(text) for text in self.texts.tolist()]))

    def extended(self, texts: list[str]) -> "IdMap":
        """The new ids take the type of the others, as far as they can."""
        given = None if self.given is None else extended(self.given, texts)
        return IdMap(self.column, [*self.texts, *texts], self.names, given)

    def value(self, row: int) -> Any:
        return self.texts[row] if self.given is None else self._as_python[row - 1]

    def __len__(self) -> int:
        return len(self.texts)

    @cached_property
    def _as_python(self) -> list[Any]:
        assert self.given is not None
        return self.given.tolist()

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {text: row for row, text in enumerate(self.texts) if row}

    @cached_property
    def _by_cell(self) -> dict[str, str]:
        """The ids that CSV has in another form, by that form."""
        return {cell: text for text in self._rows if (cell := as_cell(text)) != text}

    def __contains__(self, text: object) -> bool:
        return text in self._rows or (isinstance(text, str) and bool(self._of_cell(text)))

    def _of_cell(self, cell: str) -> str | None:
        """The id that a cell stands for, if that is not its own text."""
        if (cell.startswith("'") or "\\x" in cell) and cell in self._by_cell:
            return self._by_cell[cell]
        if cell in self._rows:
            return None
        # Ids are read without their outer spaces.
        # pandas saves 55 as 55.0 in a column that has gaps, and a Mac may take é apart.
        text = unicodedata.normalize("NFC", _ZERO_DECIMALS.sub(r"\1", cell.strip()))
        return text if text in self._rows else None

    def unescaped(self, cells: pd.Series) -> pd.Series:
        """The ids in a column of text that may have been written by `recommend`."""
        codes, distinct = pd.factorize(cells)
        ids = np.array([self._of_cell(cell) or cell for cell in distinct.tolist()], dtype=object)
        return pd.Series(ids[codes], cells.index, object)

    def find(self, texts: Iterable[str]) -> np.ndarray:
        """0 for an unknown id."""
        return np.array([self._rows.get(text, 0) for text in texts], dtype=np.int64)

    def rows(self, given: GivenIds, lenient_in: str | None = None) -> np.ndarray:
        """An unknown id is an error, or in the list that `lenient_in` names, gets row 0."""
        if isinstance(given, pd.DataFrame):
            if self.column not in given:
                raise UserError(f"The table has no column {self.column}, only {list(given)}.")
            given = given[self.column]
        texts = id_texts(given, lenient_in or f"{self.column}s")
        rows = self.find(texts)
        if np.count_nonzero(rows) == len(rows):
            return rows
        # Our CSV, read into a data frame.
        rows[rows == 0] = self.find(
            self._of_cell(texts[at]) or "" for at in np.flatnonzero(rows == 0)
        )
        if rows.all():
            return rows
        unknown = {texts[at]: at for at in np.flatnonzero(rows == 0)[::-1]}
        places = sorted(unknown.values())
        shown = ", ".join(repr(texts[at]) + _place(given, at) for at in places[:_IDS_SHOWN])
        more = f" and {len(places) - _IDS_SHOWN:,} more" if len(places) > _IDS_SHOWN else ""
        message = f"This run does not know the {self.column} {shown}{more}"
        if lenient_in is None:
            raise UserError(f"{message}.")
        log.warning(f"{message}, in the list of {lenient_in}.")
        return rows

    def label(self, row: int) -> str:
        return self.names.get(self.texts[row], self.texts[row])


def is_nested(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)


def id_texts(given: GivenIds, what: str) -> list[str]:
    """One id or several. What would be read as something that it is not is refused."""
    if type(given) is list and set(map(type, given)) <= {str, int}:  # As in most requests.
        return list(map(str, given))
    if isinstance(given, Mapping | pd.DataFrame):
        raise UserError(f"Give the {what} as a list of ids, not a {type(given).__name__}.")
    listed = given.tolist() if isinstance(given, pd.Series) else given
    values: list[Any] = list(listed) if is_nested(listed) else [listed]  # type: ignore[arg-type]
    for kind in set(map(type, values)):
        if issubclass(kind, bool | np.bool_ | PurePath) or (
            issubclass(kind, Iterable) and not issubclass(kind, str | bytes)
        ):
            raise UserError(
                f"Among the {what} is a {kind.__name__}, which is no id. Give a list of ids, or "
                "for each user's own items, a mapping such as {'ann': ['7', '9']} or a data frame."
            )
    return list(map(cell_text, values))


def _place(given: GivenIds, at: int) -> str:
    return (
        f" ({given.index.name or 'row'} {given.index[at]})" if isinstance(given, pd.Series) else ""
    )

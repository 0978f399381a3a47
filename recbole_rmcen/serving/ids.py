"""Between a run's row numbers and the user's own ids and names."""

import logging
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from recbole_rmcen.data.cells import cell_text
from recbole_rmcen.errors import UserError

log = logging.getLogger(__name__)

GivenIds = str | int | Iterable[Any]
"""One id, several, or a data frame with a column of them."""

_IDS_SHOWN = 5


class Ids:
    """Of one kind. Row 0 is RecBole's padding, which no id finds."""

    def __init__(self, column: str, ids: list[str], names: Mapping[str, str]) -> None:
        self.column, self.names = column, names
        self.texts = np.array(ids, dtype=object)

    def __len__(self) -> int:
        return len(self.texts)

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {text: row for row, text in enumerate(self.texts) if row}

    def find(self, texts: Iterable[str]) -> np.ndarray:
        """0 for an unknown id."""
        return np.array([self._rows.get(text, 0) for text in texts], dtype=np.int64)

    def rows(self, given: GivenIds, lenient_in: str | None = None) -> np.ndarray:
        """An unknown id is an error, or in the list that `lenient_in` names, left out."""
        if isinstance(given, pd.DataFrame):
            if self.column not in given:
                raise UserError(f"The table has no column {self.column}, only {list(given)}.")
            given = given[self.column]
        listed = [given] if isinstance(given, str) or not isinstance(given, Iterable) else given
        texts = list(map(cell_text, listed.tolist() if isinstance(listed, pd.Series) else listed))
        rows = self.find(texts)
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
        return rows[rows > 0]

    def label(self, row: int) -> str:
        return self.names.get(self.texts[row], self.texts[row])


def _place(given: GivenIds, at: int) -> str:
    return (
        f" ({given.index.name or 'row'} {given.index[at]})" if isinstance(given, pd.Series) else ""
    )

"""What links the items of a history to another item, in every weighting at once."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from recbole_rmcen.core.kernels import kernel
from recbole_rmcen.core.ragged import Ragged
from recbole_rmcen.plus.channels import Table, end_to_end
from recbole_rmcen.plus.scratch import zeros
from recbole_rmcen.plus.timed.weightings import MOST_SOURCES

ORDER = "order"
"""The kind of path that goes by what follows what."""


class Link(NamedTuple):
    """A channel. Its mass is an entry of a table, or a row of that times a row of another."""

    name: str
    kind: str
    onward: str
    back: str | None = None


class Links:
    def __init__(self, listed: Sequence[Link], tables: Mapping[str, Table], n_items: int) -> None:
        self.listed = listed
        self._packed, rows, self.tables = end_to_end(tables)
        self._plan = np.array([(rows[e.onward], rows[e.back]) for e in listed], np.int64)
        self._width = max(int(self._packed.columns.max()) + 1, n_items)

    def masses(self, sources: Ragged, shares: np.ndarray, items: Ragged) -> np.ndarray:
        """A row for each pair, of each link in each weighting. `shares` has one for each source."""
        n_ways = shares.shape[1]
        out = np.zeros((len(items.values), len(self.listed) * n_ways), np.float32)
        with zeros(self._width * (n_ways + 1)) as state:
            places, sums = state[: self._width].view(np.int32), state[self._width :]
            scratch = places, sums.reshape(-1, n_ways)
            _add(*self._packed, self._plan, *scratch, *sources, shares, *items, out)
        return out


@kernel
def _add(
    rows: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    plan: np.ndarray,
    places: np.ndarray,
    sums: np.ndarray,
    own_starts: np.ndarray,
    own: np.ndarray,
    shares: np.ndarray,
    item_starts: np.ndarray,
    items: np.ndarray,
    out: np.ndarray,
) -> None:
    """`places` and `sums` have zeros, before and after. Unsigned indices spare a check."""
    n_ways = np.uint64(shares.shape[1])
    for person in range(len(item_starts) - 1):
        first, stop = item_starts[person], item_starts[person + 1]
        sources = range(
            own_starts[person], min(own_starts[person + 1], own_starts[person] + MOST_SOURCES)
        )
        for pair in range(first, stop):
            places[items[pair]] = pair + 1
        for link in range(len(plan)):
            onward, back, at = rows[plan[link, 0] :], plan[link, 1], np.uint64(link) * n_ways
            for source in sources:
                for entry in range(
                    np.uint64(onward[own[source]]), np.uint64(onward[own[source] + 1])
                ):
                    column, value = np.uint32(columns[entry]), values[entry]
                    if back >= 0:
                        for way in range(n_ways):
                            sums[column, way] += value * shares[np.uint64(source), way]
                    elif places[column]:
                        row = np.uint64(places[column] - 1)
                        for way in range(n_ways):
                            out[row, at + way] += value * shares[np.uint64(source), way]
            if back < 0:
                continue
            ends = rows[back:]
            for pair in range(first, stop):
                for entry in range(np.uint64(ends[items[pair]]), np.uint64(ends[items[pair] + 1])):
                    column, value = np.uint32(columns[entry]), values[entry]
                    for way in range(n_ways):
                        out[np.uint64(pair), at + way] += value * sums[column, way]
            for source in sources:
                for entry in range(
                    np.uint64(onward[own[source]]), np.uint64(onward[own[source] + 1])
                ):
                    for way in range(n_ways):
                        sums[np.uint32(columns[entry]), way] = 0
        for pair in range(first, stop):
            if places[items[pair]] != pair + 1:  # An item may be asked for twice.
                out[pair] = out[places[items[pair]] - 1]
        for pair in range(first, stop):
            places[items[pair]] = 0

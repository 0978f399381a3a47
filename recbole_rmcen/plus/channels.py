"""What links a history to an item: paths through other users, the KG and friends.

A channel's mass is a product of two short rows: where a step from the history leads, and where a
step to the item comes from. So a pair costs the same however large the graph is.
"""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple, Protocol

import numpy as np

from recbole_rmcen.core.kernels import summing_kernel
from recbole_rmcen.core.ragged import Ragged
from recbole_rmcen.plus.pooling import pooled, products
from recbole_rmcen.plus.scratch import zeros

USERS, MIXED, SHARED, FRIEND = "users", "mixed", "shared", "friend"
"""The kinds of path in an explanation. Channels through users are so alike that the head offsets
one with another, so only their sum is read."""
STARTS = ("shares", "rare", "friends")

_NO_TABLE = -1


class Table(NamedTuple):
    """A sparse matrix in compressed rows."""

    starts: np.ndarray
    columns: np.ndarray
    values: np.ndarray


class Channel(NamedTuple):
    name: str
    kind: str
    start: str = "shares"
    onward: str | None = None
    """The table of the step from the start. None: the start itself."""
    back: str | None = None
    """The table of the step to the item. None: the item itself."""
    returns: str | None = None
    """The diagonal table of the share that the two steps lead from an item back to itself."""


class Starts(NamedTuple):
    """Where the paths of some people start, and with what weight."""

    users: np.ndarray
    items: Ragged
    weights: np.ndarray
    """Two rows: each item's equal share of its history, and that over its popularity + 1."""
    friends: Ragged
    friend_weights: np.ndarray
    felt: tuple[Ragged, np.ndarray] | None = None
    """What `Feedback.starts` gives."""
    are_terms: bool = False
    """Whether these are the terms of one person, each with a single source."""


class Channels(Protocol):
    @property
    def listed(self) -> Sequence[Channel]: ...

    def masses(self, starts: Starts, items: Ragged) -> np.ndarray:
        """Channels by pairs. Each is a sum over its start, so a score can be traced to that."""


class VectorChannels(NamedTuple):
    """Channels whose tables are dense and of low rank, each over a span of the same columns."""

    listed: Sequence[Channel]
    onward: np.ndarray
    back: np.ndarray
    spans: np.ndarray

    def masses(self, starts: Starts, items: Ragged) -> np.ndarray:
        sums = pooled(*starts.items, starts.weights[0], self.onward)
        return products(sums, *items, self.back, self.spans)


class TableChannels:
    def __init__(
        self, listed: Sequence[Channel], tables: Mapping[str, Table], n_items: int
    ) -> None:
        """The tables are laid end to end, so that one loop serves any list of channels."""
        used = {name for each in listed for name in (each.onward, each.back, each.returns)}
        own = {name: table for name, table in tables.items() if name in used}
        self._packed, rows, views = end_to_end(own)
        self.listed, self.tables = listed, {**tables, **views}
        widths = {name: int(table.columns.max(initial=0)) + 1 for name, table in own.items()}

        # Where a start leads is spread out in a region of a state, once for all its channels.
        sizes: dict[tuple[str, str | None], int] = {}
        for each in listed:
            ends = (widths[name] if name else n_items for name in (each.onward, each.back))
            sizes[each.start, each.onward] = max(sizes.get((each.start, each.onward), 0), *ends)
            if each.returns:
                sizes[each.start, None] = max(sizes.get((each.start, None), 0), n_items)
        offsets = dict(zip(sizes, accumulate(sizes.values(), initial=0), strict=False))
        spreads = [(STARTS.index(start), rows[step], at) for (start, step), at in offsets.items()]
        reads = [
            (offsets[start, onward], rows[back], rows[returns], offsets.get((start, None), 0))
            for _, _, start, onward, back, returns in listed
        ]
        self._plan = (
            np.array(spreads, np.int64).reshape(-1, 3),
            np.array(reads, np.int64).reshape(-1, 4),
        )
        self._size = sum(sizes.values())

    def masses(self, starts: Starts, items: Ragged) -> np.ndarray:
        sources = (*starts.items, starts.weights, *starts.friends, starts.friend_weights)
        with zeros(self._size) as state:
            return _masses(*self._packed, *self._plan, state, *sources, *items)


def end_to_end(
    tables: Mapping[str, Table],
) -> tuple[Table, dict[str | None, int], dict[str, Table]]:
    """One table of all rows; the first row of each there; and each as a view of it.

    Its first entry is in no row, and keeps it from being empty.
    """
    first_rows: dict[str | None, int] = {None: _NO_TABLE}
    columns = np.concatenate([np.zeros(1, np.int32), *(each.columns for each in tables.values())])
    values = np.concatenate([np.zeros(1, np.float32), *(each.values for each in tables.values())])
    starts, views, n_rows, size = [np.ones(1, np.int64)], {}, 0, 1
    for name, table in tables.items():
        entries = slice(size, size + len(table.columns))
        first_rows[name], views[name] = (
            n_rows,
            Table(table.starts, columns[entries], values[entries]),
        )
        starts.append(table.starts[1:] + size)
        n_rows, size = n_rows + len(table.starts) - 1, entries.stop
    return Table(np.concatenate(starts), columns, values), first_rows, views


@summing_kernel
def _masses(
    rows: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    spreads: np.ndarray,
    reads: np.ndarray,
    state: np.ndarray,
    own_starts: np.ndarray,
    own: np.ndarray,
    own_weights: np.ndarray,
    friend_starts: np.ndarray,
    friends: np.ndarray,
    friend_weights: np.ndarray,
    item_starts: np.ndarray,
    items: np.ndarray,
) -> np.ndarray:
    """Unsigned indices spare Numba its check for negative ones."""

    def spread(person: int, wipes: bool) -> None:
        for at in range(len(spreads)):
            start, onward, region = spreads[at, 0], spreads[at, 1], state[spreads[at, 2] :]
            starts, sources = (own_starts, own) if start < 2 else (friend_starts, friends)
            for place in range(starts[person], starts[person + 1]):
                weight = own_weights[start, place] if start < 2 else friend_weights[place]
                if onward < 0:
                    region[sources[place]] = 0 if wipes else weight
                    continue
                row = onward + sources[place]
                for entry in range(np.uint64(rows[row]), np.uint64(rows[row + 1])):
                    column = np.uint32(columns[entry])
                    if wipes:
                        region[column] = 0
                    else:
                        region[column] += weight * values[entry]

    found, last = np.empty((len(reads), len(items)), np.float32), np.uint64(len(values) - 1)
    for person in range(len(item_starts) - 1):
        first, stop = np.uint64(item_starts[person]), np.uint64(item_starts[person + 1])
        spread(person, False)
        for at in range(len(reads)):
            region, back, returns = state[reads[at, 0] :], reads[at, 1], reads[at, 2]
            if back < 0:
                for pair in range(first, stop):
                    found[at, pair] = region[np.uint32(items[pair])]
                continue
            ends, started = rows[back:], state[reads[at, 3] :]
            # This loop has no branch to wait for, so the memory fetches all rows at once.
            for pair in range(first, stop):
                front = min(np.uint64(ends[np.uint32(items[pair])]), last)
                found[at, pair] = values[front] + columns[front]
            for pair in range(first, stop):
                item, mass = np.uint32(items[pair]), 0.0
                for entry in range(np.uint64(ends[item]), np.uint64(ends[item + 1])):
                    mass += np.float64(values[entry] * region[np.uint32(columns[entry])])
                if returns >= 0 and started[item] > 0:
                    mass = max(mass - np.float64(values[rows[returns] + item] * started[item]), 0.0)
                found[at, pair] = mass
        spread(person, True)
    return found

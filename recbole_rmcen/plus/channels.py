"""What links a history to an item: paths through other users, the KG and friends.

A channel's mass is a product of two short rows: where a step from the history leads, and where a
step to the item comes from. So a pair costs the same however large the graph is.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from recbole_rmcen.core.kernels import kernel
from recbole_rmcen.core.ragged import Ragged
from recbole_rmcen.plus.pooling import pooled, products
from recbole_rmcen.plus.scratch import zeros

USERS, MIXED, SHARED, FRIEND = "users", "mixed", "shared", "friend"
"""The kinds of path in an explanation. Channels through users are so alike that the head offsets
one with another, so only their sum is read."""
STARTS = ("shares", "rare", "friends")

_LANES = 4
"""Channels that end with the same step share one pass over its rows, so many at a time."""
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
    are_terms: bool = False
    """Whether these are the terms of one person, each with a single item or friend."""


class Channels(Protocol):
    @property
    def listed(self) -> Sequence[Channel]: ...

    def masses(self, starts: Starts, items: Ragged) -> np.ndarray:
        """Pairs by channels. Each is a sum over its start, so a score can be traced to that."""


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
        self._packed, first_rows, views = _end_to_end(own)
        self.listed, self.tables = listed, {**tables, **views}
        widths = {name: int(table.columns.max(initial=0)) + 1 for name, table in own.items()}

        # Where the starts lead is spread out in a state. Each step back has a region of it, and
        # each of its channels a lane there. The first two lanes hold the items' own weights.
        backs: list[str | None] = [None]
        n_lanes, sizes = [2], [n_items]
        plan = [[lane, _NO_TABLE, 0, lane, _NO_TABLE] for lane in range(2)]
        for each in listed:
            free = (
                at for at, back in enumerate(backs) if back == each.back and n_lanes[at] < _LANES
            )
            if (region := next(free, len(backs))) == len(backs):
                backs, n_lanes, sizes = [*backs, each.back], [*n_lanes, 0], [*sizes, 0]
            ends = (widths[name] if name else n_items for name in (each.onward, each.back))
            sizes[region] = max(sizes[region], *ends)
            onward, returns = first_rows[each.onward], first_rows[each.returns]
            plan.append([STARTS.index(each.start), onward, region, n_lanes[region], returns])
            n_lanes[region] += 1
        self._plan, self._size = np.array(plan, np.int64), sum(sizes)
        offsets = np.cumsum([0, *sizes[:-1]], dtype=np.int64)
        self._regions = np.column_stack([offsets, [first_rows[back] for back in backs]])

    def masses(self, starts: Starts, items: Ragged) -> np.ndarray:
        sources = (*starts.items, starts.weights, *starts.friends, starts.friend_weights)
        with zeros(self._size * _LANES) as state:
            lanes = state.reshape(-1, _LANES)
            return _masses(*self._packed, self._plan, self._regions, lanes, *sources, *items)


def _end_to_end(
    tables: Mapping[str, Table],
) -> tuple[Table, dict[str | None, int], dict[str, Table]]:
    """One table of all rows; the first row of each there; and each as a view of it."""
    first_rows: dict[str | None, int] = {None: _NO_TABLE}
    columns = np.concatenate([np.zeros(0, np.int32), *(each.columns for each in tables.values())])
    values = np.concatenate([np.zeros(0, np.float32), *(each.values for each in tables.values())])
    starts, views, n_rows, size = [np.zeros(1, np.int64)], {}, 0, 0
    for name, table in tables.items():
        entries = slice(size, size + len(table.columns))
        first_rows[name], views[name] = (
            n_rows,
            Table(table.starts, columns[entries], values[entries]),
        )
        starts.append(table.starts[1:] + size)
        n_rows, size = n_rows + len(table.starts) - 1, entries.stop
    return Table(np.concatenate(starts), columns, values), first_rows, views


@kernel
def _masses(
    rows: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    plan: np.ndarray,
    regions: np.ndarray,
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
    zero = np.float32(0)

    def spread(person: int, keep: np.float32) -> None:
        """With a `keep` of 0, it wipes what it spread before."""
        for channel in range(len(plan)):
            start, onward, lane = plan[channel, 0], plan[channel, 1], np.uint32(plan[channel, 3])
            region = state[regions[plan[channel, 2], 0] :]
            starts, sources = (own_starts, own) if start < 2 else (friend_starts, friends)
            for at in range(starts[person], starts[person + 1]):
                weight = own_weights[start, at] if start < 2 else friend_weights[at]
                if onward < 0:
                    region[sources[at], lane] = keep * weight
                    continue
                row = onward + sources[at]
                for entry in range(np.uint64(rows[row]), np.uint64(rows[row + 1])):
                    column = np.uint32(columns[entry])
                    region[column, lane] = keep * (region[column, lane] + weight * values[entry])

    found = np.empty((len(items), len(plan) - 2), np.float32)
    sums = np.empty((len(regions), _LANES), np.float32)
    for person in range(len(item_starts) - 1):
        spread(person, np.float32(1))
        for pair in range(item_starts[person], item_starts[person + 1]):
            item = items[pair]
            for at in range(len(regions)):
                offset, back = regions[at, 0], regions[at, 1]
                if back < 0:
                    for lane in range(_LANES):
                        sums[at, lane] = state[offset + item, lane]
                    continue
                a = b = c = d = zero
                for entry in range(np.uint64(rows[back + item]), np.uint64(rows[back + item + 1])):
                    value, row = values[entry], np.uint64(offset + columns[entry])
                    a += value * state[row, 0]
                    b += value * state[row, 1]
                    c += value * state[row, 2]
                    d += value * state[row, 3]
                sums[at, 0], sums[at, 1], sums[at, 2], sums[at, 3] = a, b, c, d
            for channel in range(2, len(plan)):
                mass, returns = sums[plan[channel, 2], plan[channel, 3]], plan[channel, 4]
                if returns >= 0 and sums[0, 0] > 0:
                    mass = max(
                        mass - values[rows[returns] + item] * sums[0, plan[channel, 0]], zero
                    )
                found[pair, channel - 2] = mass
        spread(person, zero)
    return found

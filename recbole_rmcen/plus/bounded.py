"""Channels for data on which a walk over the whole graph for each user would take too long.

Each is a product of two short sparse rows: where a step from the history leads, and where a step
to the item comes from. So one pair costs the same however large the graph is.
"""

from collections.abc import Iterator
from functools import cached_property
from threading import Lock
from typing import NamedTuple, cast

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn

from recbole_rmcen.ops.sparse import SparseMatrix, row_means
from recbole_rmcen.plus.channels import FRIENDS, USERS, Channels, Kind
from recbole_rmcen.plus.kg_paths import KinStep
from recbole_rmcen.plus.pruning import largest, pruned_product, row_products, thinned

_MOST_ONWARD = 256
"""A step through a user or an entity with more items goes on to only this many of them."""
_ENTRIES_IN_ALL, _FEWEST_NEIGHBOURS, _MOST_NEIGHBOURS = 32_000_000, 32, 256
_USERS_AT_ONCE = 512
_MAKING = Lock()


def n_neighbours(n_items: int) -> int:
    """How many items a step from an item leads to."""
    return min(max(_ENTRIES_IN_ALL // n_items, _FEWEST_NEIGHBOURS), _MOST_NEIGHBOURS)


class _Meeting(NamedTuple):
    kind: Kind
    start: str
    """`shares`, `rare` or `friends`."""
    onward: sp.csr_array | None
    """A row for each item, or for each friend. None: the start itself."""
    back: sp.csr_array | None
    """A row for each item. None: the item itself."""


class BoundedChannels(Channels):
    def _prepare_paths(self) -> None:
        history, kin = self.history.astype(np.float32), self.kinship.by_any
        self._meetings: list[_Meeting] = []
        add = self._meetings.append
        n_kept = n_neighbours(self.n_items)
        to_items = row_means(thinned(history, _MOST_ONWARD)).astype(np.float32)
        self._step = step = pruned_product(
            row_means(history.T).astype(np.float32), to_items, n_kept, 1 / self._root_degrees
        )
        # A walk is as likely as its reverse, but for the degrees at its ends.
        degrees = np.maximum(history.sum(0), 1)
        back = sp.diags_array(degrees) @ step @ sp.diags_array(1 / degrees)
        if "cooccurrence" in self.groups:
            for ends in ((step, None), (None, back), (step, back)):
                add(_Meeting(USERS, "shares", *ends))
        if "knowledge" in self.groups:
            add(_Meeting(kin, "shares", *kin.ends))
            add(_Meeting(kin, "rare", *kin.ends))
            for each in self.kinship.steps_by_relation:
                add(_Meeting(each, "shares", *each.ends))
            if "cooccurrence" in self.groups:
                there, from_kin = kin.ends
                add(_Meeting("mixed", "shares", pruned_product(step, there, n_kept), from_kin))
                add(_Meeting("mixed", "shares", there, pruned_product(back, from_kin, n_kept)))
        if "neighbours" in self.groups:
            add(_Meeting(USERS, "rare", step, None))
        if self.friends is not None:
            add(_Meeting(FRIENDS, "friends", to_items, None))
            add(_Meeting(FRIENDS, "friends", to_items, back))
        self._tastes_by_item = np.ascontiguousarray(self._tastes.T)
        self._operators = nn.ModuleDict()

    def nearest(self, users: np.ndarray, n_items: int) -> sp.csr_array:
        """Users by items: of those that each lacks, the ones that either step gives the most."""
        own = self.history[users].astype(np.float32)
        reached = (own @ step for step in (self._step, self._kin_step))
        return sum(largest(each - each.multiply(own), n_items) for each in reached)

    @cached_property
    def _kin_step(self) -> sp.csr_array:
        there, back = self.kinship.by_any.ends
        onward = thinned(back.T.tocsr(), _MOST_ONWARD)
        return pruned_product(there, onward, n_neighbours(self.n_items), self._root_degrees)

    def users_for_pairs(self) -> int:
        return _USERS_AT_ONCE

    def masses(
        self, users: np.ndarray, rows: np.ndarray, items: np.ndarray
    ) -> tuple[Tensor, Tensor]:
        shares = row_means(self.history[users]).astype(np.float32)
        starts = {"shares": shares, "rare": self._over_roots(shares, 2)}
        if self.friends is not None:
            starts["friends"] = row_means(self.friends[users])
        reached, masses = {}, []
        for kind, start, onward, back in self._meetings:
            if (key := (start, id(onward))) not in reached:
                reached[key] = starts[start] if onward is None else starts[start] @ onward
            mass = row_products(reached[key], rows, back, items)
            if isinstance(kind, KinStep):
                own = row_products(starts[start], rows, None, items)
                mass = kind.without_returns(mass, items, own)
            masses.append(mass)

        basis = self.basis.cpu().numpy()
        weights = self._over_roots(shares, 1) @ basis
        for kept in self.spectrum_ranks():
            projected = np.einsum("pr,pr->p", weights[rows, :kept], basis[items, :kept])
            masses.append(projected * self.spectrum_scales(items))
        tastes = self.tastes(self.traits.new_tensor(shares @ self._tastes_by_item).T, users)
        return self.traits.new_tensor(np.reshape(masses, (-1, len(rows)))), tastes[:, rows]

    def _over_roots(self, shares: sp.csr_array, power: int) -> sp.csr_array:
        values = (shares.data / self._root_degrees[shares.indices] ** power).astype(np.float32)
        return sp.csr_array((values, shares.indices, shares.indptr), shares.shape)

    def _channels(
        self, shares: Tensor, friends: Tensor | None, themselves: tuple[Tensor, Tensor]
    ) -> Iterator[tuple[Kind, Tensor]]:
        starts = {"shares": shares, "rare": shares / self.root_degrees**2, "friends": friends}
        for kind, start, onward, back in self._meetings:
            table = starts[start]
            assert table is not None
            if isinstance(kind, KinStep):
                yield kind, kind(table)
                continue
            if onward is not None:
                table = self._operator(onward).backwards(table)
            yield kind, table if back is None else self._operator(back)(table)
        yield from self.spectrum(shares)

    def _operator(self, matrix: sp.csr_array) -> SparseMatrix:
        """Made only when all items are scored, which training on a large catalogue never does."""
        with _MAKING, torch.inference_mode(False):
            if (name := str(id(matrix))) not in self._operators:
                self._operators[name] = SparseMatrix(matrix).to(self.basis.device)
        return cast(SparseMatrix, self._operators[name])

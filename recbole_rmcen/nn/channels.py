"""What links a history to each item: paths through other users, the KG and friends."""

from collections.abc import Collection, Iterator
from typing import Literal, NamedTuple

import numpy as np
import scipy.sparse as sp
import torch
from sklearn.utils.extmath import randomized_svd
from torch import Tensor, nn

from recbole_rmcen.nn.sparse import SparseMatrix, row_means

Group = Literal["cooccurrence", "neighbours", "knowledge", "spectrum", "taste", "traits"]

_MAX_RANK = 128
_BASIS_NUMBERS_PER_ROW = 5
"""Sparse data supports a low rank only: its factors hold at most this many numbers per row."""
_SMALLEST_SHARE = 1e-3
"""Of an even spread over the items. The head sees about the log of a channel's mass above this."""
_NEIGHBOUR_POWER = 4


class Kinship(nn.Module):
    """One step from an item to an entity next to it, and on to another item next to that.

    An item counts as next to itself, so a triple between two items links them too.
    """

    returns: Tensor

    def __init__(self, triples: np.ndarray, n_items: int, n_entities: int) -> None:
        super().__init__()
        heads, tails, own = triples[:, 0], triples[:, 2], np.arange(n_items)
        ends = np.r_[heads, tails], np.r_[tails, heads]
        edges = sp.csr_array((np.ones(len(ends[0])), ends), shape=(n_entities,) * 2).sign()
        around = edges[:n_items]
        self.degrees = around.sum(1)
        self.neighbour_degrees = row_means(around) @ np.log1p(edges.sum(1))

        itself = sp.csr_array((np.ones(n_items), (own, own)), shape=around.shape)
        shared = (around + itself).sign()
        shared = shared[:, shared.sum(0) > 1]
        self._there, self._back = row_means(shared).T, row_means(shared.T).T
        self.step = nn.Sequential(*map(SparseMatrix.from_scipy, (self._there, self._back)))
        self._returns = self._back.multiply(self._there.T).sum(1)
        # A little more than returns, so that rounding leaves no mass where there is none.
        self.register_buffer("returns", _column(self._returns * (1 + 1e-5)), persistent=False)

    def forward(self, masses: Tensor) -> Tensor:
        return self.step(masses).addcmul_(self.returns, masses, value=-1).relu_()

    def of_vector(self, masses: np.ndarray) -> np.ndarray:
        return np.maximum(self._back @ (self._there @ masses) - self._returns * masses, 0)


class Evidence(NamedTuple):
    """For a few users."""

    channels: list[Tensor]
    """Each is items by users."""
    tastes: Tensor
    """Kinds by users."""


class Channels(nn.Module):
    """All that the head knows follows from `history`, the KG and the friendships.

    Each channel but those of friends is a sum over the items of a history, and no matrix of
    items by items is formed.
    """

    basis: Tensor
    traits: Tensor
    item_tastes: Tensor
    root_degrees: Tensor

    def __init__(
        self,
        history: sp.csr_array,
        kinship: Kinship,
        friends: sp.csr_array | None,
        groups: Collection[Group],
    ) -> None:
        super().__init__()
        self.history, self.kinship, self.groups = history, kinship, groups
        self.n_users, self.n_items = history.shape
        activity, popularity = history.sum(1), history.sum(0)
        self.to_users = SparseMatrix.from_scipy(row_means(history.T).T)
        self.to_items = SparseMatrix.from_scipy(row_means(history).T)
        self._cosines = sp.diags_array(np.maximum(activity, 1) ** -0.5) @ history
        self.cosines = SparseMatrix.from_scipy(self._cosines)
        self.to_friends = None if friends is None else SparseMatrix.from_scipy(row_means(friends).T)

        rank = _BASIS_NUMBERS_PER_ROW * history.nnz // sum(history.shape)
        rank = min(max(rank, 1), _MAX_RANK, *history.shape) * ("spectrum" in groups)
        self.register_buffer("basis", torch.zeros(self.n_items, rank))
        self._root_degrees = np.sqrt(popularity + 1)

        traits = [np.log1p(popularity)]
        if "traits" in groups:
            traits += [
                np.log((history.T @ np.log1p(activity) + 1) / (popularity + 0.5)),
                np.log(row_means(history).sum(0) + _SMALLEST_SHARE),
            ]
        # How many others have an item: for a new user, then for one who is counted in `history`.
        others = np.stack([popularity, np.maximum(popularity - 1, 0)])
        tastes = [np.log1p(others), others == 0]
        if "knowledge" in groups:
            kin = kinship.of_vector(popularity / max(popularity.mean(), 1e-9))
            of_kg = [np.log(kin + _SMALLEST_SHARE), np.log1p(kinship.degrees)]
            of_kg += [kinship.neighbour_degrees]
            traits += of_kg
            tastes += [np.stack([trait, trait]) for trait in of_kg]
        constants = {
            "traits": np.stack(traits),
            "item_tastes": np.reshape(tastes if "taste" in groups else [], (-1, self.n_items)),
            "root_degrees": self._root_degrees[:, None],
        }
        for name, array in constants.items():
            self.register_buffer(name, _floats(array), persistent=False)

    def fit_basis(self, seed: int) -> None:
        """The leading right singular vectors of the degree-normalised history."""
        if rank := self.basis.shape[1]:
            normalised = (self._cosines @ sp.diags_array(1 / self._root_degrees)).astype(np.float32)
            vectors = randomized_svd(normalised, rank, n_iter=3, random_state=seed)[2]
            self.basis.copy_(torch.from_numpy(vectors.T))

    def histories(self, users: np.ndarray) -> Tensor:
        """Items by users."""
        columns, items = self.history[users].nonzero()
        table = self.traits.new_zeros(self.n_items, len(users))
        table[items, columns] = 1
        return table

    def forward(self, histories: Tensor, users: Tensor) -> Evidence:
        """`users` says whose each history is. User 0, the padding, stands for someone new."""
        shares = histories / histories.sum(0).clamp_min(1)
        of_new, of_known = (self.item_tastes @ shares).view(-1, 2, len(users)).unbind(1)
        themselves = users, torch.arange(len(users), device=users.device)
        return Evidence(list(self._channels(shares, themselves)), of_known.where(users > 0, of_new))

    def features(self, masses: Tensor, tastes: Tensor, items: Tensor) -> Tensor:
        """The head's input, with the kinds first. The other dimensions are broadcast."""
        squashed = masses.abs().mul_(self.n_items / _SMALLEST_SHARE).log1p_().copysign_(masses)
        parts = (squashed, tastes, self.traits[:, items])
        shape = torch.broadcast_shapes(*(part.shape[1:] for part in parts))
        return torch.cat([part.expand(len(part), *shape) for part in parts])

    def _channels(self, shares: Tensor, themselves: tuple[Tensor, Tensor]) -> Iterator[Tensor]:
        def others(of_users: Tensor) -> Tensor:
            """A path through the user would only lead back to the history."""
            return of_users.index_put_(themselves, of_users.new_zeros(()))

        def cooccur(masses: Tensor) -> Tensor:
            return self.to_items(others(self.to_users(masses)))

        if "cooccurrence" in self.groups:
            yield (once := cooccur(shares))
            yield (twice := cooccur(once))
            yield cooccur(twice)
        if "knowledge" in self.groups:
            yield (kin := self.kinship(shares))
            if "cooccurrence" in self.groups:
                yield self.kinship(once)
                yield (near_kin := cooccur(kin))
                yield self.kinship(near_kin)
        if "neighbours" in self.groups:
            likeness = others(self.cosines(shares))
            likeness /= likeness.amax(0).clamp_min(1e-30)
            votes = self.cosines.transposed_times(likeness.pow_(_NEIGHBOUR_POWER))
            yield votes / votes.sum(0).clamp_min(1e-30)
        if "spectrum" in self.groups:
            rank = self.basis.shape[1]
            # These sums have both signs, so their small values are noise and stay unmagnified.
            weights = self.basis.T @ (shares / self.root_degrees) * _SMALLEST_SHARE
            for kept in (rank // 8, 3 * rank // 8, rank):
                yield (self.basis[:, :kept] @ weights[:kept]).mul_(self.root_degrees)
        if self.to_friends is not None:
            start = shares.new_zeros(self.n_users, shares.shape[1])
            friends = self.to_friends(start.index_put_(themselves, start.new_ones(())))
            yield (of_friends := self.to_items(friends))
            yield self.to_items(others(self.to_friends(friends)))
            yield cooccur(of_friends)


def _floats(array: np.ndarray) -> Tensor:
    return torch.tensor(array, dtype=torch.get_default_dtype())


def _column(array: np.ndarray) -> Tensor:
    return _floats(array)[:, None]

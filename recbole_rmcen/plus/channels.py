"""What links a history to each item: paths through other users, the KG and friends."""

from collections.abc import Callable, Collection, Iterator
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
import scipy.sparse as sp
import torch
from sklearn.utils.extmath import randomized_svd
from torch import Tensor, nn

from recbole_rmcen.ops.sparse import SparseMatrix, row_means
from recbole_rmcen.ops.threads import each_block
from recbole_rmcen.plus.kg_paths import Kinship, KinStep

Group = Literal["cooccurrence", "neighbours", "knowledge", "spectrum", "taste", "traits"]
Kind = str | KinStep
"""What a channel's paths are called in an explanation, or the one step that they take."""
FRIENDS = "friend"
USERS = "users"
"""These channels are so alike that the head offsets one with another. Only their sum is read."""

_MAX_RANK = 128
_BASIS_NUMBERS_PER_ROW = 5
"""Sparse data supports a low rank only: its factors hold at most this many numbers per row."""
_SMALLEST_SHARE = 1e-3
"""Of an even spread over the items. The head sees about the log of a channel's mass above this."""
_FLOATS_IN_A_TABLE = {"cpu": 1 << 22, "cuda": 1 << 26}
_USERS_AT_ONCE = {"cpu": 64, "cuda": 4096}


class Evidence(NamedTuple):
    """For a few users."""

    channels: list[Tensor]
    """Each is items by users."""
    tastes: Tensor
    """Kinds by users."""
    kinds: list[Kind]


class Channels(nn.Module):
    """All that the head knows follows from `history`, the KG and the friendships.

    Each channel but those of friends is a sum over the items of a history (for `neighbours`,
    once the users' weights are fixed), so a score can be traced to them.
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
        self.history, self.kinship, self.friends, self.groups = history, kinship, friends, groups
        self.n_users, self.n_items = history.shape
        activity, popularity = history.sum(1), history.sum(0)
        self._cosines = sp.diags_array(np.maximum(activity, 1) ** -0.5) @ history
        self.to_friends = None if friends is None else SparseMatrix(row_means(friends).T)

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
            kin = kinship.by_any.of_vector(popularity / max(popularity.mean(), 1e-9))
            of_kg = [np.log(kin + _SMALLEST_SHARE), np.log1p(kinship.degrees)]
            of_kg += [kinship.neighbour_degrees]
            traits += of_kg
            tastes += [np.stack([trait, trait]) for trait in of_kg]
        self._tastes = np.reshape(tastes if "taste" in groups else [], (-1, self.n_items))
        constants = {
            "traits": np.stack(traits),
            "item_tastes": self._tastes,
            "root_degrees": self._root_degrees[:, None],
        }
        for name, array in constants.items():
            tensor = torch.tensor(array, dtype=torch.get_default_dtype())
            self.register_buffer(name, tensor, persistent=False)
        self._prepare_paths()

    def _prepare_paths(self) -> None:
        self.to_users = SparseMatrix(row_means(self.history.T).T)
        self.to_items = SparseMatrix(row_means(self.history).T)
        self.cosines = SparseMatrix(self._cosines)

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

    def history_of(self, items: np.ndarray) -> Tensor:
        """As `histories`, for one that is given."""
        table = self.traits.new_zeros(self.n_items, 1)
        table[items] = 1
        return table

    def shares(self, histories: Tensor) -> Tensor:
        return histories / histories.sum(0).clamp_min(1)

    def friends_of(self, users: Tensor) -> Tensor | None:
        """All users by these users."""
        if self.to_friends is None:
            return None
        start = self.traits.new_zeros(self.n_users, len(users))
        return self.to_friends(start.index_put_(_themselves(users), start.new_ones(())))

    def forward(self, histories: Tensor, users: Tensor) -> Evidence:
        """`users` says whose each history is. User 0, the padding, stands for someone new."""
        return self.evidence(self.shares(histories), self.friends_of(users), users)

    def evidence(self, shares: Tensor, friends: Tensor | None, users: Tensor) -> Evidence:
        found = list(self._channels(shares, friends, _themselves(users)))
        tastes = self.tastes(self.item_tastes @ shares, users)
        return Evidence([table for _, table in found], tastes, [kind for kind, _ in found])

    def of_users(self, users: np.ndarray) -> Evidence:
        return self(self.histories(users), torch.as_tensor(users, device=self.basis.device))

    def users_at_once(self) -> int:
        device = self.basis.device.type
        fitting = _FLOATS_IN_A_TABLE[device] // max(self.n_users, self.n_items)
        return min(max(fitting // 8 * 8, 8), _USERS_AT_ONCE[device])

    @cached_property
    def n_features(self) -> int:
        padding = np.zeros(1, dtype=int)
        return len(self.of_pairs(padding, padding))

    def of_pairs(
        self, users: np.ndarray, items: np.ndarray, then: Callable[[Tensor], Tensor] = torch.detach
    ) -> Tensor:
        """Features by pairs, or what `then` makes of them. Each user's walks are taken once."""
        order = np.argsort(users, kind="stable")
        distinct, rows = np.unique(users[order], return_inverse=True)
        step, device = self.users_for_pairs(), self.basis.device

        def work(first: int) -> tuple[np.ndarray, Tensor]:
            part = slice(*np.searchsorted(rows, [first, first + step]))
            its = items[order[part]]
            masses, tastes = self.masses(distinct[first : first + step], rows[part] - first, its)
            found = then(self.features(masses, tastes, torch.as_tensor(its)))
            return order[part], found.t().contiguous()

        table = None
        for pairs, found in each_block(work, range(0, len(distinct), step), device):
            if table is None:
                table = torch.empty(len(users), *found.shape[1:], dtype=found.dtype, device=device)
            table.index_copy_(0, torch.as_tensor(pairs, device=device), found)
        return then(self.traits.new_empty(self.n_features, 0)) if table is None else table.t()

    def users_for_pairs(self) -> int:
        return self.users_at_once()

    def masses(
        self, users: np.ndarray, rows: np.ndarray, items: np.ndarray
    ) -> tuple[Tensor, Tensor]:
        """The masses and the tastes of users[rows] with `items`, each as kinds by pairs."""
        evidence, device = self.of_users(users), self.basis.device
        places = torch.as_tensor(items * len(users) + rows, device=device)
        masses = stacked(
            [table.ravel().index_select(0, places) for table in evidence.channels], places
        )
        return masses, evidence.tastes.index_select(1, torch.as_tensor(rows, device=device))

    def tastes(self, means: Tensor, users: Tensor | np.ndarray) -> Tensor:
        """Kinds by users, from the means of `item_tastes` over their histories."""
        of_new, of_known = means.reshape(-1, 2, len(users)).unbind(1)
        return of_known.where(torch.as_tensor(users, device=means.device) > 0, of_new)

    def tastes_of_items(self, user: int) -> Tensor:
        """Kinds by items. A history's tastes are the mean of its items'."""
        return self.item_tastes.view(-1, 2, self.n_items)[:, int(user > 0)]

    def usual_tastes(self) -> Tensor:
        """Kinds by 1: the mean over the users who have a history."""
        shares = row_means(self.history).sum(0)
        return self.tastes_of_items(1) @ self.traits.new_tensor(shares / shares.sum())[:, None]

    def features(self, masses: Tensor, tastes: Tensor, items: Tensor) -> Tensor:
        """The head's input, with the kinds first. The other dimensions are broadcast."""
        squashed = masses.abs().mul_(self.n_items / _SMALLEST_SHARE).log1p_().copysign_(masses)
        parts = (squashed, tastes, self.traits[:, items])
        shape = np.broadcast_shapes(*(part.shape[1:] for part in parts))  # torch's imports SymPy.
        return torch.cat([part.expand(len(part), *shape) for part in parts])

    def spectrum(self, shares: Tensor) -> Iterator[tuple[Kind, Tensor]]:
        weights = self.basis.T @ (shares / self.root_degrees)
        scales = self.root_degrees * _SMALLEST_SHARE
        for kept in self.spectrum_ranks():
            yield USERS, (self.basis[:, :kept] @ weights[:kept]).mul_(scales)

    def spectrum_ranks(self) -> list[int]:
        rank = self.basis.shape[1]
        return [rank // 8, 3 * rank // 8, rank] if "spectrum" in self.groups else []

    def spectrum_scales(self, items: np.ndarray) -> np.ndarray:
        """These sums have both signs, so their small values are noise and stay unmagnified."""
        return self._root_degrees[items] * _SMALLEST_SHARE

    def _channels(
        self, shares: Tensor, friends: Tensor | None, themselves: tuple[Tensor, Tensor]
    ) -> Iterator[tuple[Kind, Tensor]]:
        def others(of_users: Tensor) -> Tensor:
            """A path through the user would only lead back to the history."""
            return of_users.index_put_(themselves, of_users.new_zeros(()))

        def cooccur(masses: Tensor) -> Tensor:
            return self.to_items(others(self.to_users(masses)))

        def votes(masses: Tensor, power: int) -> Tensor:
            """To the gradient, all but one factor is constant, so a vote stays a sum over items."""
            likeness = others(self.cosines(masses))
            likeness /= likeness.detach().amax(0).clamp_min(1e-30)
            given = self.cosines.backwards(likeness.mul_(likeness.detach().pow(power - 1)))
            return given.div_(given.detach().sum(0).clamp_min(1e-30))

        kin, rare = self.kinship.by_any, shares / self.root_degrees
        first_steps = []
        if "cooccurrence" in self.groups:
            first_steps.append(once := cooccur(shares))
            for table in (once, twice := cooccur(once), cooccur(twice)):
                yield USERS, table
        if "knowledge" in self.groups:
            first_steps.append(of_kin := kin(shares))
            yield from ((kin, of_kin), (kin, kin(rare / self.root_degrees)))
            yield from ((step, step(shares)) for step in self.kinship.steps_by_relation)
            if "cooccurrence" in self.groups:
                for table in (kin(once), near_kin := cooccur(of_kin), kin(near_kin)):
                    yield "mixed", table
        if "neighbours" in self.groups:
            yield from ((USERS, votes(shares, 4)), (USERS, votes(rare, 2)))
            if first_steps:
                yield USERS, votes(sum(first_steps[1:], first_steps[0]), 3)
        yield from self.spectrum(shares)
        if self.to_friends is not None:
            yield FRIENDS, (of_friends := self.to_items(friends))
            yield FRIENDS, self.to_items(others(self.to_friends(friends)))
            yield FRIENDS, cooccur(of_friends)


def stacked(tables: list[Tensor], like: Tensor) -> Tensor:
    return torch.stack(tables) if tables else torch.empty(0, *like.shape, device=like.device)


def _themselves(users: Tensor) -> tuple[Tensor, Tensor]:
    return users, torch.arange(len(users), device=users.device)

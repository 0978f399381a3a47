"""Which entities each user and item reaches at each hop, and with what weight (Eq. 1-4)."""

from collections.abc import Iterator
from itertools import islice
from typing import cast

import scipy.sparse as sp
from torch import Tensor, nn

from recbole_rmcen.core.graph import Subgraph
from recbole_rmcen.core.rows import item_baskets
from recbole_rmcen.ops.sparse import SparseMatrix, first_rows
from recbole_rmcen.rmcen.neighbourhood import heads_by_hop, reached

Factors = tuple[SparseMatrix, Tensor]


class Reach(nn.Module):
    """`user_seeds` sums a table of items over each user's seeds, and `item_seeds` after
    `for_item_seeds` over each item's.

    Given a table of head entities, the module yields the sums over what users and items reach,
    for hop 1, then for hop 2, and so on. Each is left as two factors, so that a caller can take
    only some rows of their product.
    """

    item_seeds: SparseMatrix
    for_item_seeds: nn.Module

    def __init__(self, history: sp.csr_array, graph: Subgraph, hops: int) -> None:
        super().__init__()
        self.hops = hops
        self.n_items = graph.n_items
        self.user_seeds = SparseMatrix(history)
        self.steps = graph.steps()

    def _from_seeds(self, table: Tensor) -> tuple[Factors, Factors]:
        items = first_rows(table, self.n_items)
        return (self.user_seeds, items), (self.item_seeds, self.for_item_seeds(items))


class Walks(Reach):
    """An entity counts by the walks that lead to it.

    Seed j of item i weighs the sum of 1 / (deg u · deg j) over the users u who have both. That
    is a product of two sparse matrices, so no item-by-item matrix is ever stored.
    """

    def __init__(self, history: sp.csr_array, graph: Subgraph, hops: int) -> None:
        super().__init__(history, graph, hops)
        baskets = item_baskets(history)
        shares = sp.diags_array(1 / baskets.sum(1)) @ baskets @ sp.diags_array(1 / baskets.sum(0))
        self.for_item_seeds, self.item_seeds = SparseMatrix(shares), SparseMatrix(baskets.T)
        self.step = SparseMatrix(self.steps)

    def forward(self, table: Tensor) -> Iterator[tuple[Factors, Factors]]:
        yield self._from_seeds(table)
        for _ in range(1, self.hops):
            table = self.step(table)
            yield self._from_seeds(table)


class Sets(Reach):
    """An entity is reached or it is not, as the paper writes it. Every set is stored."""

    def __init__(self, history: sp.csr_array, graph: Subgraph, hops: int) -> None:
        super().__init__(history, graph, hops)
        baskets = item_baskets(history)
        item_seeds = reached(baskets.T.tocsr(), baskets)
        self.for_item_seeds, self.item_seeds = nn.Identity(), SparseMatrix(item_seeds)
        self.user_sets, self.item_sets = (
            nn.ModuleList(
                map(SparseMatrix, islice(heads_by_hop(seeds, self.steps, hops, True), 1, None))
            )
            for seeds in (history, item_seeds)
        )

    def forward(self, table: Tensor) -> Iterator[tuple[Factors, Factors]]:
        yield self._from_seeds(table)
        for user_set, item_set in zip(self.user_sets, self.item_sets, strict=True):
            yield (cast(SparseMatrix, user_set), table), (cast(SparseMatrix, item_set), table)

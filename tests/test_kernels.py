"""The loops and the lists that they work on, against plain Python."""

import numpy as np
import pytest
import scipy.sparse as sp

from recbole_rmcen.core.ragged import Ragged
from recbole_rmcen.core.top import Scored
from recbole_rmcen.plus import scratch
from recbole_rmcen.plus.candidates import Retriever
from recbole_rmcen.plus.ranker import _silu
from recbole_rmcen.plus.tables import as_table


def random_lists(generator, n_owners=7, limit=30):
    sizes = generator.integers(0, 12, n_owners)
    return [generator.permutation(np.arange(1, limit))[:size].tolist() for size in sizes]


def plain(ragged):
    return [ragged.row(owner).tolist() for owner in range(ragged.n_owners)]


@pytest.mark.parametrize("seed", range(10))
def test_ragged_lists_behave_as_lists(seed):
    generator = np.random.default_rng(seed)
    ones, others = random_lists(generator), random_lists(generator)
    left, right, both = Ragged.of(ones), Ragged.of(others), list(zip(ones, others, strict=True))
    assert plain(left.rows(np.array([5, 0, 5]))) == [ones[5], ones[0], ones[5]]
    assert plain(left.union(right)) == [sorted({*a, *b}) for a, b in both]
    assert plain(left.without(right)) == [[item for item in a if item not in b] for a, b in both]
    joined = [[] for _ in ones]
    for owners, piece in left.pieces(4):
        assert len(piece.values) <= 4
        for owner, own in zip(owners, plain(piece), strict=True):
            joined[owner] += own
    assert joined == ones


@pytest.mark.parametrize("k", [1, 4, 50])
@pytest.mark.parametrize("seed", range(5))
def test_the_top_equals_a_plain_sort_and_the_earlier_item_wins_a_tie(seed, k):
    generator = np.random.default_rng(seed)
    items = Ragged.of(random_lists(generator))
    scores = generator.choice([-np.inf, 0, 1, 2], len(items.values)).astype(np.float32)
    own = np.split(scores, items.starts[1:-1])
    expected = [
        [item for score, item in sorted(zip(-s, row, strict=True)) if score < np.inf][:k]
        for s, row in zip(own, plain(items), strict=True)
    ]
    assert plain(Scored(*items, scores).top(k).lists) == expected


def test_the_rankers_activation_is_silu():
    inputs = np.linspace(-100, 100, 80_000).reshape(-1, 8)
    _silu(found := inputs - np.arange(8), np.arange(8.0))
    np.testing.assert_allclose(found, inputs / (1 + np.exp(-inputs)), rtol=0, atol=1e-7)


@pytest.mark.parametrize("n", [3, 100])
@pytest.mark.parametrize("seed", range(5))
def test_the_candidates_are_the_best_of_all_items_that_are_not_hidden(seed, n):
    generator = np.random.default_rng(seed)
    table = generator.random((30, 30)) * (generator.random((30, 30)) < 0.1) * (np.arange(30) > 0)
    retriever = Retriever.by_popularity(as_table(sp.csr_array(table)), generator.permutation(30))
    histories, hidden = random_lists(generator), random_lists(generator)
    found = retriever.candidates(Ragged.of(histories), Ragged.of(hidden), n)
    for history, unwanted, own in zip(histories, hidden, plain(found), strict=True):
        totals = table[history].sum(0) + retriever.prior
        assert set(own) == set([i for i in np.argsort(-totals) if i not in (0, *unwanted)][:n])
    with scratch.zeros(30) as left:
        assert not left.any()

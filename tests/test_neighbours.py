"""The fixed samples of CKAN, KGIC and the tree models."""

from collections import Counter

import numpy as np
import pytest
import scipy.sparse as sp
import torch

from recbole_rmcen.plugin.baselines.parts import neighbours
from recbole_rmcen.plugin.baselines.parts.neighbours import Triples, reached, sample_columns
from recbole_rmcen.plugin.baselines.parts.set_attention import weighted_sums


@pytest.mark.parametrize("seed", range(10))
def test_a_hop_holds_triples_of_the_hop_before_and_repeats_none_if_it_can(seed):
    generator = np.random.default_rng(seed)
    triples = generator.integers(1, [12, 3, 14], size=(generator.integers(1, 40), 3))
    seeds = generator.random((8, 6)) < 0.3
    graph, size = Triples(triples, 14), 4
    drawn = graph.sample_hops(sp.csr_array(seeds), 3, size, generator)

    numbered = dict(enumerate(sorted(set(map(tuple, triples.tolist()))), start=1))
    for row, hops in zip(seeds, drawn.tolist(), strict=True):
        heads, before = np.flatnonzero(row).tolist(), [0] * size
        for hop in hops:
            offered = Counter(n for head in heads for n in numbered if numbered[n][0] == head)
            if not offered:
                assert hop == before
            elif offered.total() >= size:
                assert Counter(hop) <= offered
            else:
                assert set(hop) <= set(offered)
            heads, before = graph.tails[hop].tolist(), hop


def test_every_subset_is_equally_likely():
    matrix = sp.csr_array(np.tile([0, 1, 1, 0, 1, 1], (6000, 1)))
    drawn = sample_columns(matrix, 2, np.random.default_rng(0))
    counts = Counter(map(tuple, drawn.sort().values.tolist()))
    assert sorted(counts) == [(1, 2), (1, 4), (1, 5), (2, 4), (2, 5), (4, 5)]
    assert list(counts.values()) == pytest.approx([1000] * 6, abs=100)


def test_a_product_comes_in_blocks_of_bounded_size(monkeypatch):
    monkeypatch.setattr(neighbours, "_ENTRIES_AT_ONCE", 20)
    left, right = (np.random.default_rng(0).integers(2, size=shape) for shape in [(7, 5), (5, 10)])
    blocks = list(reached(sp.csr_array(left), sp.csr_array(right)))
    assert [block.shape[0] for block in blocks] == [3, 3, 1]
    assert sp.vstack(blocks).toarray().tolist() == (left @ right).tolist()


@pytest.mark.parametrize("shape", [(5, 4), (1, 7), (6, 1)])
def test_a_sets_weighted_sum_and_its_gradients_are_those_of_a_gather(shape):
    generator = torch.Generator().manual_seed(0)
    ids = torch.randint(1, 5, shape, generator=generator)  # With repeats, and rows left unused.
    weights, table = (
        torch.randn(size, generator=generator, dtype=torch.double, requires_grad=True)
        for size in (shape, (7, 3))
    )
    expected = (weights[..., None] * table[ids]).sum(1)
    torch.testing.assert_close(weighted_sums(ids, weights, table), expected)
    assert torch.autograd.gradcheck(weighted_sums, (ids, weights, table))

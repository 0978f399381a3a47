"""Fixed-size samples of a graph, drawn once when a model is built. Id 0 fills an empty sample."""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn

_ENTRIES_AT_ONCE = 1 << 23


def sample_columns(matrix: sp.csr_array, size: int, generator: np.random.Generator) -> Tensor:
    """Rows by `size`: columns in which the row has an entry."""
    counts = np.diff(matrix.indptr)
    places = _draw(counts, size, generator) + matrix.indptr[:-1, None]
    columns = np.pad(matrix.indices, (0, 1))[places]
    return torch.tensor(np.where(counts[:, None] > 0, columns, 0), dtype=torch.int32)


def reached(start: sp.csr_array, *steps: sp.csr_array) -> Iterator[sp.csr_array]:
    """The product of the matrices, some rows at a time, since it can be nearly dense."""
    rows_at_once = _ENTRIES_AT_ONCE // max(matrix.shape[1] for matrix in (start, *steps)) + 1
    for first in range(0, start.shape[0], rows_at_once):
        block = start[first : first + rows_at_once]
        for step in steps:
            block = block @ step
        yield block.sorted_indices()


class Triples(nn.Module):
    """The distinct triples of a graph, numbered from 1. Triple 0 is (0, 0, 0), the padding."""

    heads: Tensor
    relations: Tensor
    tails: Tensor

    def __init__(self, triples: np.ndarray, n_entities: int) -> None:
        super().__init__()
        table = np.unique(np.r_[[[0, 0, 0]], triples], axis=0)
        for name, column in zip(("heads", "relations", "tails"), table.T, strict=True):
            self.register_buffer(name, torch.tensor(column), persistent=False)
        self._tails = table[:, 2]
        self._starts = np.searchsorted(table[1:, 0], np.arange(n_entities + 1)) + 1

    def sample_hops(
        self, seeds: sp.csr_array, hops: int, size: int, generator: np.random.Generator
    ) -> Tensor:
        """Rows by hops by `size` triples. Hop 1 starts at a row's seeds, and each later hop at the
        tails drawn for the hop before. A hop with nowhere to go repeats the one before.
        """
        drawn = [self._sample(seeds.indices, seeds.indptr, size, generator)]
        bounds = np.arange(seeds.shape[0] + 1) * size
        for _ in range(1, hops):
            onward = self._sample(self._tails[drawn[-1].ravel()], bounds, size, generator)
            drawn.append(np.where(onward > 0, onward, drawn[-1]))
        return torch.tensor(np.stack(drawn, axis=1), dtype=torch.int32)

    def _sample(
        self, heads: np.ndarray, bounds: np.ndarray, size: int, generator: np.random.Generator
    ) -> np.ndarray:
        """Uniform over the triples of each row's heads, without listing those triples."""
        before = np.r_[0, np.cumsum(self._starts[heads + 1] - self._starts[heads])]
        counts = np.diff(before[bounds])
        places = _draw(counts, size, generator) + before[bounds[:-1], None]
        owner = np.searchsorted(before, places, side="right") - 1
        triples = self._starts[np.pad(heads, (0, 1))[owner]] + places - before[owner]
        return np.where(counts[:, None] > 0, triples, 0)


class Tree(nn.Module):
    """For each entity, `size` of its triples. Following them from an item spans a tree."""

    tails: Tensor
    relations: Tensor

    def __init__(
        self, triples: np.ndarray, n_entities: int, size: int, generator: np.random.Generator
    ) -> None:
        super().__init__()
        graph, itself = Triples(triples, n_entities), sp.eye_array(n_entities, format="csr")
        drawn = graph.sample_hops(itself, 1, size, generator)[:, 0]
        # An entity with no triple is its own neighbour.
        tails = graph.tails[drawn].where(drawn > 0, torch.arange(n_entities)[:, None])
        self.register_buffer("tails", tails.int())
        self.register_buffer("relations", graph.relations[drawn].int())

    def forward(self, items: Tensor, depth: int) -> tuple[list[Tensor], list[Tensor]]:
        """The entities of hops 0 to `depth`, each items by size^hop, and the relations that lead
        from each hop to the next, each items by size^hop by size.
        """
        entities, relations = [items[:, None]], []
        for _ in range(depth):
            relations.append(self.relations[entities[-1]])
            entities.append(self.tails[entities[-1]].flatten(1))
        return entities, relations


def _draw(counts: np.ndarray, size: int, generator: np.random.Generator) -> np.ndarray:
    """`size` numbers below each count, distinct where the count allows it."""
    places = generator.integers(np.maximum(counts, 1)[:, None], size=(len(counts), size))
    enough = counts >= size
    distinct, lowest_top = np.empty((size, enough.sum()), dtype=np.int64), counts[enough] - size
    for turn in range(size):  # Floyd's algorithm, for all rows at once.
        picks = generator.integers(lowest_top + turn + 1)
        distinct[turn] = np.where((distinct[:turn] == picks).any(0), lowest_top + turn, picks)
    places[enough] = distinct.T
    return places

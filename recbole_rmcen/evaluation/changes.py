"""Deliberate damage to the data, to see what a model owes to it. The seed decides the draws."""

import numpy as np
import pandas as pd

from recbole_rmcen.core.errors import UserError
from recbole_rmcen.core.rows import Rows

_ROUNDS = 50


def without_share(rows: Rows, share: float, seed: int) -> Rows:
    """A larger share removes the same rows and more. One row always stays."""
    order = np.random.default_rng([seed, 1]).permutation(len(rows))
    return rows[order >= min(round(share * len(rows)), len(rows) - 1)]


def changed_triples(
    triples: np.ndarray, n_items: int, how: str, false_share: float, seed: int
) -> tuple[np.ndarray, int]:
    """Rows of head, relation, tail; and how many at their end are false."""
    generator = np.random.default_rng([seed, 2])
    if how == "none":  # Most models cannot run on an empty graph.
        items = np.arange(1, n_items)
        return np.c_[items, np.ones_like(items), items], 0
    if how == "shuffled":
        triples = _shuffled(triples, generator)
    false = _false(triples, round(false_share * len(triples)), generator)
    return np.r_[triples, false], len(false)


def _shuffled(triples: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """Tails change places within a relation, so the degrees stay, but for the repeats."""
    shuffled, relations = triples.copy(), triples[:, 1]
    others = np.lexsort([generator.random(len(triples)), relations])
    shuffled[np.argsort(relations, kind="stable"), 2] = triples[others, 2]
    return _distinct(shuffled)


def _false(triples: np.ndarray, count: int, generator: np.random.Generator) -> np.ndarray:
    """Each has the head of one triple, and the relation and tail of another."""
    known = triples
    for _ in range(_ROUNDS):
        if len(known) >= len(triples) + count:
            return known[len(triples) :][:count]
        heads, rest = generator.integers(len(triples), size=(2, 2 * count))
        known = _distinct(np.r_[known, np.c_[triples[heads, 0], triples[rest, 1:]]])
    raise UserError(f"The KG has no room for {count:,} false triples. Lower false_triples.")


def _distinct(triples: np.ndarray) -> np.ndarray:
    return triples[~pd.DataFrame(triples).duplicated()]

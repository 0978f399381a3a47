"""Seeded tables of any size, with skewed popularity."""

import numpy as np
import pandas as pd

_RELATIONS = 32


def skewed(rng: np.random.Generator, n_values: int, size: int) -> np.ndarray:
    """A hundredth of the values get a tenth of the draws."""
    return (n_values * rng.random(size) ** 2).astype(np.int64)


def named(prefix: str, numbers: np.ndarray) -> pd.Series:
    return prefix + pd.Series(numbers).astype("string[pyarrow]")


def tables(n_rows: int, n_triples: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Interactions and triples. A user has 50 rows and an item 100, and each item has a triple."""
    rng = np.random.default_rng(0)
    n_items = n_rows // 100
    interactions = {
        "user_id": named("user-", skewed(rng, n_rows // 50, n_rows)),
        "item_id": named("item-", skewed(rng, n_items, n_rows)),
        "rating": rng.integers(1, 11, n_rows) / 2,
        "timestamp": rng.integers(10**9, 17 * 10**8, n_rows),
    }
    triples = {
        "head": named("item-", np.arange(n_triples) % n_items),
        "relation": named("relation-", skewed(rng, _RELATIONS, n_triples)),
        "tail": named("entity-", skewed(rng, n_triples // 4, n_triples)),
    }
    return pd.DataFrame(interactions), pd.DataFrame(triples)

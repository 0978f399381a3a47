"""Seeded tables of any size, with skewed popularity."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

_RELATIONS = 32
_TASTES = 50


class Size(NamedTuple):
    users: int
    items: int
    rows: int
    triples: int
    hub: int = 0
    """One user has this many items, and so has one entity."""


SIZES = {
    "small": Size(5_000, 3_000, 150_000, 30_000),
    "medium": Size(20_000, 10_000, 300_000, 100_000),
    "large": Size(50_000, 30_000, 1_500_000, 300_000),
    "ml-20m": Size(138_000, 17_000, 13_000_000, 500_000),
    "catalogue": Size(200_000, 1_000_000, 10_000_000, 5_000_000, hub=100_000),
}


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


def write_dataset(folder: Path, size: Size) -> None:
    """Atomic files of distinct positives. Half of all rows and triples stay within one of some
    tastes, so there is something to learn.
    """
    rng, hub = np.random.default_rng(0), np.arange(size.hub)

    def pairs(firsts: np.ndarray, limit: int, n_pairs: int) -> list[np.ndarray]:
        seconds = skewed(rng, limit - _TASTES, len(firsts))
        seconds += (firsts - seconds) % _TASTES * (rng.random(len(firsts)) < 0.5)
        return list(np.divmod(pd.unique(firsts * limit + seconds)[:n_pairs], limit))

    n_rows, n_triples = size.rows - size.hub, size.triples - size.hub
    users, items = pairs(skewed(rng, size.users, n_rows * 5 // 4), size.items, n_rows)
    heads, tails = pairs(np.arange(n_triples * 5 // 4) % size.items, size.triples // 4, n_triples)
    heads, tails = np.r_[heads, hub], size.items + np.r_[tails + 1, 0 * hub]
    files = {
        "inter": {"user_id": np.r_[users + 1, 0 * hub], "item_id": np.r_[items, hub]},
        "kg": {"head_id": heads, "relation_id": tails % _RELATIONS, "tail_id": tails},
        "link": {"item_id": np.arange(size.items), "entity_id": np.arange(size.items)},
    }
    folder.mkdir(parents=True)
    options = pyarrow.csv.WriteOptions(include_header=False, delimiter="\t")
    for suffix, columns in files.items():
        with (folder / f"{folder.name}.{suffix}").open("wb") as file:
            file.write("\t".join(f"{name}:token" for name in columns).encode() + b"\n")
            pyarrow.csv.write_csv(pa.table(columns), file, options)

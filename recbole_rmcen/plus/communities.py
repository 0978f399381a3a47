"""Walks of four steps, which reach too many items for a table, taken through a few communities."""

import numpy as np
import scipy.sparse as sp

from recbole_rmcen.core.rows import row_means
from recbole_rmcen.plus.kg_paths import KGStep

_N_COMMUNITIES = 32


def community_shares(history: sp.csr_array) -> np.ndarray:
    """Items by 2 by communities: where one step through users ends, and where two do.

    Each of the most popular items heads a community. An item joins the one whose head it reaches
    most, for that head's popularity.
    """
    popularity, single = history.sum(0), history.astype(np.float32)
    to_users, to_items = (row_means(each).astype(np.float32) for each in (single.T, single))

    def step(ends: np.ndarray) -> np.ndarray:
        return to_users @ (to_items @ ends)

    heads = np.argsort(-popularity, kind="stable")[:_N_COMMUNITIES]
    members = np.zeros((len(popularity), len(heads)), np.float32)
    members[heads, np.arange(len(heads))] = 1 / np.maximum(popularity[heads], 1)
    reached = step(step(members))
    members = np.eye(len(heads), dtype=np.float32)[reached.argmax(1)]
    members *= reached.any(1, keepdims=True)
    return np.stack([once := step(members), step(once)], axis=1)


def community_vectors(
    shares: np.ndarray, popularity: np.ndarray, kg_step: KGStep | None
) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each channel: where a walk from each item leads, and where one to it comes from."""
    once, twice, degrees = shares[:, 0], shares[:, 1], popularity.astype(np.float32)[:, None]
    sizes = np.maximum((degrees * once).sum(0), 1)
    found = [(twice / sizes, twice * degrees)]
    if kg_step:
        related = kg_step.there @ (kg_step.back.T @ once)
        found += [((once + related) / sizes, kg_step(once * degrees))]
    return found

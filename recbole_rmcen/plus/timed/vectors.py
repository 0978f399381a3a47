"""Fitting the items' vectors, which reach past the tables' few neighbours."""

from collections.abc import Mapping

import numpy as np
import scipy.sparse as sp

from recbole_rmcen.plus.timed.likeness import LOW_RANK, RANK
from recbole_rmcen.plus.timed.scaling import unit_rows

_OF_ALIKE, _OF_ITSELF = np.float32(0.5), np.float32(0.3)


def fit_vectors(profiles: sp.csr_array, tables: Mapping[str, sp.csr_array]) -> np.ndarray:
    """Four for each item, side by side: its own, and the means of its neighbours' neighbours, of
    what comes after it and of what comes before it.
    """
    own, around = _singular_vectors(profiles), unit_rows(tables["near"])
    if "alike" in tables:
        around = around + _OF_ALIKE * unit_rows(tables["alike"])
    low = _unit(own[:, :LOW_RANK])
    after, before = (
        _unit(unit_rows(tables.get(name, tables["near"])) @ low + _OF_ITSELF * low)
        for name in ("later", "earlier")
    )
    return np.c_[_unit(own), _unit(around @ _unit(around @ low)), after, before]


def _singular_vectors(profiles: sp.csr_array) -> np.ndarray:
    """About the leading ones, times the roots of their values. scikit-learn takes several times as
    long, to be more exact than is needed.
    """
    sketch = np.random.default_rng(0).standard_normal((profiles.shape[1], RANK), np.float32)
    for _ in range(2):
        turn, squares = _axes(basis := profiles @ sketch)
        sketch = profiles.T @ (basis := basis @ (turn / np.sqrt(squares)))
    turn, squares = _axes(sketch)
    return np.pad(basis @ (turn * squares**0.25), [(0, 0), (0, RANK - len(squares))])


def _axes(tall: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Its right singular vectors and their squared values, the largest first."""
    squares, turn = np.linalg.eigh((tall.T @ tall).astype(float))
    kept = np.flatnonzero(squares > 1e-5 * squares.max(initial=0))[::-1]
    return turn[:, kept].astype(np.float32), squares[kept].astype(np.float32)


def _unit(vectors: np.ndarray) -> np.ndarray:
    """Each has length 1, or 0."""
    return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + np.float32(1e-3))

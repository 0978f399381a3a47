"""Scaling the rows and columns of sparse tables, in float32."""

import numpy as np
import scipy.sparse as sp


def inverse(sizes: np.ndarray, power: float) -> np.ndarray:
    return (np.maximum(sizes, 1e-9) ** -power).astype(np.float32)


def scaled(
    table: sp.csr_array, rows: np.ndarray | None = None, columns: np.ndarray | None = None
) -> sp.csr_array:
    values = table.data if rows is None else table.data * rows.repeat(np.diff(table.indptr))
    values = values if columns is None else values * columns[table.indices]
    return with_values(table, values)


def unit_rows(table: sp.csr_array, norm: int = 1) -> sp.csr_array:
    return scaled(table, inverse(powered(table, norm).sum(1), 1 / norm))


def powered(table: sp.csr_array, power: float) -> sp.csr_array:
    """SciPy's own `power` sorts the table first."""
    return with_values(table, table.data**power)


def with_values(table: sp.csr_array, values: np.ndarray) -> sp.csr_array:
    entries = values.astype(np.float32), table.indices.copy(), table.indptr.copy()
    return sp.csr_array(entries, table.shape)


def without_diagonal(table: sp.csr_array) -> sp.csr_array:
    rows = np.arange(table.shape[0]).repeat(np.diff(table.indptr))
    table = with_values(table, table.data * (table.indices != rows))
    table.eliminate_zeros()
    return table


def lots(n_items: int) -> np.ndarray:
    """Factors next to 1 that break ties at random, since an item's number may show its age."""
    return 1 + np.random.default_rng(0).random(n_items) * 1e-5

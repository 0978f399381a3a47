"""Products with a fixed sparse matrix, forwards and backwards."""

from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn
from torch.nn.functional import embedding_bag


class SparseMatrix(nn.Module):
    """A constant matrix. Its transpose is stored too, so a gradient is one more product.

    The entries are (rows[k], columns[k]), sorted by row; a position may repeat.
    """

    rows: Tensor
    columns: Tensor
    starts: Tensor
    values: Tensor
    transposed_order: Tensor
    transposed_columns: Tensor
    transposed_starts: Tensor
    transposed_values: Tensor

    def __init__(
        self, rows: np.ndarray, columns: np.ndarray, values: np.ndarray, shape: tuple[int, int]
    ) -> None:
        super().__init__()
        self.shape = shape
        order = np.argsort(columns, kind="stable")
        indices = {
            "rows": rows,
            "columns": columns,
            "starts": np.searchsorted(rows, np.arange(shape[0] + 1)),
            "transposed_order": order,
            "transposed_columns": rows[order],
            "transposed_starts": np.searchsorted(columns[order], np.arange(shape[1] + 1)),
        }
        for name, array in indices.items():
            self.register_buffer(name, torch.tensor(array, dtype=torch.int32), persistent=False)
        for name, array in {"values": values, "transposed_values": values[order]}.items():
            tensor = torch.tensor(array, dtype=torch.get_default_dtype())
            self.register_buffer(name, tensor, persistent=False)

    @classmethod
    def from_scipy(cls, matrix: sp.sparray) -> "SparseMatrix":
        entries = matrix.tocsr().sorted_indices().tocoo()
        return cls(entries.row, entries.col, entries.data, entries.shape)

    def forward(self, table: Tensor, values: Tensor | None = None) -> Tensor:
        """matrix @ table. `values` replaces the entries' values and gets a gradient."""
        if values is None and _is_plain_column(table):
            return _times_column(self._entries[0], table)
        dtype = self.values.dtype  # Sums stay in full precision under autocast.
        return _Product.apply(self, table.to(dtype), None if values is None else values.to(dtype))

    def backwards(self, table: Tensor) -> Tensor:
        """matrix.T @ table."""
        if _is_plain_column(table):
            return _times_column(self._entries[1], table)
        return _TransposedProduct.apply(self, table)

    @cached_property
    def _entries(self) -> tuple[sp.coo_array, sp.coo_array]:
        """The matrix and its transpose. For one column, a loop over entries beats one over rows."""
        values, *places = (each.cpu().numpy() for each in (self.values, self.rows, self.columns))
        matrix = sp.coo_array((values, places), self.shape)
        return matrix, matrix.T

    def transposed_times(self, table: Tensor, values: Tensor | None = None) -> Tensor:
        """matrix.T @ table, with no gradient."""
        if values is None:
            values = self.transposed_values
        else:
            values = values.index_select(0, self.transposed_order)
        return _multiply(self.transposed_columns, self.transposed_starts, values, table)

    def extra_repr(self) -> str:
        return f"{self.shape[0]} x {self.shape[1]}, {len(self.values)} entries"


def row_means(matrix: sp.sparray) -> sp.sparray:
    """The matrix of ones, scaled so that each row that is not empty sums to 1."""
    return sp.diags_array(1 / np.maximum(matrix.sum(1), 1)) @ matrix


def distinct(ids: Tensor, limit: int) -> tuple[Tensor, Tensor]:
    """The distinct ids below `limit`, in order, and each id's place among them."""
    present = ids.new_zeros(limit).index_fill_(0, ids.ravel(), 1)
    return present.nonzero().ravel(), (present.cumsum(0) - 1).take(ids)


def add_rows(table: Tensor, rows: Tensor, values: Tensor) -> None:
    """table[rows] += values, where rows may repeat; repeatable on CUDA and quick on the CPU."""
    if table.is_cuda:
        table.index_put_((rows,), values, accumulate=True)
    else:
        table.index_add_(0, rows, values)


def _is_plain_column(table: Tensor) -> bool:
    """As in serving one user."""
    return table.shape[1] == 1 and table.is_cpu and torch.is_inference_mode_enabled()


def _times_column(matrix: sp.coo_array, column: Tensor) -> Tensor:
    # For a matrix of one row, SciPy gives a scalar.
    return torch.from_numpy(np.reshape(matrix @ column.numpy()[:, 0], (matrix.shape[0], 1)))


def _multiply(columns: Tensor, starts: Tensor, values: Tensor, table: Tensor) -> Tensor:
    # embedding_bag is a CSR product with a faster CPU kernel than torch.sparse has.
    return embedding_bag(
        columns,
        table.detach().contiguous(),
        starts,
        mode="sum",
        per_sample_weights=values.detach(),
        include_last_offset=True,
    )


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, matrix: SparseMatrix, table: Tensor, values: Tensor | None) -> Tensor:
        ctx.matrix = matrix
        if values is None:
            values = matrix.values
        else:
            ctx.save_for_backward(table, values)
        return _multiply(matrix.columns, matrix.starts, values, table)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor | None, Tensor | None]:
        matrix: SparseMatrix = ctx.matrix
        grad = grad.contiguous()
        if not ctx.saved_tensors:
            return None, matrix.transposed_times(grad), None
        table, values = ctx.saved_tensors
        table_grad = matrix.transposed_times(grad, values) if ctx.needs_input_grad[1] else None
        if not ctx.needs_input_grad[2]:
            return None, table_grad, None
        return None, table_grad, _entry_products(matrix, grad, table.contiguous())


class _TransposedProduct(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, matrix: SparseMatrix, table: Tensor) -> Tensor:
        ctx.matrix = matrix
        return matrix.transposed_times(table)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor]:
        return None, ctx.matrix(grad)


def _entry_products(matrix: SparseMatrix, left: Tensor, right: Tensor) -> Tensor:
    """left[row] · right[column] for each entry of the matrix."""
    if left.shape[1] == 1:
        rows, columns = matrix.rows, matrix.columns
        return left.ravel().index_select(0, rows) * right.ravel().index_select(0, columns)
    # This is torch's own gradient for embedding_bag's weights. It gathers neither table.
    return torch.ops.aten._embedding_bag_per_sample_weights_backward(
        left, right, matrix.columns, matrix.starts, matrix.rows, 0
    )

"""Products with a fixed sparse matrix, forwards and backwards."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn
from torch.nn.functional import embedding_bag

Product = Callable[[Tensor], Tensor]

_WORTH_CUTTING = 0.6


class Compressed(NamedTuple):
    """A matrix in compressed rows. A position may repeat."""

    columns: Tensor
    starts: Tensor
    values: Tensor

    def times(self, table: Tensor) -> Tensor:
        """With no gradient. embedding_bag has a faster CPU kernel for this than torch.sparse."""
        return embedding_bag(
            self.columns,
            table.detach().contiguous(),
            self.starts,
            mode="sum",
            per_sample_weights=self.values.detach(),
            include_last_offset=True,
        )


class SparseMatrix(nn.Module):
    """A constant matrix. Its transpose is stored too, so a gradient is one more product."""

    columns: Tensor
    starts: Tensor
    values: Tensor
    transposed_columns: Tensor
    transposed_starts: Tensor
    transposed_values: Tensor

    def __init__(self, matrix: sp.sparray) -> None:
        super().__init__()
        by_row = matrix.tocsr()
        self.shape = by_row.shape
        for prefix, part in (("", by_row), ("transposed_", by_row.tocsc())):
            self.keep(prefix + "columns", part.indices, torch.int32)
            self.keep(prefix + "starts", part.indptr, torch.int32)
            self.keep(prefix + "values", part.data, torch.get_default_dtype())

    def keep(self, name: str, array: np.ndarray, dtype: torch.dtype) -> None:
        self.register_buffer(name, torch.tensor(array, dtype=dtype), persistent=False)

    @property
    def by_row(self) -> Compressed:
        return Compressed(self.columns, self.starts, self.values)

    @property
    def by_column(self) -> Compressed:
        return Compressed(self.transposed_columns, self.transposed_starts, self.transposed_values)

    def forward(self, table: Tensor) -> Tensor:
        """matrix @ table."""
        return _product(self.by_row, self.by_column, table)

    def of_rows(self, rows: Tensor) -> Product:
        """The product with matrix[rows].

        The rows are cut out only if that saves work, and not on a GPU, which would have to stop
        and say how many entries they have.
        """
        if rows.is_cpu:
            whole, chosen = self._on_cpu, rows.numpy()
            if (whole.indptr[chosen + 1] - whole.indptr[chosen]).sum() < _WORTH_CUTTING * whole.nnz:
                part = whole[chosen]
                return partial(_product, _compressed(part), _compressed(part.tocsc()))
        return lambda table: self(table).index_select(0, rows)

    @cached_property
    def _on_cpu(self) -> sp.csr_array:
        columns, starts, values = (each.cpu().numpy() for each in self.by_row)
        return sp.csr_array((values, columns, starts), self.shape)

    def extra_repr(self) -> str:
        return f"{self.shape[0]} x {self.shape[1]}, {len(self.values)} entries"


class Reweighted(SparseMatrix):
    """A matrix whose entries keep their places, but can be given other values."""

    transposed_order: Tensor

    def __init__(self, matrix: sp.csr_array) -> None:
        super().__init__(matrix)
        numbered = sp.csr_array((np.arange(matrix.nnz), matrix.indices, matrix.indptr), self.shape)
        self.keep("transposed_order", numbered.tocsc().data, torch.int32)

    def transposed_with(self, values: Tensor) -> Compressed:
        return self.by_column._replace(values=values.index_select(0, self.transposed_order))

    def with_values(self, values: Tensor) -> Product:
        """They get no gradient."""
        return partial(_product, self.by_row._replace(values=values), self.transposed_with(values))


def first_rows(table: Tensor, n_rows: int) -> Tensor:
    """Even a slice of all rows would cost the gradient a copy."""
    return table if len(table) == n_rows else table[:n_rows]


def distinct(ids: Tensor, limit: int) -> tuple[Tensor, Tensor]:
    """The distinct ids below `limit`, in order, and each id's place among them."""
    present = ids.new_zeros(limit).index_fill_(0, ids.ravel(), 1)
    return present.nonzero().ravel(), (present.cumsum(0) - 1).take(ids)


def by_row(rows: Tensor, n_rows: int) -> tuple[Tensor, Tensor]:
    """The stable order of some entries by row, and where each row then starts."""
    if rows.is_cpu:  # SciPy counts, where torch would compare.
        places = np.arange(len(rows))
        matrix = sp.csc_array((places, rows.numpy(), [0, len(rows)]), (n_rows, 1)).tocsr()
        return torch.from_numpy(matrix.data), torch.from_numpy(matrix.indptr).long()
    ordered, order = rows.sort(stable=True)
    return order, torch.searchsorted(ordered, torch.arange(n_rows + 1, device=rows.device))


def pair_products(left: Tensor, rows: Tensor, right: Tensor, columns: Tensor) -> Tensor:
    """left[row] · right[column] for each pair, with no gradient."""
    # This is torch's own gradient for embedding_bag's weights. It gathers neither table.
    return torch.ops.aten._embedding_bag_per_sample_weights_backward(
        left, right, columns, rows[:1], rows, 0
    )


def _compressed(matrix: sp.csr_array | sp.csc_array) -> Compressed:
    return Compressed(*map(torch.from_numpy, (matrix.indices, matrix.indptr, matrix.data)))


def _product(matrix: Compressed, transpose: Compressed, table: Tensor) -> Tensor:
    table = table.to(matrix.values.dtype)  # Sums stay in full precision under autocast.
    return _Product.apply(matrix, transpose, table) if table.requires_grad else matrix.times(table)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, matrix: Compressed, transpose: Compressed, table: Tensor) -> Tensor:
        ctx.transpose = transpose
        return matrix.times(table)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, None, Tensor]:
        return None, None, ctx.transpose.times(grad)

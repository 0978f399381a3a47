"""The terms of the loss (Eq. 11 and 18)."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import normalize, softplus

from recbole_rmcen.ops.precision import full_precision
from recbole_rmcen.ops.sparse import Compressed, by_row, pair_products

_EXCLUDED = -1e30  # Finite, so that a row with nothing left gives no NaN.
_SHORTEST = 1e-8  # A shorter vector counts as this long in a cosine.


def bpr(margins: Tensor, n_rows: int) -> Tensor:
    """The margins' part of the mean over `n_rows`."""
    return softplus(-margins).sum() / n_rows


def margins(vectors: Tensor, places: Tensor) -> Tensor:
    """user · positive - user · negative. `places` has those three rows of places in `vectors`."""
    return _Margins.apply(vectors.contiguous(), places)


class _Margins(torch.autograd.Function):
    """No vector is gathered, and the gradient is one sparse product."""

    @staticmethod
    def forward(ctx: Any, vectors: Tensor, places: Tensor) -> Tensor:
        users, items = places[0].repeat(2), places[1:].ravel()
        ctx.save_for_backward(vectors, users, items)
        positives, negatives = pair_products(vectors, users, vectors, items).view(2, -1)
        return positives - negatives

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        vectors, users, items = ctx.saved_tensors
        order, starts = by_row(torch.cat([users, items]), len(vectors))
        values = torch.cat([grad, -grad]).repeat(2).index_select(0, order)
        pairs = Compressed(torch.cat([items, users]).index_select(0, order), starts, values)
        return pairs.times(vectors), None


def contrast_hops(
    vectors: Tensor, offsets: Tensor, filled: Tensor, temperature: Tensor | float
) -> Tensor:
    """InfoNCE in which the negatives are the views of the same row's other hops. Rows by hops."""
    n_hops = vectors.shape[1]
    gram = _Gram.apply(vectors, offsets)
    inverse_lengths = gram.diagonal().T.clamp_min(_SHORTEST**2).rsqrt()
    of_vectors, of_views = inverse_lengths.split(n_hops)
    cosines = gram[:n_hops, n_hops:] * of_vectors[:, None] * of_views
    return _info_nce(cosines, filled.T.contiguous(), temperature).T


def contrast_rows(
    vectors: Tensor, offsets: Tensor, filled: Tensor, temperature: Tensor | float
) -> Tensor:
    """InfoNCE in which the negatives are the other rows' views of the same hop. Rows by hops."""
    vectors, views = (
        normalize(table, dim=2, eps=_SHORTEST) for table in (vectors, vectors + offsets)
    )
    return _info_nce(torch.einsum("ahd,vhd->avh", vectors, views), filled, temperature)


def contrast_with_first(vectors: Tensor, n_positives: int, temperature: float) -> Tensor:
    """InfoNCE of each row's hop 0 against its later hops, of which the first are positives."""
    directions = normalize(vectors, dim=2, eps=_SHORTEST)
    logits = (directions[:, 1:] * directions[:, :1]).sum(2) / temperature
    return logits.logsumexp(1) - logits[:, :n_positives].logsumexp(1)


def _info_nce(cosines: Tensor, filled: Tensor, temperature: Tensor | float) -> Tensor:
    """`cosines` is anchors by views by groups, with each anchor's positive on the diagonal."""
    precise = cosines.to(torch.promote_types(cosines.dtype, torch.float32))
    logits = precise / temperature + ~filled * _EXCLUDED
    return -logits.log_softmax(1).diagonal().T * filled


class _Gram(torch.autograd.Function):
    """All dot products among each row's hops and their views, the hops plus their offsets.

    The rows come last in the result, so that what follows runs over long contiguous vectors.
    """

    @staticmethod
    def forward(ctx: Any, vectors: Tensor, offsets: Tensor) -> Tensor:
        n_rows, n_hops, size = vectors.shape
        both = vectors.new_empty(n_rows, 2 * n_hops, size)
        both[:, :n_hops] = vectors
        torch.add(vectors, offsets, out=both[:, n_hops:])
        ctx.save_for_backward(both)
        with full_precision(both):
            return both.bmm(both.mT).permute(1, 2, 0).contiguous()

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor | None]:
        (both,) = ctx.saved_tensors
        of_vectors, of_views = (grad + grad.transpose(0, 1)).permute(2, 0, 1).chunk(2, dim=1)
        offsets_grad = of_views.contiguous().bmm(both) if ctx.needs_input_grad[1] else None
        return (of_vectors + of_views).contiguous().bmm(both), offsets_grad

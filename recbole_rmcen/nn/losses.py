"""The terms of the loss (Eq. 11, 18, 19). Each is a mean, so no weight depends on batch size."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import normalize, softplus

_EXCLUDED = -1e30  # Finite, so that a row with nothing left gives no NaN.


def bpr(margins: Tensor) -> Tensor:
    """`margins` is the positive item's score less the negative's."""
    return softplus(-margins).mean()


def contrast_hops(vectors: Tensor, views: Tensor, filled: Tensor, temperature: float) -> Tensor:
    """InfoNCE in which the negatives are the views of the same row's other hops."""
    vectors, views = normalize(vectors, dim=-1), normalize(views, dim=-1)
    cosines = (vectors[:, None] * views[None]).sum(-1)
    return _info_nce(cosines.permute(2, 0, 1), filled.T, temperature)


def contrast_rows(vectors: Tensor, views: Tensor, filled: Tensor, temperature: float) -> Tensor:
    """InfoNCE in which the negatives are the other rows' views of the same hop."""
    return _info_nce(normalize(vectors, dim=-1) @ normalize(views, dim=-1).mT, filled, temperature)


def _info_nce(cosines: Tensor, filled: Tensor, temperature: float) -> Tensor:
    """`cosines` is groups by anchors by views, with each anchor's positive on the diagonal."""
    logits = (cosines.to(torch.promote_types(cosines.dtype, torch.float32)) / temperature).where(
        filled[:, None], _EXCLUDED
    )
    losses = logits.logsumexp(2) - logits.diagonal(dim1=1, dim2=2)
    return losses.where(filled, 0).sum() / filled.sum().clamp_min(1)


def squared_norm(parameters: Iterable[Tensor]) -> Tensor:
    return _SquaredNorm.apply(*parameters)


class _SquaredNorm(torch.autograd.Function):
    """One pass over each table in each direction, where autograd would make several."""

    @staticmethod
    def forward(ctx: Any, *tensors: Tensor) -> Tensor:
        ctx.save_for_backward(*tensors)
        return torch.stack([tensor.ravel().dot(tensor.ravel()) for tensor in tensors]).sum()

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, ...]:
        twice = 2 * grad
        return tuple(tensor * twice for tensor in ctx.saved_tensors)

"""Δ, which turns a hop's vector into the second view of the contrastive term (Eq. 9-10)."""

from typing import Literal

import numpy as np
import torch
from torch import Tensor

View = Literal["noise", "gaussian", "dropout"]


def draws(view: View, like: Tensor, n_rows: int, dropped: float) -> Tensor:
    """The random part of Δ, for `n_rows` rows of the shape of those of `like`."""
    table = like.new_empty(n_rows, *like.shape[1:])
    if view == "dropout":
        return table.bernoulli_(1 - dropped)
    if view == "gaussian":
        return table.normal_()
    if not table.is_cpu:
        return table.uniform_()
    # On the CPU, torch.rand would take a fifth of a training step. torch still gives the seed.
    words = np.random.SFC64(int(torch.randint(2**62, ()))).random_raw(table.numel() // 4 + 1)
    return table.copy_(torch.from_numpy(words.view(np.uint16)[: table.numel()]).view(table.shape))


def noise(vectors: Tensor, drawn: Tensor, length: float) -> Tensor:
    scale = length / torch.linalg.vector_norm(drawn, dim=-1, keepdim=True).clamp_min(1e-12)
    return drawn.mul_(scale).mul_(vectors.detach().sign())


def feature_dropout(vectors: Tensor, kept: Tensor, share: float) -> Tensor:
    return vectors * (kept / (1 - share) - 1)

"""Δ, which turns a hop's vector into the second view of the contrastive term (Eq. 9-10)."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import dropout


def uniform_noise(vectors: Tensor, length: float) -> Tensor:
    if vectors.is_cuda:
        return _noise(vectors, torch.rand_like(vectors), length)
    # On the CPU, torch.rand would take a fifth of a training step. torch still gives the seed.
    words = np.random.SFC64(int(torch.randint(2**62, ()))).random_raw(vectors.numel() // 4 + 1)
    draws = torch.from_numpy(words.view(np.uint16)[: vectors.numel()])
    return _noise(vectors, draws.view(vectors.shape).to(vectors.dtype), length)


def gaussian_noise(vectors: Tensor, length: float) -> Tensor:
    return _noise(vectors, torch.randn_like(vectors), length)


def feature_dropout(vectors: Tensor, share: float) -> Tensor:
    return dropout(vectors, share) - vectors


def _noise(vectors: Tensor, draws: Tensor, length: float) -> Tensor:
    scale = length / torch.linalg.vector_norm(draws, dim=-1, keepdim=True).clamp_min(1e-12)
    return draws.mul_(scale).mul_(vectors.detach().sign())

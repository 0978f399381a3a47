"""The second view of a hop's vector that the contrastive term compares it with (Eq. 9-10)."""

import torch
from torch import Tensor


def uniform_noise(vectors: Tensor, length: float) -> Tensor:
    return _moved(vectors, torch.rand_like(vectors), length)


def gaussian_noise(vectors: Tensor, length: float) -> Tensor:
    return _moved(vectors, torch.randn_like(vectors), length)


def _moved(vectors: Tensor, draws: Tensor, length: float) -> Tensor:
    scale = length / torch.linalg.vector_norm(draws, dim=-1, keepdim=True).clamp_min(1e-12)
    return vectors + draws.mul_(scale).mul_(vectors.detach().sign())

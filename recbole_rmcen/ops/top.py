"""The highest scores of each row."""

import math

import torch
from torch import Tensor


def top(scores: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """As `topk`. The best k lie in the k groups with the highest maxima: a cheap sieve."""
    n_rows, n_columns = scores.shape
    size = math.isqrt(n_columns // k)
    if size < 4 or not scores.is_cpu:
        return scores.topk(min(k, n_columns))
    n_groups = n_columns // size
    maxima = scores[:, : size * n_groups].unflatten(1, (size, n_groups)).amax(1)
    groups = maxima.topk(k, sorted=False).indices
    members = groups[:, None] + n_groups * torch.arange(size)[:, None]
    left_over = torch.arange(size * n_groups, n_columns).expand(n_rows, -1)
    columns = torch.cat([members.flatten(1), left_over], dim=1)
    best, places = scores.gather(1, columns).topk(k)
    return best, columns.gather(1, places)

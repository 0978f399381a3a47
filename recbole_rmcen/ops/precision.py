"""The parts of a model that `enable_amp` must leave alone."""

import torch


def full_precision(like: torch.Tensor) -> torch.autocast:
    return torch.autocast("cuda" if like.is_cuda else "cpu", enabled=False)

"""The Lorentz model of hyperbolic space, at curvature -1.

A point is stored by its space coordinates x alone. Its time coordinate is √(1 + ‖x‖²), so no
rounding can move it off the manifold. The origin o is the zero vector.
"""

import torch
from torch import Tensor

_SHORTEST = 1e-6  # Both sinh(n) / n and n / sinh(n) are 1 below this, and their gradients finite.
_LONGEST = 10.0  # A sum of three points this far out still has a square in float32.


def from_tangent(vectors: Tensor) -> Tensor:
    """exp_o."""
    length = _root(_dot(vectors, vectors))
    return length.clamp_max(_LONGEST).sinh() / length * vectors


def to_tangent(points: Tensor) -> Tensor:
    """log_o."""
    length = _root(_dot(points, points))
    return length.asinh() / length * points


def add(left: Tensor, right: Tensor) -> Tensor:
    """exp_left of log_o(right), transported to `left`."""
    return right + (_time(right) + _dot(left, right) / (1 + _time(left))) * left


def weighted_mean(centres: Tensor, neighbours: Tensor, weights: Tensor) -> Tensor:
    """exp_x(Σ w log_x(y)). `neighbours` has an axis more than `centres`, before the last."""
    time = _time(centres)
    cosh = time * _time(neighbours).squeeze(-1) - _dot(neighbours, centres.unsqueeze(-2))[..., 0]
    sinh = _root(cosh * cosh - 1)
    # log_x(y) = distance / sinh(distance) · (y - cosh(distance) x)
    shares = weights * sinh.asinh() / sinh
    step = (shares.unsqueeze(-1) * neighbours).sum(-2) - _dot(shares, cosh) * centres
    length = _root(_dot(step, step) - (_dot(step, centres) / time).square())
    bounded = length.clamp_max(2 * _LONGEST)
    return bounded.cosh() * centres + bounded.sinh() / length * step


def _dot(left: Tensor, right: Tensor) -> Tensor:
    return (left * right).sum(-1, keepdim=True)


def _time(points: Tensor) -> Tensor:
    return torch.sqrt(1 + _dot(points, points))


def _root(squares: Tensor) -> Tensor:
    return squares.clamp_min(_SHORTEST**2).sqrt()

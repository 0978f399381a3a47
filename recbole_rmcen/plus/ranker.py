"""The second stage: the fitted head, which turns a pair's features into log odds, in NumPy."""

from collections.abc import Mapping

import numpy as np

_PREFIX = "paths.head."
_PAIRS_AT_ONCE = 2048
"""Few enough for the layers' values to stay in the cache."""
_POINTS = 256


class Ranker:
    def __init__(self, weights: Mapping[str, np.ndarray]) -> None:
        """`weights` is the model's `state_dict`."""
        *hidden, (output, self._bias) = (
            [weights[f"{_PREFIX}{layer}.{part}"].astype(np.float32) for part in ("weight", "bias")]
            for layer in ("first", "second", "output")
        )
        # SiLU(x) is h + h tanh(h) with h = x / 2, which cannot overflow.
        self._halves = [(np.ascontiguousarray(weight.T / 2), bias / 2) for weight, bias in hidden]
        self._output = output[0]

    def __call__(self, features: np.ndarray) -> np.ndarray:
        """Pairs by features, to a score for each pair."""
        if len(features) > _PAIRS_AT_ONCE:
            starts = range(0, len(features), _PAIRS_AT_ONCE)
            return np.concatenate([self(features[at : at + _PAIRS_AT_ONCE]) for at in starts])
        for weight, bias in self._halves:
            half = features @ weight
            half += bias
            features = np.tanh(half)
            features *= half
            features += half
        return np.einsum("ij,j->i", features, self._output) + self._bias

    def effects(self, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        """Integrated gradients: each feature's part in the change of the score along a line."""
        points, weights = np.polynomial.legendre.leggauss(_POINTS)
        values, layers = start + np.outer((points + 1) / 2, end - start), []
        for weight, bias in self._halves:
            half = values @ weight + bias
            tanh = np.tanh(half)
            values = half * (1 + tanh)
            layers.append((weight, 1 + tanh + half * (1 - tanh**2)))
        slopes = self._output
        for weight, of_silu in reversed(layers):
            slopes = (slopes * of_silu) @ weight.T
        return (end - start) * (weights @ slopes) / 2

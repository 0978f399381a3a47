"""The second stage: the fitted head, which turns a pair's features into log odds, in NumPy."""

from collections.abc import Mapping

import numpy as np

from recbole_rmcen.core.kernels import kernel

_PREFIX = "paths.head."
_PAIRS_AT_ONCE = 2048
"""Few enough for the layers' values to stay in the cache."""
_POINTS = 256


class Ranker:
    def __init__(self, weights: Mapping[str, np.ndarray]) -> None:
        """`weights` is the model's `state_dict`."""
        *hidden, (output, self._bias) = (
            [weights[f"{_PREFIX}{layer}.{part}"].astype(np.float64) for part in ("weight", "bias")]
            for layer in ("first", "second", "output")
        )
        self._layers = [(np.ascontiguousarray(weight.T), bias) for weight, bias in hidden]
        self._output = output[0]

    def __call__(self, features: np.ndarray) -> np.ndarray:
        """Pairs by features, to a score for each pair.

        How BLAS rounds a row depends on its place. In float64, that does not reach the result, so a
        pair has the same score in any list.
        """
        if len(features) > _PAIRS_AT_ONCE:
            starts = range(0, len(features), _PAIRS_AT_ONCE)
            return np.concatenate([self(features[at : at + _PAIRS_AT_ONCE]) for at in starts])
        features = features.astype(np.float64)
        for weight, bias in self._layers:
            features = features @ weight
            _silu(features, bias)
        return (features @ self._output + self._bias).astype(np.float32)

    def effects(self, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        """Integrated gradients: each feature's part in the change of the score along a line."""
        points, weights = np.polynomial.legendre.leggauss(_POINTS)
        values, layers = start + np.outer((points + 1) / 2, end - start), []
        for weight, bias in self._layers:
            inputs = values @ weight + bias
            gates = (1 + np.tanh(inputs / 2)) / 2
            values = inputs * gates
            layers.append((weight, gates + values * (1 - gates)))
        slopes = self._output
        for weight, of_silu in reversed(layers):
            slopes = (slopes * of_silu) @ weight.T
        return (end - start) * (weights @ slopes) / 2


@kernel
def _silu(values: np.ndarray, bias: np.ndarray) -> None:
    """x / (1 + exp(-x)) of each value plus its bias, in place, to within 1e-7.

    A call of exp would keep the loop from taking several values at a time. So exp(-x) is the eighth
    power of p(-x / 8) / p(x / 8), with Padé's polynomial p of degree 4.
    """
    for row in range(len(values)):
        for at in range(len(bias)):
            x = values[row, at] + bias[at]
            x = x if x > -24.0 else -24.0
            bounded = x if x < 24.0 else 24.0
            square = bounded * bounded
            even = 1 + square * (3 / 1792 + square * (1 / 6881280))
            odd = bounded * (1 / 16 + square * (1 / 43008))
            above, below = (even - odd) * (even - odd), (even + odd) * (even + odd)
            above, below = above * above, below * below
            values[row, at] = x * (below * below) / (below * below + above * above)

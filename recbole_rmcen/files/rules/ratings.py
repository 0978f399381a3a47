"""What a column of ratings means: a scale with dislikes, markers for "not rated", or counts."""

import re
from typing import NamedTuple

import numpy as np

_USUAL_TOPS = (3, 5, 7, 10, 20, 100)
_HIGH_MARKERS = (99, 255, 999, 9999)
_COUNT_HEADING = re.compile(
    r"count|cnt|plays|listens|(?<!re)views|visits|clicks|quantity|qty|amount|weight|frequency|"
    r"times|hours|minutes|seconds|duration|playtime|purchases|orders|price|^(n|num)[_ ]"
)
_ROWS_TO_SHOW_A_COUNT, _SHARE_OF_SLIPS = 20, 0.01


class Scale(NamedTuple):
    low: float
    high: float

    @property
    def middle(self) -> float:
        return (self.low + self.high) / 2

    def holds(self, ratings: np.ndarray) -> np.ndarray:
        """Any other value, or none, marks an item that was had but not rated."""
        return (ratings >= self.low) & (ratings <= self.high)

    def dislikes(self, ratings: np.ndarray) -> np.ndarray:
        return (ratings >= self.low) & (ratings < self.middle)


def scale_of(ratings: np.ndarray, heading: str = "rating") -> Scale | None:
    """The usual scale that fits, or None for counts and for values that are all alike.

    Its ends are not those of the values: among ratings of 4 and 5, a 4 is no dislike.
    """
    values, counts = np.unique(ratings[np.isfinite(ratings)], return_counts=True)
    if len(values) < 2 or _COUNT_HEADING.search(heading.casefold()):
        return None
    if values[-1] in _HIGH_MARKERS and values[-2] <= 10:
        values, counts = values[:-1], counts[:-1]
    # A few slips, such as 44 for 4, must not stretch the scale and turn likes into dislikes.
    bulk = values[np.searchsorted(counts.cumsum(), (1 - _SHARE_OF_SLIPS) * counts.sum())]
    fits = values <= next((top for top in _USUAL_TOPS if top >= bulk), np.inf)
    values, counts = values[fits], counts[fits]
    if len(values) < 2:
        return None
    negatives = values[values < 0]
    if len(negatives) > 1 or (len(negatives) and -values[0] >= values[-1] > 0):
        end = float(np.ceil(np.abs(values).max()))  # Thumbs, or -10 to 10.
        return Scale(-end, end) if end <= _USUAL_TOPS[-1] else None
    values, counts = values[values >= 0], counts[values >= 0]
    if not len(values) or values[-1] > _USUAL_TOPS[-1]:
        return None
    if values[-1] <= 1:
        return Scale(0, 1)
    top = next(top for top in _USUAL_TOPS if top >= values[-1])
    # Stars start at 1 or at a half. On a finer scale, 0 is a rating unless it piles up.
    has_steps = top <= 10 and not (values * 2 % 1).any()
    if values[0] == 0 and (has_steps or counts[0] > counts[1:].max()):
        values, counts = values[1:], counts[1:]
    scale = Scale(float(min(values[0], 1)), float(top))
    return None if _are_counts(values, counts, scale) else scale


def _are_counts(values: np.ndarray, counts: np.ndarray, scale: Scale) -> bool:
    """People rate most of what they chose above the middle. Counts crowd at the bottom."""
    share_low = counts[values < scale.middle].sum() / counts.sum()
    if scale.high > 10:
        return bool(share_low > 2 / 3 or values[-1] < 0.8 * scale.high)
    if (values % 1).any() or counts.sum() < _ROWS_TO_SHOW_A_COUNT:
        return False
    first, second, *rest = np.bincount(values.astype(int), counts, int(scale.high) + 1)[1:]
    return bool(share_low > 2 / 3 and first > second >= max(rest))

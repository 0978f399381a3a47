"""The parts of a score, in row numbers. docs/serving.md says what each kind means."""

from typing import Any

import numpy as np
import pandas as pd

NONE = -1
SOURCES = ("item", "head", "relation", "tail", "entity", "friend", "hop")
"""`item` is of the history. `entity` is next to both it and the item that is scored."""


def parts(kind: str, contribution: Any, attention: Any = np.nan, **sources: Any) -> pd.DataFrame:
    columns = {"contribution": np.atleast_1d(contribution).astype(float), "kind": kind}
    return pd.DataFrame(columns | dict.fromkeys(SOURCES, NONE) | sources | {"attention": attention})

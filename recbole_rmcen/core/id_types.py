"""Ids in the type that they came in, so that a result merges with the caller's frame."""

from contextlib import suppress
from datetime import date
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd

from recbole_rmcen.core.cells import cell_text

_FROM_TEXT: dict[type, Any] = {
    UUID: UUID,
    Decimal: Decimal,
    pd.Timestamp: pd.Timestamp,
    date: date.fromisoformat,
    bytes: str.encode,
}
"""What JSON cannot hold. Any other such id is saved as its text."""


def extended(ids: pd.Series, texts: list[str]) -> pd.Series:
    if isinstance(ids.dtype, pd.CategoricalDtype):
        return extended(ids.astype(ids.dtype.categories.dtype), texts).astype("category")
    new = pd.Series(texts, dtype=object)
    with suppress(ValueError, TypeError, OverflowError):
        if list(map(cell_text, typed := new.astype(ids.dtype))) == texts:
            return pd.concat([ids, typed], ignore_index=True)
    return pd.concat([ids.astype(object), new], ignore_index=True)


def to_json(ids: pd.Series) -> dict[str, Any]:
    def plain(value: Any) -> Any:
        if isinstance(
            value := value.item() if isinstance(value, np.number) else value, str | int | float
        ):
            return value
        kind = next((kind for kind in _FROM_TEXT if isinstance(value, kind)), None)
        return [kind.__name__, cell_text(value)] if kind else cell_text(value)

    is_category = isinstance(ids.dtype, pd.CategoricalDtype)
    dtype = ids.dtype.categories.dtype if is_category else ids.dtype
    return {"dtype": str(dtype), "is_category": is_category, "ids": [*map(plain, ids.tolist())]}


def from_json(saved: dict[str, Any]) -> pd.Series:
    readers = {kind.__name__: read for kind, read in _FROM_TEXT.items()}
    values = [readers[id_[0]](id_[1]) if isinstance(id_, list) else id_ for id_ in saved["ids"]]
    ids = pd.Series(values, dtype=object)
    with suppress(TypeError, NotImplementedError):  # pandas cannot read the name of every type.
        ids = ids.astype(saved["dtype"])
    return ids.astype("category") if saved["is_category"] else ids

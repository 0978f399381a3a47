"""The events of a history that comes as tables."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from recbole_rmcen.core.errors import UserError
from recbole_rmcen.core.events import Events
from recbole_rmcen.files.datasets.events import as_events
from recbole_rmcen.files.rules.ratings import Scale


def joined(parts: list[pd.DataFrame]) -> pd.DataFrame:
    """Several parts as one, in their order."""
    parts = [part for part in parts if len(part)] or parts[:1]
    if len({"user" in part for part in parts}) > 1:
        raise UserError(
            "Some of these items are given for each user, and others have no user_id. Give a "
            "user_id for all of them or for none."
        )
    rows = pd.concat(parts, ignore_index=True)
    if "time" in rows:
        # An event with no time counts as the oldest, but these were given after the others.
        is_bare = np.repeat(["time" not in part for part in parts], list(map(len, parts)))
        users = rows.get("user", np.zeros(len(rows)))
        latest = rows["time"].groupby(users).cummax().groupby(users).ffill()
        rows["time"] = rows["time"].mask(is_bare, latest)
    return rows


def history_events(rows: pd.DataFrame, cuts: list[float], settings: Mapping[str, Any]) -> Events:
    """An event is a positive if training would take it for one."""
    nothing = pd.Series(np.nan, rows.index)
    labels, ratings = (rows.get(role, nothing).to_numpy(float) for role in ("label", "rating"))
    is_positive = labels != 0
    if cuts:
        is_positive &= ~(ratings < cuts[0])
    elif ends := settings.get("rating_scale"):
        is_positive &= ~(Scale(*ends).dislikes(ratings) & np.isnan(labels))
    return as_events(rows.assign(user=0, is_positive=is_positive))

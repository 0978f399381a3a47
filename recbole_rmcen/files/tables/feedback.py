"""What an import's ratings, kinds and times say about how to train on it."""

import logging
from typing import Any

import numpy as np
import pandas as pd

from recbole_rmcen.core.errors import UserError, counted
from recbole_rmcen.files.problems import note
from recbole_rmcen.files.rules.kinds import undoes
from recbole_rmcen.files.rules.ratings import Scale, scale_of
from recbole_rmcen.files.tables.reading import Table

log = logging.getLogger(__name__)

_FEWEST_MOMENTS, _ENOUGH_USERS = 3, 100


def rating_scale(table: Table) -> Scale | None:
    if "rating" not in table.rows:
        return None
    return scale_of(table.rows["rating"].to_numpy(), table.headings[table.places["rating"]])


def dislikes(table: Table, scale: Scale | None, threshold: float | None) -> np.ndarray:
    """For each row, whether its rating keeps it from being a positive. The log has the rule."""
    rows, origin = table.rows, table.origin
    if "rating" not in rows or (threshold is None and "label" in rows):
        return np.zeros(len(rows), dtype=bool)
    ratings = rows["rating"].to_numpy()
    if threshold is not None:
        is_low, cut, remedy = ratings < threshold, threshold, ""
    elif scale:
        is_low, cut = scale.dislikes(ratings), scale.middle
        remedy = f" That is the middle of the scale {scale.low:g} to {scale.high:g}, and "
        remedy += "--threshold sets another cut."
        if len(outside := ratings[~scale.holds(ratings)]):
            marks = " or ".join(
                f"{mark:g}".replace("nan", "nothing") for mark in np.unique(outside)
            )
            text = f"a rating of {marks} means had but not rated, and is a positive, in {{}}."
            origin.note(rows.index[~scale.holds(ratings)], text, loss=False)
    else:
        log.info(
            f"{origin}: the ratings are on no scale, so they count as plays or purchases do, and "
            "every row is a positive. --threshold sets a cut."
        )
        return np.zeros(len(rows), dtype=bool)
    if is_low.all():
        raise UserError(
            f"No rating in {origin} reaches {cut:g}; the highest is {ratings.max():g}.{remedy}"
        )
    note(
        f"{origin}: {counted(int(is_low.sum()), 'dislike')}, rated below {cut:g}, of "
        f"{counted(len(rows), 'row')}. Dislikes are kept, but are never positives.{remedy}",
        loss=bool(is_low.any()),
    )
    return is_low


def undoing(table: Table) -> np.ndarray:
    """For each row, whether its kind keeps it from being a positive. The log has the kinds."""
    if "kind" not in table.rows:
        return np.zeros(len(table.rows), dtype=bool)
    kinds, origin = table.rows["kind"].array, table.origin
    counts = ", ".join(f"{name} ({count:,})" for name, count in kinds.value_counts().items())
    note(f"{origin}: the kinds of event are {counts or 'all empty'}.", loss=False)
    found = undoes(kinds)
    names = " or ".join(sorted(kinds[found].unique()))
    if found.all():
        raise UserError(
            f"Every row of {origin} is of the kind {names}, so none is a positive. To use them "
            "all the same, pass --kind-column=none."
        )
    text = f"kept {{}} of the kind {names}. Such events undo or reject, and are never positives."
    origin.note(table.rows.index[found], text)
    return found


def split_by_time(table: Table, positives: pd.DataFrame) -> dict[str, Any] | None:
    """The `eval_args` for rows that have times: one cut for everyone, if that leaves a test."""
    if "time" not in positives:
        return None
    times = positives["time"]
    if times.nunique() < _FEWEST_MOMENTS or times.isna().mean() > 0.5:
        log.info(f"{table.origin} has too few times to split by, so `train` splits at random.")
        return None
    users = pd.factorize(positives["user"])[0][np.argsort(times.fillna(-np.inf), kind="stable")]
    train, _, test = np.split(users, [len(users) * 6 // 10, len(users) * 8 // 10])
    tested = test[np.isin(test, train)]
    n_tested = len(np.unique(tested))
    n_splittable = np.sum(np.bincount(users) >= 3)
    if len(tested) < len(test) / 2 and n_tested < min(_ENOUGH_USERS, n_splittable / 2):
        log.info(
            "`train` will split each user's rows by time. Few users stay for long, so one cut for "
            f"everyone would test only {counted(n_tested, 'user')}."
        )
        return {"order": "TO", "group_by": "user"}
    log.info("`train` will split the rows by time, and test on the latest.")
    return {"order": "TO"}

"""Friendships between the users of a data set."""

from pathlib import Path

import numpy as np
import pandas as pd

from recbole_rmcen.core.errors import UserError
from recbole_rmcen.files.datasets.atomic import FRIENDS, read_atomic
from recbole_rmcen.files.problems import Origin


def read_friendships(path: Path, users: np.ndarray, separator: str, encoding: str) -> np.ndarray:
    """Each friendship once in each direction, as places in `users`, of which 0 is the padding."""
    if not path.is_file():
        raise UserError(
            f"use_social needs the file {path}, with the columns source_id:token and "
            "target_id:token."
        )
    with Origin(path) as origin:
        table = read_atomic(origin, FRIENDS, separator, encoding)
    known = pd.Index(users[1:], dtype=table[FRIENDS[0]].dtype)
    return in_both_directions(among(origin, table, known), users)


def in_both_directions(table: pd.DataFrame, users: np.ndarray | list[str]) -> np.ndarray:
    """The distinct pairs, as places in `users`, which has them all."""
    known = pd.Index(users[1:], dtype=table[FRIENDS[0]].dtype)
    pairs = np.c_[tuple(known.get_indexer(table[name]) + 1 for name in FRIENDS)]
    return np.unique(np.r_[pairs, pairs[:, ::-1]], axis=0)


def among(origin: Origin, friends: pd.DataFrame, users: pd.Index) -> pd.DataFrame:
    """The rows that join two of these users."""
    source, target = (users.get_indexer(friends[name]) for name in FRIENDS)
    unknown, alone = (source < 0) | (target < 0), source == target
    if (unknown | alone).all():
        raise UserError(f"{origin} joins no two users of the data set. Do its ids match user_id?")
    known = origin.leave_out(friends, unknown, "with an unknown user")
    return origin.leave_out(known, alone[~unknown], "with one user twice")

"""Friendships between the users of a data set."""

import logging
from pathlib import Path

import numpy as np
import pandas as pd

from recbole_rmcen.data.atomic import read_atomic, require_filled, require_tokens
from recbole_rmcen.errors import UserError

log = logging.getLogger(__name__)

FRIEND_COLUMNS = ["source_id", "target_id"]


def read_friendships(path: Path, users: np.ndarray, separator: str, encoding: str) -> np.ndarray:
    """Each friendship once in each direction, as places in `users`, of which 0 is the padding."""
    if not path.is_file():
        raise UserError(
            f"use_social needs the file {path}, with the columns source_id:token and "
            "target_id:token."
        )
    table = read_atomic(path, FRIEND_COLUMNS.__contains__, separator, encoding)
    require_filled(path, table, FRIEND_COLUMNS)
    require_tokens(path, table, FRIEND_COLUMNS)
    known = pd.Index(users[1:].tolist(), dtype=object)
    pairs = np.c_[tuple(known.get_indexer(table[name]) + 1 for name in FRIEND_COLUMNS)]
    unknown, alone = (pairs == 0).any(axis=1), pairs[:, 0] == pairs[:, 1]
    kept = pairs[~unknown & ~alone]
    if not len(kept):
        raise UserError(f"{path} joins no two users of the data set. Do its ids match user_id?")
    if len(kept) < len(pairs):
        log.info(
            f"Left out of {path.name}: {unknown.sum():,} rows with an unknown user, and "
            f"{(alone & ~unknown).sum():,} that name one user twice."
        )
    return np.unique(np.r_[kept, kept[:, ::-1]], axis=0)

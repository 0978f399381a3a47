"""The database that holds a search's trials."""

import sqlite3
import time
import warnings
from contextlib import suppress
from functools import partial
from pathlib import Path

from optuna.exceptions import ExperimentalWarning
from optuna.storages import RDBStorage
from sqlalchemy.exc import SQLAlchemyError

from recbole_rmcen.core.errors import UserError
from recbole_rmcen.studies.running.failures import reason

POLL_SECONDS, HEARTBEAT_SECONDS, GRACE_SECONDS = 2, 30, 300


def open_storage(database: Path | str) -> RDBStorage:
    """A file of ours, or the URL of a database in which other commands' trials may go stale."""
    warnings.filterwarnings("ignore", ".*(heartbeat|fail_stale_trials)", ExperimentalWarning)
    if isinstance(database, Path):
        # A path inside the URL would have to be quoted, differently for each SQLAlchemy.
        connect = partial(sqlite3.connect, database, timeout=60, check_same_thread=False)
        return RDBStorage("sqlite:///trials.db", {"creator": connect})
    shared = partial(RDBStorage, heartbeat_interval=HEARTBEAT_SECONDS, grace_period=GRACE_SECONDS)
    with suppress(SQLAlchemyError, ImportError, ValueError):  # Another may be making the tables.
        return shared(database)
    time.sleep(POLL_SECONDS)
    try:
        return shared(database)
    except (SQLAlchemyError, ImportError, ValueError) as error:
        # The URL may hold a password, so it is not repeated.
        cause = reason(error.__cause__ or error).replace(database, "the URL")
        raise UserError(f"Cannot open the database of --storage. {cause}") from None

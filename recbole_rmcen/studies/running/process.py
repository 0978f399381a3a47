"""What a worker process does. Its imports are light, so that it is set up before anything fails."""

import logging
import multiprocessing
import os
import signal
import threading
import traceback
from collections.abc import Callable
from logging.handlers import QueueHandler
from multiprocessing.connection import Connection, wait
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from recbole_rmcen.plugin.training.memory import reusing_memory
from recbole_rmcen.studies.running.failures import reason


def set_up(home: Path, log_file: Path, parent: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    threading.Thread(target=_end_with, args=[parent], daemon=True).start()
    multiprocessing.set_start_method(None, force=True)  # torch's data loaders fail with loky's.
    os.chdir(home)
    with log_file.open("ab") as output:
        os.dup2(output.fileno(), 1)
        os.dup2(output.fileno(), 2)
    progress = logging.getLogger("recbole_rmcen.studies")
    progress.setLevel(logging.INFO)
    progress.addHandler(logging.StreamHandler())
    progress.addHandler(QueueHandler(SimpleNamespace(put_nowait=parent.send)))


def perform(function: Callable[..., Any], *arguments: Any) -> str | None:
    """Returns why it failed, since a user's exception may not survive pickling."""
    try:
        with reusing_memory():
            function(*arguments)
    except BaseException as error:
        traceback.print_exc()
        return reason(error)
    return None


def _end_with(parent: Connection) -> None:
    wait([parent])  # The parent sends nothing, so this returns once it has died.
    os._exit(1)

"""The program of a worker process: it calls the one function that arrives on standard input."""

import logging
import os
import pickle
import sys
import threading
import traceback

from recbole_rmcen.core.errors import UserError

PROGRESS, FAILURE = "Progress: ", "Failure: "
"""The parent acts on the lines that start with these, and only keeps the others."""


def reason(error: BaseException) -> str:
    """One line on what went wrong."""
    text = " ".join(str(error).split())
    causes = f"{error!r} {error.__cause__!r}"
    if any(sign in causes for sign in ("MemoryError", "can't allocate memory", "bad_alloc")):
        return f"Out of memory. {text}".strip()
    return text if isinstance(error, UserError) else f"{type(error).__name__}: {text}"


def _end_with_parent() -> None:
    os.read(0, 1)  # It returns once the parent closes its end of the pipe, or dies.
    os._exit(1)


def main() -> None:
    function, arguments = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    progress = logging.StreamHandler()
    progress.setFormatter(logging.Formatter(PROGRESS + "%(message)s"))
    logging.getLogger("recbole_rmcen.studies").addHandler(progress)
    logging.getLogger("recbole_rmcen.studies").setLevel(logging.INFO)
    try:
        function(*arguments)
    except Exception as error:
        traceback.print_exc()
        sys.exit(f"\n{FAILURE}{reason(error)}")


if __name__ == "__main__":
    main()

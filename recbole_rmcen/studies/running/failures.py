"""One line on why a task failed."""

import re

from recbole_rmcen.core.errors import UserError


def reason(error: BaseException) -> str:
    text = " ".join(str(error).split())
    causes = f"{error!r} {error.__cause__!r}"
    if any(sign in causes for sign in ("MemoryError", "can't allocate memory", "bad_alloc")):
        return f"Out of memory. {text}".strip()
    return text if isinstance(error, UserError) else f"{type(error).__name__}: {text}"


def reason_of_pool(error: BaseException) -> str:
    """loky has the exit code, or the traceback of a task that it could not send, only as text."""
    if error.__cause__:
        return str(error.__cause__).strip('"\n').splitlines()[-1]
    if not (code := re.search(r"\{(\w+)\((-?\d+)\)\}", str(error))):
        return "The process ended unexpectedly."
    if int(code[2]) >= 0:
        return f"The process ended with status {code[2]}."
    usually = ", which the system sends when it is out of memory" * (code[1] == "SIGKILL")
    return f"The process was ended by {code[1]}{usually}."

"""A user's file as text."""

from pathlib import Path

from recbole_rmcen.errors import UserError

NAME_THE_ENCODING = "Name its encoding, as in --encoding=cp1252."


def read_text(path: Path, encoding: str = "utf-8", remedy: str = "Save it as UTF-8.") -> str:
    """The file with Unix line ends and no byte order mark."""
    try:
        return path.read_text(encoding).removeprefix("\ufeff")
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeError as error:
        raise UserError(f"{path} is not {encoding.upper()} text. {remedy}") from error
    except LookupError as error:
        raise UserError(f"Unknown encoding {encoding!r}.") from error

"""The exceptions that users see."""

from collections.abc import Iterable
from difflib import get_close_matches

from recbole_rmcen.core.escaping import printable


class UserError(ValueError):
    """A fault in the settings, the data or a run folder. The message names the cause."""

    def __str__(self) -> str:
        return printable(super().__str__())


class DivergedError(UserError):
    """Training produced numbers that are not finite."""

    def __init__(self, what: str) -> None:
        super().__init__(f"{what}. Lower learning_rate, or the weight of a loss term.")


def nearest(word: object, known: Iterable[str], cutoff: float = 0.5) -> str | None:
    """The known word that `word` most looks like, in any case."""
    by_lower = {name.lower(): name for name in known}
    matches = get_close_matches(str(word).lower(), by_lower, n=1, cutoff=cutoff)
    return by_lower[matches[0]] if matches else None


def did_you_mean(word: object, known: Iterable[str]) -> str:
    """A sentence to append to a message, or nothing if no known word is close."""
    match = nearest(word, known)
    return f" Did you mean {match!r}?" if match else ""


def counted(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"

"""How the interactions were read, so that a model can read a history in the same way."""

from typing import TypedDict


class Layout(TypedDict, total=False):
    """JSON can hold it."""

    columns: dict[str, list[str]]
    """The heading of each role, or `none` for one that the user switched off."""
    time_format: str | None

"""The two dates of `split: {TS: [DATE, DATE]}`."""

import math
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, date, datetime, time
from numbers import Real
from typing import Any

Date = str | float
"""ISO text in UTC, or a number in the log's own unit."""


def dates_of(eval_args: Mapping[str, Any]) -> list[Date] | None:
    """Shares come in threes, so two values are dates."""
    given = eval_args["split"].get("TS")
    if not isinstance(given, list | tuple) or len(given) != 2:
        return None
    first, second = dates = list(map(_plain, given))
    if isinstance(first, str) != isinstance(second, str):
        raise ValueError("it should be two dates or two numbers, not one of each")
    if as_time(first) >= as_time(second):
        raise ValueError("validation's date comes first, and must be earlier than the test's")
    return dates


def as_time(when: Date) -> float:
    """As in a column of times."""
    if isinstance(when, str):
        return datetime.fromisoformat(when).replace(tzinfo=UTC).timestamp()
    return float(when)


def written_like(seconds: float, example: Date) -> str:
    """A time of the log as a date, if `example` is one and the time can be."""
    with suppress(ValueError, OverflowError, OSError):
        if isinstance(example, str):
            return str(_plain(datetime.fromtimestamp(seconds, UTC)))
    return f"{seconds:.15g}"


def _plain(given: Any) -> Date:
    """One spelling for each moment, which YAML and JSON both keep."""
    value = given
    if isinstance(given, str):
        for parse in (datetime.fromisoformat, float):  # The number wins.
            with suppress(ValueError):
                value = parse(given)
    if isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value):
        return int(float(value)) if float(value).is_integer() else float(value)
    if isinstance(value, datetime):
        utc = value.astimezone(UTC).replace(tzinfo=None) if value.tzinfo else value
        return (utc.date() if utc.time() == time() else utc).isoformat()
    if isinstance(value, date):
        return value.isoformat()
    raise ValueError(f"{given!r} is no date such as 2024-03-01 or 2024-03-01T18:00, and no number")

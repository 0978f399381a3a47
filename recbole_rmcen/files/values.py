"""Columns of text as ids, numbers, labels and times. What is none of them is a fault."""

import warnings
from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.tseries.api import guess_datetime_format

from recbole_rmcen.core.errors import UserError
from recbole_rmcen.files.problems import Origin

PADDING = "[PAD]"
NO_VALUE = ["na", "nan", "nat", "n/a", "#n/a", "null", "none", "\\n"]
_TRUTH = {"true": "1", "yes": "1", "false": "0", "no": "0"}
_SAY_WHICH = "Say which, as in --time-format=%d/%m/%Y or --time-format='%m/%d/%Y %H:%M'."
_NAME_THE_FORM = "Name the form of all times with --time-format, or pass --time-column=none."
_WRITE_ISO = "Write all times as in 2024-01-31 or 2024-01-31 09:30."


def require_filled(origin: Origin, table: pd.DataFrame, names: Iterable[str]) -> None:
    for name in names:
        missing = table.index[table[name].isna()]
        origin.fault(pd.Series(name, missing), lambda name: f"{name} is missing.")


def require_ids(origin: Origin, table: pd.DataFrame, names: Iterable[str]) -> None:
    for name in names:
        require_filled(origin, table, [name])
        padding = table[name][holds(table[name] == PADDING)]
        origin.fault(padding, lambda _: f"RecBole keeps the id {PADDING} for itself.")


def holds(condition: pd.Series) -> np.ndarray:
    """A comparison with a missing value does not."""
    return condition.to_numpy(dtype=bool, na_value=False)


def to_numbers(origin: Origin, column: pd.Series, required: bool = False) -> pd.Series:
    numbers, absent = _numbers(column)
    name = column.name
    origin.fault(
        column[~np.isfinite(numbers) & ~absent], lambda text: f"{name} {text!r} is not a number."
    )
    if required:
        origin.fault(column[absent], lambda _: f"{name} is missing.")
    return numbers


def non_numbers(column: pd.Series) -> pd.Series:
    """The values that `to_numbers` would refuse."""
    numbers, absent = _numbers(column)
    return column[~np.isfinite(numbers) & ~absent]


def numbers_if_any(column: pd.Series) -> np.ndarray:
    """NaN for what is no number."""
    return _numbers(column)[0].to_numpy()


def to_labels(origin: Origin, column: pd.Series, remedy: str) -> pd.Series:
    if column.dtype != float:
        column = column.str.lower().replace(_TRUTH)
    labels = to_numbers(origin, column, required=True)
    origin.fault(
        labels[np.isfinite(labels) & ~labels.isin([0, 1])],
        lambda label: f"{column.name} is {label:g}, not 0 or 1. {remedy}",
    )
    return labels


def read_times(
    origin: Origin, column: pd.Series, time_format: str | None = None, has_flags: bool = False
) -> tuple[pd.Series, str | None]:
    """Numbers stay as they are. Dates become Unix seconds, taken as UTC if they name no zone.

    The format that the dates had comes second. `has_flags` is whether the user can name one.
    """
    first = column.head(1000).dropna()
    if column.dtype == float or (time_format is None and _numbers(first)[0].notna().any()):
        return to_numbers(origin, column), None
    codes, texts = _dates(column)
    if not len(texts):
        return pd.Series(np.nan, column.index), None
    readings = {
        each: _seconds(texts, each) for each in ([time_format] if time_format else _fits(texts))
    }
    time_format = min(readings, key=lambda each: np.isnan(readings[each]).sum())
    best = readings.pop(time_format)
    for other in readings.values():
        if np.isnan(other).sum() == np.isnan(best).sum() and len(
            differing := np.flatnonzero(np.abs(best - other) > 0)
        ):
            line = column.index[np.argmax(codes == differing[0])]
            raise UserError(
                f"{origin.at(line)}: {column[line]!r} may have the day or the month first. "
                + (_SAY_WHICH if has_flags else _WRITE_ISO)
            )
    times = pd.Series(np.append(best, np.nan)[codes], column.index, name=column.name)
    remedy = _NAME_THE_FORM if has_flags else _WRITE_ISO
    origin.fault(
        column[times.isna() & (codes >= 0)], lambda text: f"cannot read the time {text!r}. {remedy}"
    )
    return times, time_format


def has_format(column: pd.Series, time_format: str) -> bool:
    """Whether it is text, and every date in it is of this form."""
    return column.dtype != float and not np.isnan(_seconds(_dates(column)[1], time_format)).any()


def _dates(column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """The distinct texts come second; first, each cell's place among them, or -1."""
    codes, distinct = pd.factorize(column.mask(_is_absent(column)))
    return codes, distinct.to_numpy(dtype=object)


def unix_seconds(times: pd.Series | pd.DatetimeIndex) -> np.ndarray:
    since = pd.to_datetime(times, utc=True) - pd.Timestamp(0, unit="s", tz="UTC")
    return np.asarray(since / pd.Timedelta(1, "s"), dtype=float)


def _fits(texts: np.ndarray) -> list[str]:
    """The formats that the first of these dates could have."""
    if not np.isnan(_seconds(texts[:1], "ISO8601")[0]):
        return ["ISO8601"]
    with warnings.catch_warnings(action="ignore"):  # Of a day that can only be first, or last.
        guesses = [guess_datetime_format(texts[0], dayfirst=first) for first in (False, True)]
    # Nobody writes the year, then the day, then the month.
    usual = [each for each in guesses if each and not each.startswith(("%Y/%d", "%Y.%d", "%Y-%d"))]
    return list(dict.fromkeys(usual)) or ["ISO8601"]


def _seconds(texts: np.ndarray, time_format: str) -> np.ndarray:
    try:
        return unix_seconds(pd.to_datetime(texts, format=time_format, utc=True, errors="coerce"))
    except ValueError as error:
        raise UserError(f"Bad time_format {time_format!r}: {error}.") from error


def _is_absent(column: pd.Series) -> np.ndarray:
    return holds(column.isna() | column.str.lower().isin(NO_VALUE))


def _numbers(column: pd.Series) -> tuple[pd.Series, np.ndarray]:
    """NaN for what is no number; and where there is no value at all."""
    with suppress(pa.ArrowInvalid):
        clean = pa.array(column).cast(pa.float64()).to_numpy(zero_copy_only=False)
        return pd.Series(clean, column.index, name=column.name), np.isnan(clean)
    # Three digits after a comma may be thousands, so they stay a fault.
    # pandas 2.3's str.replace refuses \1 in a column of Arrow's.
    pointed = pc.replace_substring_regex(pa.array(column), r"^(-?\d+),(\d{1,2}|\d{4,})$", r"\1.\2")
    if not pointed.equals(pa.array(column)):  # Beside decimal commas, so may those after a point.
        is_grouped = pc.match_substring_regex(pa.array(column), r"^-?[1-9]\d{0,2}\.\d{3}$")
        pointed = pc.if_else(is_grouped, None, pointed)
    codes, texts = pd.factorize(pd.arrays.ArrowExtensionArray(pointed), use_na_sentinel=False)
    values = pd.to_numeric(texts.to_numpy(dtype=object, na_value=np.nan), errors="coerce")
    return pd.Series(values[codes], column.index, float, column.name), _is_absent(column)

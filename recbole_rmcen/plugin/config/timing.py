"""Whether some settings split their data set by time, which split files must show themselves."""

from contextlib import suppress
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from recbole_rmcen.core.errors import UserError
from recbole_rmcen.evaluation.cuts import cuts_each_user
from recbole_rmcen.files.datasets.atomic import read_atomic
from recbole_rmcen.files.problems import Origin, reporting

Cut = Literal["each user", "all users"]


def cut_by_time(settings: Any, folder: Path) -> Cut | None:
    """Whose rows one cut divides, if the split is by time. `settings` may be a Config."""
    if not (names := settings["benchmark_filename"]):
        how = settings["eval_args"]
        if how["order"] != "TO" and "TS" not in how["split"]:
            return None
        return "each user" if cuts_each_user(how) else "all users"
    paths = [folder / f"{settings['dataset']}.{name}.inter" for name in names]
    fields = settings["USER_ID_FIELD"], settings["TIME_FIELD"]
    form = settings["field_separator"], settings["encoding"] or "utf-8"
    with suppress(OSError, LookupError, UserError):  # The loader says what is wrong.
        versions = tuple((path, path.stat().st_mtime_ns, path.stat().st_size) for path in paths)
        return _cut_of_files(versions, *fields, *form)
    return None


@lru_cache(maxsize=16)
def _cut_of_files(
    versions: tuple[tuple[Path, int, int], ...], user: str, time: str, separator: str, encoding: str
) -> Cut | None:
    spans = []
    for path, *_ in versions:
        with path.open(encoding=encoding, errors="replace") as file:
            if time not in file.read(1 << 16):  # Its header, without the cost of its rows.
                return None
        with reporting(), Origin(path) as origin:
            rows = read_atomic(origin, [user], separator, encoding, time.__eq__, [time])
        spans.append(rows[time].groupby(rows[user].astype(object)).agg(["min", "max"]))
    gaps = pd.concat(
        later["min"] - earlier["max"] for at, later in enumerate(spans) for earlier in spans[:at]
    )
    if (gaps < 0).any() or not (gaps > 0).any():
        return None
    is_one_cut = all(a["max"].max() <= b["min"].min() for a, b in pairwise(spans))
    return "all users" if is_one_cut else "each user"

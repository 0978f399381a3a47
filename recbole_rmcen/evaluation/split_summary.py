"""What a table of metrics rests on: the split, the users tested and the rows left out."""

from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

import numpy as np

from recbole_rmcen.core.errors import counted
from recbole_rmcen.files import run_folder


class SplitSummary(TypedDict):
    kind: str
    test_users: int
    test_rows_left_out: float | None
    """A share. A run from before 0.7.0 did not record it."""


def summarise(
    settings: Mapping[str, Any], test_users: np.ndarray, left_out: float | None
) -> SplitSummary:
    n_users = len(np.unique(test_users))
    return {"kind": split_kind(settings), "test_users": n_users, "test_rows_left_out": left_out}


def saved_summary(folder: run_folder.RunFolder) -> SplitSummary:
    return folder.result().get("split") or summarise(
        folder.settings(), folder.arrays(run_folder.DATA)["test"][:, 0], None
    )


def as_columns(summary: SplitSummary) -> dict[str, Any]:
    return {"split" if key == "kind" else key: value for key, value in summary.items()}


def split_kind(settings: Mapping[str, Any]) -> str:
    if settings["benchmark_filename"]:
        return "as in the data set's files"
    how = settings["eval_args"]
    ((kind, value),), by_time = how["split"].items(), how["order"] == "TO"
    if kind == "LS":
        return f"leave one out, {'by time' if by_time else 'random'}"
    shares = ":".join(f"{100 * share / sum(value):.3g}" for share in value)
    is_by_user = kind == "RS" and how["group_by"] == "user"
    return f"{'by time' if by_time else 'random'}{' within each user' * is_by_user}, {shares}"


def sentence(summaries: Sequence[SplitSummary], phase: str = "test") -> str:
    """Each seed may have a split of its own, so a figure may be a range."""
    fewest, most = (end(each["test_users"] for each in summaries) for end in (min, max))
    users = f"{fewest:,} to " * (fewest < most) + counted(most, "user")
    shares = [s["test_rows_left_out"] for s in summaries if s["test_rows_left_out"] is not None]
    left_out = (
        f"{_range(shares)} of the {phase} rows left out"
        if len(shares) == len(summaries)
        else "the share of the test rows left out was not recorded"
    )
    return f"Split: {summaries[0]['kind']}; {users} tested; {left_out}."


def _range(shares: list[float]) -> str:
    return " to ".join(dict.fromkeys(f"{end(shares):.1%}" for end in (min, max)))

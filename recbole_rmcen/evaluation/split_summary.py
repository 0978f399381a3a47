"""What a table of metrics rests on: the split, the users tested and the rows left out."""

from collections.abc import Mapping, Sequence
from typing import Any, NotRequired, TypedDict

import numpy as np

from recbole_rmcen.core.errors import counted
from recbole_rmcen.evaluation.dates import dates_of
from recbole_rmcen.files import run_folder


class SplitSummary(TypedDict):
    kind: str
    test_users: int
    test_rows_left_out: float | None
    """A share. A run from before 0.7.0 did not record it."""
    repeats_count: NotRequired[bool]
    """This and the others are there under a split by time."""
    new_users: NotRequired[int]
    """Those with a test positive whom the tested model was not fitted on."""
    validation_as_history: NotRequired[bool]
    """Whether the model could take a test user's validation events as history."""
    validation_fitted: NotRequired[bool]
    """Whether the tested model was fitted on those events too."""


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
    if dates := dates_of(how):
        return f"by date, validation from {dates[0]} and test from {dates[1]}"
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
    repeats = {None: "", True: " Repeats count.", False: " Repeats do not count."}
    return (
        f"Split: {summaries[0]['kind']}; {users} tested; {left_out}."
        + repeats[summaries[0].get("repeats_count")]
    )


def history_sentence(summaries: Mapping[str, SplitSummary]) -> list[str]:
    """Which of these models, by name, went by the validation events in the test. It may be none."""
    able = {
        name: own["validation_as_history"]
        for name, own in summaries.items()
        if "validation_as_history" in own
    }
    if not able:
        return []
    parts = [
        f"{', '.join(names)} {could}"
        for could, is_able in (("could", True), ("could not", False))
        if (names := [name for name in able if able[name] == is_able])
    ]
    text = f"{parts[0]} take the validation events as history" + "".join(
        f"; {p}" for p in parts[1:]
    )
    if any(own.get("validation_fitted") for own in summaries.values()):
        text += f". {'All were' if len(able) > 1 else 'It was'} fitted on them for the test"
    return [f"{text}."]


def _range(shares: list[float]) -> str:
    return " to ".join(dict.fromkeys(f"{end(shares):.1%}" for end in (min, max)))

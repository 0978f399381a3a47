"""What a run from before 0.7.0 did not save, as far as its other files tell it."""

from typing import Any

import numpy as np

from recbole_rmcen.core.rows import Rows, draw_negatives
from recbole_rmcen.files import run_folder

_USERS_REPLAYED, _BY_CHANCE = 50, 1e-3


def seen_rows(data: run_folder.Arrays, settings: dict[str, Any], n_items: int) -> Rows:
    """Those that came from the user's files. Label-0 rows did, unless they prove to be drawn."""
    names = [name for name in ("train", "valid", "test", "unscored", "refit") if name in data]
    rows = Rows.from_array(np.unique(np.concatenate([data[name] for name in names]), axis=0))
    are_drawn = (
        (settings["threshold"] or {}).keys() - {settings["LABEL_FIELD"]}
        or all(_drawn_after_the_split(Rows.from_array(data[name])) for name in ("valid", "test"))
        or _drawn_before_the_split(rows, settings["seed"], n_items)
    )
    return rows.positives() if are_drawn else rows


def refit_calibration(folder: run_folder.RunFolder) -> run_folder.Calibration:
    """The first model's, moved as far as refitting moved the scores of validation's negatives.

    Neither model was trained on those. RMCENPlus's head keeps its scale by itself.
    """
    first = folder.calibration()
    if folder.result()["model"] == "RMCENPlus":
        return first
    scores = folder.arrays(run_folder.SCORES)
    is_negative = folder.arrays(run_folder.DATA)["valid"][:, 2] == 0
    return first.carried_over(scores["valid"][is_negative], scores["refit"][is_negative])


def _drawn_after_the_split(rows: Rows) -> bool:
    """They then follow the positives, in the order of the users, one for each."""
    liked = np.sort(rows.positives().users)
    rest = rows[len(liked) :]
    return not rest.labels.any() and np.array_equal(rest.users, liked)


def _drawn_before_the_split(rows: Rows, seed: int, n_items: int) -> bool:
    """The seed then draws them again, up to the first user some of whose rows were not saved."""
    rows = rows[rows.users <= _USERS_REPLAYED]
    liked, zeros = rows.positives(), rows[rows.labels == 0]
    drawn = draw_negatives(liked, liked, range(1, n_items), np.random.default_rng(seed).spawn(1)[0])
    is_drawn = np.isin(zeros.users * n_items + zeros.items, drawn.users * n_items + drawn.items)
    n_liked = np.bincount(liked.users, minlength=_USERS_REPLAYED + 1)
    chances = np.minimum(n_liked / np.maximum(n_items - 1 - n_liked, 1), 1)
    return bool(chances[zeros.users[np.logical_and.accumulate(is_drawn)]].prod() < _BY_CHANCE)

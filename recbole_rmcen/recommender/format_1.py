"""What a folder of format 1 lacks, as far as its other files tell it."""

from typing import Any

import numpy as np

from recbole_rmcen.core.events import Events
from recbole_rmcen.core.rows import Rows, draw_negatives
from recbole_rmcen.files import run_folder

_OF_ROWS = ("train", "valid", "test", "unscored", "refit")
_USERS_REPLAYED, _BY_CHANCE = 50, 1e-3


def events(data: run_folder.Arrays, settings: dict[str, Any], n_items: int) -> Events:
    """One for each pair, with no time or weight. Its ratings all lie on their scale."""
    pairs = data["seen"] if "seen" in data else _seen_rows(data, settings, n_items).to_array()
    rows = np.concatenate([data[name] for name in _OF_ROWS if name in data]).astype(np.int64)
    liked = rows[rows[:, 2] == 1]
    keys, of_liked = (each[:, 0].astype(np.int64) * n_items + each[:, 1] for each in (pairs, liked))
    ratings = {"ratings": data["ratings"]} if "ratings" in data else {}
    return Events.of(
        pairs[:, 0], pairs[:, 1], ("",), is_positive=np.isin(keys, of_liked), **ratings
    )


def _seen_rows(data: run_folder.Arrays, settings: dict[str, Any], n_items: int) -> Rows:
    """Those that came from the user's files. Label-0 rows did, unless they prove to be drawn."""
    names = [name for name in _OF_ROWS if name in data]
    rows = Rows.from_array(np.unique(np.concatenate([data[name] for name in names]), axis=0))
    are_drawn = (
        (settings["threshold"] or {}).keys() - {settings["LABEL_FIELD"]}
        or all(_drawn_after_the_split(Rows.from_array(data[name])) for name in ("valid", "test"))
        or _drawn_before_the_split(rows, settings["seed"], n_items)
    )
    return rows.positives() if are_drawn else rows


def refit_calibration(folder: run_folder.RunFolder) -> run_folder.Calibration:
    """The first model's, moved as far as refitting moved the scores of validation's negatives.

    Neither model was trained on those.
    """
    first = folder.calibration()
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

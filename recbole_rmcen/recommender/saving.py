"""A fitted model as a folder, and back. docs/run-folder.md has the format."""

import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from recbole_rmcen.core import id_types
from recbole_rmcen.core.catalogue import Catalogue
from recbole_rmcen.core.errors import UserError
from recbole_rmcen.core.events import COLUMNS, Events
from recbole_rmcen.core.ids import IdMap
from recbole_rmcen.files import run_folder
from recbole_rmcen.files.run_folder import Arrays, RunFolder
from recbole_rmcen.files.writing import staged
from recbole_rmcen.recommender.fitted import Fitted
from recbole_rmcen.recommender.grown import GrownScorer
from recbole_rmcen.recommender.known_users import KnownUsers, RatingScale
from recbole_rmcen.recommender.scorer import Scorer, Settings, TrainingData

_ANY_RATING = (-np.inf, np.inf)


def save(model: Fitted, folder: Path, has_users: bool) -> None:
    """All of the files or none, and never over a file that is there."""
    grown = model.scorer if isinstance(model.scorer, GrownScorer) else None
    scorer, catalogue = grown.fitted if grown else model.scorer, model.catalogue
    contents, ids = dict(scorer.files(has_users)), dict(catalogue.ids)
    positives, friends = scorer.data.positives, scorer.data.friendships
    rows = np.c_[positives.owners, positives.values, np.ones_like(positives.values)]
    data = {"triples": catalogue.triples, "popularity": model.popularity, "train": rows}
    data |= {} if friends is None else {"friends": friends}
    events, typed = model.known.events, {"users": model.users.given, "items": model.items.given}
    if not has_users:
        ids["users"], events, typed["users"] = ids["users"][:1], events[:0], None
        data |= {name: data[name][:0] for name in ("train", "friends") if name in data}
    if grown:
        ids["new_items"] = model.items.texts[catalogue.count("items") :].tolist()
        data["new_triples"] = grown.new_triples
    contents |= {
        run_folder.IDS: ids,
        run_folder.NAMES: catalogue.names,
        run_folder.CALIBRATION: model.calibration,
        run_folder.DATA: {name: table.astype(np.int32) for name, table in data.items()},
        run_folder.EVENTS: event_arrays(events, model.rating_scale),
        run_folder.ID_TYPES: {k: id_types.to_json(v) for k, v in typed.items() if v is not None},
    }
    run_folder.check_unused(folder)
    with staged(folder, "choose another folder") as scratch:
        run_folder.write_settings(scratch, model.settings)
        result = model.result | {"format": run_folder.FORMAT}
        run_folder.write_run(scratch, contents, result, len(model.settings))


def event_arrays(events: Events, scale: RatingScale) -> Arrays:
    """A column that says nothing is left out."""
    empty, found = Events.of(events.users, events.items), {}
    for name in COLUMNS:
        own = getattr(events, name)
        if name in ("users", "items") or not np.array_equal(own, getattr(empty, name), True):
            found[name] = own
    if len(events.kind_names) > 1:
        found["kind_names"] = np.frombuffer(json.dumps(events.kind_names).encode(), np.uint8)
    return found | ({"rating_scale": np.array(scale, float)} if scale else {})


def events_of(arrays: Arrays) -> tuple[Events, RatingScale]:
    """From what `event_arrays` gave. Other arrays may stand beside those."""
    names = json.loads(arrays["kind_names"].tobytes()) if "kind_names" in arrays else [""]
    columns = {name: arrays[name] for name in COLUMNS if name in arrays}
    ends = arrays.get("rating_scale")
    events = Events.of(**columns, kind_names=tuple(names))
    return events, None if ends is None else tuple(ends.tolist())


def restore(folder: RunFolder, make_scorer: Callable[[TrainingData, Settings], Scorer]) -> Fitted:
    """Every file is read or checked now, and none later."""
    try:
        model = _restored(folder, make_scorer)
    except UserError:
        raise
    except (KeyError, ValueError, IndexError) as error:
        raise UserError(f"The files in {folder.path} do not belong together: {error}") from error
    folder.check()
    return model


def _restored(folder: RunFolder, make_scorer: Callable[[TrainingData, Settings], Scorer]) -> Fitted:
    settings = run_folder.OF_OLDER_RUNS | folder.settings()
    ids, arrays = folder.ids(), folder.arrays(run_folder.DATA)
    new_items = ids.pop("new_items", [])
    catalogue = Catalogue(ids, arrays["triples"], folder.names(), arrays.get("friends"))
    rows = arrays.get("refit", arrays["train"])
    data = TrainingData.of(catalogue, rows[:, 0], rows[:, 1])
    scorer = make_scorer(data, settings)

    scale: RatingScale = _ANY_RATING
    if folder.has(run_folder.EVENTS):
        events, scale = events_of(folder.arrays(run_folder.EVENTS))
    else:
        from recbole_rmcen.recommender import format_1

        events = format_1.events(arrays, settings, data.n_items)
    typed: dict[str, Any] = {}
    if folder.has(run_folder.ID_TYPES):
        typed = {k: id_types.from_json(v) for k, v in folder.json(run_folder.ID_TYPES).items()}
    users = IdMap("user_id", ids["users"], {}, typed.get("users"))
    names = catalogue.names.get("items", {})
    model = Fitted(
        result=folder.result(),
        settings=settings,
        catalogue=catalogue,
        users=users,
        items=IdMap("item_id", ids["items"], names, None if new_items else typed.get("items")),
        known=KnownUsers(data, events),
        popularity=arrays.get("popularity", data.popularity),
        rating_scale=scale,
        calibration=_calibration(folder, scorer),
        scorer=scorer,
    )
    if not new_items:
        return model
    items = IdMap("item_id", [*ids["items"], *new_items], names, typed.get("items"))
    return replace(model.with_items(new_items, arrays["new_triples"]), items=items)


def _calibration(folder: RunFolder, scorer: Scorer) -> run_folder.Calibration:
    if folder.has(folder.stage + run_folder.CALIBRATION):
        return folder.calibration(folder.stage)
    if scorer.keeps_its_scale or not folder.stage:
        return folder.calibration()
    from recbole_rmcen.recommender import format_1

    return format_1.refit_calibration(folder)

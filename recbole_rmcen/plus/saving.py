"""A fitted RMCENPlus as the files of a folder, and back."""

from dataclasses import asdict, replace

import numpy as np

from recbole_rmcen.core.errors import UserError
from recbole_rmcen.core.ragged import Ragged, check_rows
from recbole_rmcen.core.timelines import Timelines
from recbole_rmcen.files import run_folder
from recbole_rmcen.plus.candidates import Retriever
from recbole_rmcen.plus.channels import Channel, Channels, Table, TableChannels, VectorChannels
from recbole_rmcen.plus.features import Features
from recbole_rmcen.plus.feedback import Feedback, FeedbackChannels
from recbole_rmcen.plus.scorer import RMCENPlusScorer
from recbole_rmcen.recommender.saving import event_arrays, events_of
from recbole_rmcen.recommender.scorer import Files, Settings, TrainingData

BASIS = "paths.channels.basis"
CANDIDATES = "candidates"
_PAST = "past."


def files(scorer: RMCENPlusScorer, has_users: bool) -> Files:
    found = {run_folder.WEIGHTS: scorer.weights}
    channels, vectors, *_ = scorer.features.channels
    assert isinstance(vectors, VectorChannels)
    if not isinstance(channels, TableChannels):
        if has_users:
            return found
        raise UserError(
            "This model has exact channels, which walk through every user's rows, so it cannot do "
            "without them. Fit it again, with the default exact_channels_up_to."
        )
    tables = {name: table for name, table in channels.tables.items() if name != "friends"}
    tables |= {CANDIDATES: scorer.retriever.table} if scorer.retriever else {}
    of_items = {name: each for name, each in scorer.features.of_items.items() if name != "basis"}
    of_items |= {"vectors": scorer.item_vectors, "onward": vectors.onward, "back": vectors.back}
    return found | {
        run_folder.TABLES: table_arrays(tables) | of_items | past_arrays(scorer.data, has_users),
        run_folder.CHANNELS: {
            "of_tables": [each._asdict() for each in channels.listed],
            "of_vectors": [each._asdict() for each in vectors.listed],
            "spans": vectors.spans.tolist(),
            "relations": scorer.relations.tolist(),
        }
        | ({"feedback": asdict(feedback)} if (feedback := scorer.features.feedback) else {}),
    }


def restore(data: TrainingData, settings: Settings, saved: Files) -> RMCENPlusScorer:
    weights = saved[run_folder.WEIGHTS]
    if run_folder.TABLES not in saved:
        from recbole_rmcen.plus.fitting import from_weights

        return from_weights(data, settings, weights)
    arrays, described = saved[run_folder.TABLES], saved[run_folder.CHANNELS]
    tables = tables_of(arrays)
    of_items = {name: each for name, each in arrays.items() if not set("/.") & set(name)}
    of_items["basis"], vectors = weights[BASIS], of_items.pop("vectors")
    spans = np.array(described["spans"], np.int64).reshape(-1, 2)
    check_tables(tables, [vectors, *of_items.values()], data)
    check_rows(spans, min(of_items[end].shape[1] for end in ("onward", "back")) + 1, "the spans")
    if data.friends is not None:
        from recbole_rmcen.plus.fitting import friend_tables

        tables |= friend_tables(data)

    popularity, retrieved = of_items["popularity"], tables.pop(CANDIDATES, None)
    of_tables, of_vectors = (
        [Channel(**each) for each in described[key]] for key in ("of_tables", "of_vectors")
    )
    if any((each.start == "friends") != (each.onward == "friends") for each in of_tables):
        raise ValueError(f"a channel in {run_folder.CHANNELS} takes users for items")
    channels: list[Channels] = [
        TableChannels(of_tables, tables, data.n_items),
        VectorChannels(of_vectors, of_items.pop("onward"), of_items.pop("back"), spans),
    ]
    if "feedback" in described:
        channels.append(FeedbackChannels(Feedback(**described["feedback"]), tables, data.n_items))
        data = with_past(data, arrays)
    features = Features(channels, of_items, data.friends, settings["channels"])
    retriever = Retriever.by_popularity(retrieved, popularity) if retrieved else None
    relations = np.array(described["relations"], np.int64)
    return RMCENPlusScorer(data, settings, weights, vectors, features, retriever, relations)


def past_arrays(data: TrainingData, has_users: bool) -> dict[str, np.ndarray]:
    """The events that known users are scored by. After `train`, they lack the held-out ones."""
    if not (past := data.timelines):
        return {}
    arrays = event_arrays(past.events if has_users else past.events[:0], None)
    return {_PAST + name: each for name, each in arrays.items()}


def with_past(data: TrainingData, arrays: dict[str, np.ndarray]) -> TrainingData:
    events = events_of(under(_PAST, arrays))[0]
    check_rows(events.users, data.n_users, "the users of its past")
    check_rows(events.items, data.n_items, "the items of its past")
    starts = Ragged.of_sizes(np.bincount(events.users, minlength=data.n_users), events.items).starts
    return replace(data, timelines=Timelines(starts, events))


def under(prefix: str, arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {key.removeprefix(prefix): arrays[key] for key in arrays if key.startswith(prefix)}


def table_arrays(tables: dict[str, Table]) -> dict[str, np.ndarray]:
    return {
        f"{name}/{part}": array for name in tables for part, array in tables[name]._asdict().items()
    }


def tables_of(arrays: dict[str, np.ndarray]) -> dict[str, Table]:
    names = sorted({key.partition("/")[0] for key in arrays if "/" in key})
    return {name: Table(*(arrays[f"{name}/{part}"] for part in Table._fields)) for name in names}


def check_tables(tables: dict[str, Table], of_items: list[np.ndarray], data: TrainingData) -> None:
    n_rows = {len(each) for each in of_items} | {len(each.starts) - 1 for each in tables.values()}
    if n_rows != {data.n_items}:
        raise ValueError(f"{run_folder.TABLES} has other items")
    for name, (starts, columns, values) in tables.items():
        is_whole = starts[0] == 0 and starts[-1] == len(columns) == len(values)
        if not is_whole or (np.diff(starts) < 0).any():
            raise ValueError(f"the table {name} has entries that are in no row")
        width = data.n_items if name == CANDIDATES else data.n_entities
        check_rows(columns, width, f"the columns of the table {name}")

"""A fitted RMCENPlus that goes by events, as the files of a folder, and back."""

from dataclasses import asdict, replace

import numpy as np

from recbole_rmcen.core.ragged import Ragged, check_rows
from recbole_rmcen.core.timelines import Timelines
from recbole_rmcen.files import run_folder
from recbole_rmcen.plus.saving import CANDIDATES, check_tables, table_arrays, tables_of
from recbole_rmcen.plus.timed.channels import Link, Links
from recbole_rmcen.plus.timed.scorer import TimedScorer
from recbole_rmcen.plus.timed.signals import Signals
from recbole_rmcen.plus.timed.snapshot import Snapshot
from recbole_rmcen.plus.timed.trends import Trends
from recbole_rmcen.recommender.saving import event_arrays, events_of
from recbole_rmcen.recommender.scorer import Files, Settings, TrainingData

_OF_ITEMS = ("prior", "traits", "vectors", "neighbour_traits")
_TRENDS, _PAST = "trends.", "past."


def files(scorer: TimedScorer, has_users: bool) -> Files:
    snapshot, past = scorer.snapshot, scorer.data.timelines
    assert past
    arrays = table_arrays({**snapshot.links.tables, CANDIDATES: snapshot.retrieved})
    arrays |= {name: getattr(snapshot, name) for name in _OF_ITEMS}
    if snapshot.trends:
        arrays |= {_TRENDS + name: each for name, each in snapshot.trends._asdict().items()}
    events = event_arrays(past.events if has_users else past.events[:0], None)
    return {
        run_folder.WEIGHTS: scorer.weights,
        run_folder.TABLES: arrays | {_PAST + name: each for name, each in events.items()},
        run_folder.CHANNELS: {
            "signals": asdict(snapshot.signals),
            "end": snapshot.end,
            "links": [each._asdict() for each in snapshot.links.listed],
        },
    }


def restore(data: TrainingData, settings: Settings, saved: Files) -> TimedScorer:
    arrays, described = saved[run_folder.TABLES], saved[run_folder.CHANNELS]

    def under(prefix: str) -> dict[str, np.ndarray]:
        return {key.removeprefix(prefix): arrays[key] for key in arrays if key.startswith(prefix)}

    tables, of_items = tables_of(arrays), {name: arrays[name] for name in _OF_ITEMS}
    check_tables(tables, list(of_items.values()), data)
    signals, events = Signals(**described["signals"]), events_of(under(_PAST))[0]
    check_rows(events.users, data.n_users, "the users of its past")
    check_rows(events.items, data.n_items, "the items of its past")
    sizes = np.bincount(events.users, minlength=data.n_users)
    past = Timelines(Ragged.of_sizes(sizes, events.items).starts, events)
    trends, friends = None, None
    if signals.trend_half_lives:
        (trends := Trends(**under(_TRENDS))).check(data.n_items)
    if data.friends is not None:
        from recbole_rmcen.plus.timed.fitting import fit_friends

        friends = fit_friends(data, past)
    retrieved = tables.pop(CANDIDATES)
    links = Links([Link(**each) for each in described["links"]], tables, data.n_items)
    snapshot = Snapshot(
        signals,
        described["end"],
        trends=trends,
        friends=friends,
        links=links,
        retrieved=retrieved,
        **of_items,
    )
    return TimedScorer(replace(data, timelines=past), settings, saved[run_folder.WEIGHTS], snapshot)

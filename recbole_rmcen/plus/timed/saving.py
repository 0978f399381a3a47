"""A fitted RMCENPlus that goes by events, as the files of a folder, and back."""

from dataclasses import asdict

from recbole_rmcen.files import run_folder
from recbole_rmcen.plus.saving import (
    CANDIDATES,
    check_tables,
    past_arrays,
    table_arrays,
    tables_of,
    under,
    with_past,
)
from recbole_rmcen.plus.timed.channels import Link, Links
from recbole_rmcen.plus.timed.likeness import WIDTH
from recbole_rmcen.plus.timed.scorer import TimedScorer
from recbole_rmcen.plus.timed.signals import Signals
from recbole_rmcen.plus.timed.snapshot import Snapshot
from recbole_rmcen.plus.timed.trends import Trends
from recbole_rmcen.recommender.scorer import Files, Settings, TrainingData

_OF_ITEMS = ("prior", "traits", "vectors", "neighbour_traits")
_TRENDS = "trends."


def files(scorer: TimedScorer, has_users: bool) -> Files:
    snapshot = scorer.snapshot
    arrays = table_arrays({**snapshot.links.tables, CANDIDATES: snapshot.retrieved})
    arrays |= {name: getattr(snapshot, name) for name in _OF_ITEMS}
    if snapshot.trends:
        arrays |= {_TRENDS + name: each for name, each in snapshot.trends._asdict().items()}
    return {
        run_folder.WEIGHTS: scorer.weights,
        run_folder.TABLES: arrays | past_arrays(scorer.data, has_users),
        run_folder.CHANNELS: {
            "signals": asdict(snapshot.signals),
            "end": snapshot.end,
            "links": [each._asdict() for each in snapshot.links.listed],
        },
    }


def restore(data: TrainingData, settings: Settings, saved: Files) -> TimedScorer:
    arrays, described = saved[run_folder.TABLES], saved[run_folder.CHANNELS]
    tables, of_items = tables_of(arrays), {name: arrays[name] for name in _OF_ITEMS}
    check_tables(tables, list(of_items.values()), data)
    if of_items["vectors"].shape[1] != WIDTH:
        raise ValueError(f"{run_folder.TABLES} has vectors of another size")
    signals, data = Signals(**described["signals"]), with_past(data, arrays)
    trends, friends = None, None
    if signals.trend_half_lives:
        (trends := Trends(**under(_TRENDS, arrays))).check(data.n_items)
    if data.friends is not None:
        from recbole_rmcen.plus.timed.fitting import fit_friends

        friends = data.timelines and fit_friends(data, data.timelines)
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
    return TimedScorer(data, settings, saved[run_folder.WEIGHTS], snapshot)

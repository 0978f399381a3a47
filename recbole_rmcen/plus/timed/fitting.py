"""Fitting a snapshot: its channels, vectors, traits and candidates, from the usage and the KG."""

import numpy as np
import scipy.sparse as sp

from recbole_rmcen.core.timelines import Timelines
from recbole_rmcen.plus.channels import FRIEND, MIXED, SHARED, USERS, Table
from recbole_rmcen.plus.pruning import largest, pruned_product
from recbole_rmcen.plus.tables import as_table, to_items
from recbole_rmcen.plus.timed.channels import ORDER, Link, Links
from recbole_rmcen.plus.timed.knowledge import Knowledge
from recbole_rmcen.plus.timed.scaling import lots, powered, scaled, unit_rows, without_diagonal
from recbole_rmcen.plus.timed.signals import Signals
from recbole_rmcen.plus.timed.snapshot import Friends, Snapshot
from recbole_rmcen.plus.timed.trends import Trends
from recbole_rmcen.plus.timed.usage import OF_ORDER, OF_USERS, n_kept, usage_tables, usage_traits
from recbole_rmcen.plus.timed.vectors import fit_vectors
from recbole_rmcen.recommender.scorer import TrainingData

Tables = dict[str, sp.csr_array]
Linked = tuple[Links, Table, np.ndarray, np.ndarray]
"""The fields of a snapshot that the KG has a part in."""

_FIRST_STEP, _SECOND_STEP, _ATTRIBUTES_REACHED = 32, 48, 64
"""The most entries of a row that a path of two steps follows."""
_AMONG_CANDIDATES = {"near": 1, "near 2": 1, "near 3": 0.5, "users": 0.5, "alike": 1}
_AMONG_CANDIDATES |= {"alike near": 0.5, "near alike": 0.5}
_POWER_OF_POPULARITY, _WEIGHT_OF_PRIOR = 0.3, 6
_WEIGHT_OF_ATTRIBUTES = 0.7
_WEIGHT_OF_A_LINK = np.float32(0.02)
"""Where links are counted. It is about that of a usual entry of the other tables."""


def fit_snapshot(
    data: TrainingData, past: Timelines, signals: Signals, kg: Knowledge | None
) -> Snapshot:
    """Of `data`, only the catalogue and the friendships count."""
    past, n_items = signals.on_one_clock(past), data.n_items
    events, trends = past.events, None
    end, weights = events.times.max(), events.is_positive.astype(float)
    if signals.trend_half_lives:
        trends = Trends.of(events, signals, n_items)
        if signals.has_one_now:
            weights *= np.exp2((events.times - end) / signals.trend_half_lives[1])
    popularity = (np.bincount(events.items, weights, n_items) + 0.01) * lots(n_items)
    prior = (popularity * (_WEIGHT_OF_PRIOR / popularity.sum())).astype(np.float32)
    traits = usage_traits(past, signals, n_items)
    linked = _linked(usage_tables(past, signals, n_items), traits, prior, kg)
    friends = fit_friends(data, past)
    return Snapshot(signals, float(end), prior, traits, trends, friends, *linked)


def fit_friends(data: TrainingData, past: Timelines) -> Friends | None:
    """These are users' rows, so they are made again from those, and never saved."""
    if data.friends is None:
        return None
    table = as_table(to_items(past.positives().matrix(data.n_items)))
    return data.friends, Links([Link(FRIEND, FRIEND, FRIEND)], {FRIEND: table}, data.n_items)


def with_items(snapshot: Snapshot, data: TrainingData) -> Snapshot:
    """The new items have no events. What the KG has a part in is fitted again."""
    n_items, tables, usage = data.n_items, snapshot.links.tables, Tables()
    more = 0, n_items - len(snapshot.prior)
    for name in (name for name in (*OF_USERS, *OF_ORDER) if name in tables):
        starts, columns, values = tables[name]
        entries = values, columns, np.pad(starts, more, "edge")
        usage[name] = sp.csr_array(entries, (n_items, n_items), copy=True)
    traits, prior = np.pad(snapshot.traits, [more, (0, 0)]), np.pad(snapshot.prior, more, "minimum")
    linked = _linked(usage, traits, prior, Knowledge(data) if "alike" in tables else None)
    trends = snapshot.trends and snapshot.trends.with_items(n_items)
    friends = data.timelines and fit_friends(data, data.timelines)
    return Snapshot(snapshot.signals, snapshot.end, prior, traits, trends, friends, *linked)


def _linked(usage: Tables, traits: np.ndarray, prior: np.ndarray, kg: Knowledge | None) -> Linked:
    tables, listed = _channels(usage, kg)
    n_items, n_users = len(prior), np.expm1(traits[:, 0])
    retrieved = sum(
        np.float32(weight) * unit_rows(tables[name])
        for name, weight in _AMONG_CANDIDATES.items()
        if name in tables
    )
    retrieved = scaled(retrieved, columns=(n_users + 1) ** _POWER_OF_POPULARITY)
    retrieved = largest(retrieved, 2 * n_kept(n_items), lots(n_items))

    # How popular an item's neighbours are says most where it has few events of its own.
    near, popularity = usage["near"], np.c_[n_users, prior * n_items]
    around = [unit_rows(near) @ popularity, 100 * near.sum(1)]
    profiles = [unit_rows(near, 2), unit_rows(usage["users"], 2)]
    if kg:
        around += [unit_rows(kg.alike) @ popularity, powered(kg.alike, 2).sum(1), kg.usual(n_users)]
        profiles.append(np.float32(_WEIGHT_OF_ATTRIBUTES) * kg.attributes)
    return (
        Links(listed, {name: as_table(table) for name, table in tables.items()}, n_items),
        as_table(retrieved),
        fit_vectors(sp.hstack(profiles, format="csr"), tables),
        np.log1p(np.column_stack(around), dtype=np.float32),
    )


def _channels(usage: Tables, kg: Knowledge | None) -> tuple[Tables, list[Link]]:
    tables, listed, near = Tables(), list[Link](), usage["near"]
    ties, most = lots(near.shape[0]), n_kept(near.shape[0])

    def add(name: str, kind: str, onward: sp.csr_array, back: str | None = None) -> None:
        tables[name] = onward
        listed.append(Link(name, kind, name, back))

    def steps(first: sp.csr_array, second: sp.csr_array) -> sp.csr_array:
        ends = largest(first, _FIRST_STEP, ties), largest(second, _SECOND_STEP, ties)
        return without_diagonal(pruned_product(*ends, most + 1, ties))

    for name in (name for name in (*OF_USERS, *OF_ORDER) if name in usage):
        add(name, ORDER if name in OF_ORDER else USERS, usage[name])
    add("agreement", USERS, _WEIGHT_OF_A_LINK * powered(usage["users"], 0))
    add("near 2", USERS, steps(near, near))
    add("near 3", USERS, steps(tables["near 2"], near))
    if "later" in usage:
        add("later 2", ORDER, steps(usage["later"], usage["later"]))
    if kg:
        attributes, onward = kg.attributes, unit_rows(usage.get("later", near))
        add("attributes", SHARED, attributes, "attributes")
        add("alike", SHARED, kg.alike)
        add("alike near", MIXED, steps(kg.alike, near))
        add("near alike", MIXED, steps(near, kg.alike))
        reached = pruned_product(onward, attributes, _FIRST_STEP)
        follow = unit_rows(pruned_product(attributes.T, reached, _ATTRIBUTES_REACHED))
        onward = pruned_product(attributes, follow, _ATTRIBUTES_REACHED)
        add("attributes next", MIXED, onward, "attributes")
    return tables, listed

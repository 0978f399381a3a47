"""What the head of a timed RMCENPlus sees, against its formulas, and that it sees no future."""

from dataclasses import replace
from typing import get_args

import numpy as np
import pytest
import scipy.sparse as sp

from recbole_rmcen.core.events import Events
from recbole_rmcen.core.ragged import Ragged
from recbole_rmcen.core.timelines import Timelines
from recbole_rmcen.plus.model import Signal
from recbole_rmcen.plus.pruning import largest
from recbole_rmcen.plus.timed import rounds
from recbole_rmcen.plus.timed.examples import histories_and_answers
from recbole_rmcen.plus.timed.features import features
from recbole_rmcen.plus.timed.fitting import fit_snapshot
from recbole_rmcen.plus.timed.knowledge import Knowledge
from recbole_rmcen.plus.timed.signals import Signals
from recbole_rmcen.plus.timed.trends import Trends
from recbole_rmcen.plus.timed.usage import usage_tables
from recbole_rmcen.plus.timed.weightings import weighted
from recbole_rmcen.recommender.scorer import TrainingData

N_USERS, N_ITEMS, N_EVENTS, ALL = 21, 16, 300, get_args(Signal)
TRIPLES = np.array([(item, 1, N_ITEMS + item % 4) for item in range(1, N_ITEMS)])
DATA = TrainingData(N_ITEMS, N_ITEMS + 4, TRIPLES, Ragged.of([[]] * N_USERS))


def random_log(generator):
    ratings = generator.integers(1, 6, N_EVENTS)
    events = Events.of(
        *generator.integers(1, [N_USERS, N_ITEMS], (N_EVENTS, 2)).T,
        ("", "buy", "view"),
        times=generator.integers(0, 40, N_EVENTS),
        weights=generator.integers(1, 9, N_EVENTS),
        ratings=ratings,
        is_positive=ratings > 1,
        kinds=generator.integers(1, 3, N_EVENTS),
    )
    return Timelines.of(events, N_USERS)


def timelines(*rows):
    users, items, times = np.array(rows).T
    return Timelines.of(Events.of(users, items, times=times), users.max() + 1)


def changed(past, is_changed, generator):
    """Those events keep their user and their time, and get everything else anew."""
    events, other = past.events, random_log(generator).events
    names = ("items", "weights", "ratings", "is_positive", "kinds")
    new = {n: np.where(is_changed, getattr(other, n), getattr(events, n)) for n in names}
    return Timelines.of(replace(events, **new), N_USERS)


def seen_by(past, signals, one, example):
    snapshot = fit_snapshot(DATA, past.where(one.is_known), signals, Knowledge(DATA))
    people, _ = histories_and_answers(past, one, snapshot, np.array([example]))
    candidates = snapshot.candidates(people, Ragged.of([[]]), 5).values
    return np.append(features(snapshot, people, Ragged.of([range(N_ITEMS)])), candidates)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("cuts_each_user", [False, True])
def test_changing_an_event_changes_no_feature_of_an_earlier_example(seed, cuts_each_user):
    generator = np.random.default_rng(seed)
    past = random_log(generator)
    signals, events = Signals.of(past, (1, 5), ALL, cuts_each_user), past.events
    for one in (rounds.at_ends if cuts_each_user else rounds.at_cuts)(past, 999, generator)[::2]:
        example = one.places[:, :2].argmax(0)[0]
        answer = one.places[example, 1]
        is_own = events.users == events.users[answer]
        is_later = events.times > one.now[example]
        is_later &= is_own if cuts_each_user else True
        before = seen_by(past, signals, one, example)
        assert is_later[answer]
        assert np.array_equal(
            before, seen_by(changed(past, is_later, generator), signals, one, example)
        )
        assert not np.array_equal(
            before, seen_by(changed(past, ~is_later, generator), signals, one, example)
        )


def test_a_cut_asks_for_a_whole_period_and_then_for_each_next_moment():
    early = [(3, 1, time) for time in range(75)]
    past = timelines(*early, (1, 1, 9), (1, 2, 80), (1, 3, 81), (1, 4, 81), (2, 5, 82))
    one = rounds.at_cuts(past, 999, np.random.default_rng(0))[0]
    items = past.events.items.tolist()
    found = [(items[a:b], items[b:c], now) for (a, b, c), now in zip(*one[1:], strict=True)]
    assert sorted(found) == [([], [5], 74), ([1], [2, 3, 4], 74), ([1, 2], [3, 4], 80)]
    assert past.events.times[one.is_known].max() == 74


def test_the_weightings_of_a_history():
    past = timelines((0, 1, 0), (0, 2, 6), (0, 1, 8), (0, 3, 8))
    signals = replace(Signals.of(past, None, ALL, False), half_lives=[2.0])
    people = weighted(np.zeros(1), past, np.array([10.0]), signals, 4)
    expected = [[1, 1, 1, 1, 0.5], [2, 1, 1.25, 1.7225, 0.53125], [1, 0, 0.5, 0.85, 0.25]]
    assert people.items.values.tolist() == [3, 1, 2]
    assert people.own[:, :5] == pytest.approx(np.array(expected))
    assert people.shares == pytest.approx(expected / np.sum(expected, 0), rel=1e-3)


def test_a_basket_has_no_order_and_leads_to_later_moments():
    past = timelines((0, 1, 0), (0, 2, 0), (0, 3, 1), (0, 4, 2))
    tables = usage_tables(past, Signals.of(past, None, ALL, False), 5)
    linked = {name: np.argwhere(table.toarray()).tolist() for name, table in tables.items()}
    assert linked["baskets"] == [[1, 2], [2, 1]]
    assert linked["next"] == [[1, 3], [2, 3], [3, 4]]
    assert linked["later"] == [[1, 3], [1, 4], [2, 3], [2, 4], [3, 4]]
    assert tables["later"][1, 4] == pytest.approx(0.7 * tables["later"][1, 3])
    assert np.allclose(tables["earlier"].toarray(), tables["later"].toarray().T)


def test_a_trend_counts_the_events_up_to_then():
    past = timelines((1, 1, 0), (2, 1, 2), (3, 1, 2), (3, 1, 9), (3, 2, 9))
    signals = replace(Signals.of(past, None, ALL, True), trend_half_lives=[2.0])
    trends = Trends.of(past.events, signals, 3)
    found = trends.at(np.array([4.0, 9.0]), Ragged.of([[1, 2]] * 2), signals)[:, 0]
    assert np.expm1(found) * 0.05 == pytest.approx([1.25, 0, 1 + 2.5 * 2**-3.5, 1], rel=1e-5)


def test_a_mass_is_the_product_of_its_tables():
    past = random_log(np.random.default_rng(0))
    snapshot = fit_snapshot(DATA, past, Signals.of(past, (1, 5), ALL, False), Knowledge(DATA))
    people = snapshot.weighted(np.arange(N_USERS), past, np.full(N_USERS, 40.0))
    links, items = snapshot.links, Ragged.repeated(np.arange(N_ITEMS), N_USERS)
    found = links.masses(people.items, people.shares, items)
    found = found.reshape(N_USERS, N_ITEMS, len(links.listed), -1)
    dense = {n: sp.csr_array(t[::-1], (N_ITEMS,) * 2).toarray() for n, t in links.tables.items()}
    for at, link in enumerate(links.listed):
        table = dense[link.onward] @ dense[link.back].T if link.back else dense[link.onward]
        assert table.any()
        for way, shares in enumerate(people.shares.T):
            expected = people.items.matrix(N_ITEMS, shares) @ table
            assert np.allclose(found[..., at, way], expected, atol=1e-6)


@pytest.mark.parametrize(
    ("rows", "has_calendar"),
    [
        ([(0, 1, 1), (0, 2, 2), (0, 3, 3), (1, 1, 1), (1, 2, 2)], False),
        ([(0, 1, 1), (0, 2, 2), (0, 3, 3), (1, 1, 1), (1, 2, 3)], True),
        ([(0, 1, 1), (0, 2, 2), (0, 3, 3), (1, 1, 2), (1, 2, 4)], True),
    ],
)
def test_positions_are_told_from_a_calendar(rows, has_calendar):
    assert Signals.of(timelines(*rows), None, ALL, False).has_calendar is has_calendar


@pytest.mark.parametrize("most", [1, 2, 5, 8])
def test_a_row_keeps_its_largest_entries_and_the_later_of_equal_ones(most):
    table = np.random.default_rng(most).integers(0, 5, (30, 12)).astype(float)
    expected = table.copy()
    np.put_along_axis(expected, table.argsort(1, kind="stable")[:, :-most], 0, 1)
    assert np.array_equal(largest(sp.csr_array(table), most).toarray(), expected)

"""RMCENPlus on events in time, as its users see it."""

import logs
import numpy as np
import pandas as pd
import pytest

import recbole_rmcen
from recbole_rmcen.core.events import Events
from recbole_rmcen.recommender.event_words import EventWords

DAY = 86_400
QUICK = {"show_progress": False, "use_gpu": False, "head_size": 8, "head_examples": 2000}


def fit(rows, **settings):
    return recbole_rmcen.fit(rows, **QUICK | settings)


def top(model, k=1, **request):
    return model.recommend(k=k, **request)["item_id"].tolist()


def scores(model, **request):
    found = model.recommend(k=99, include_seen=True, **request)
    return found.set_index("item_id")["score"].sort_index()


@pytest.fixture(scope="module")
def chains():
    friends = pd.DataFrame({"user": range(50), "friend": range(1, 51)})
    return fit(logs.chains().drop(columns="step"), item_attributes=logs.GENRES, social=friends)


@pytest.fixture(scope="module")
def shop():
    return fit(logs.shop())


def test_a_history_is_read_oldest_first(chains):
    assert top(chains, items=[3, 20]) == [21]
    assert top(chains, items=[20, 3]) == [4]


def test_times_outweigh_the_order_of_a_frame(chains):
    history = pd.DataFrame({"item": [20, 3], "time": ["2024-03-22", "2024-03-20"]})
    assert top(chains, items=history) == [21]
    assert scores(chains, items=history).equals(scores(chains, items=history[::-1]))


def test_plain_positions_give_the_order():
    model = fit(logs.chains().drop(columns="time").rename(columns={"step": "time"}))
    assert [top(model, items=each) for each in ([3, 20], [20, 3])] == [[21], [4]]


@pytest.mark.slow
def test_the_unit_of_time_changes_nothing(shop):
    rows = logs.shop()
    in_days = fit(rows.assign(time=(rows["time"] - logs.START).dt.days))
    assert np.allclose(scores(in_days, users=[5]), scores(shop, users=[5]), atol=0.02)


def test_a_mistyped_year_does_not_age_the_whole_log(shop, caplog):
    rows = logs.shop()
    rows.loc[rows["time"].idxmax(), "time"] = pd.Timestamp("2204-04-09")
    assert scores(fit(rows), users=[5]).equals(scores(shop, users=[5]))
    assert "before 1 event with a time far later than all others" in caplog.text


def test_a_run_gives_its_figures_again_and_its_refit_serves_the_end_of_the_log():
    recbole_rmcen.import_data("shop", logs.shop(), item_attributes=logs.GENRES)
    split = {"split": {"LS": "valid_and_test"}, "order": "TO", "group_by": "user"}
    settings = {"model": "RMCENPlus", "dataset": "shop", "eval_args": split, "refit": True}
    result = recbole_rmcen.train("run", **settings | QUICK, repeatable=True, topk=[10])
    assert (result["epochs"], result["split"]["validation_as_history"]) == (1, True)
    assert result["test"]["recall@10"] > 0.5  # Twice chance. The next fashion is unforeseeable.
    assert recbole_rmcen.evaluate("run")["test"] == pytest.approx(result["test"])
    lists = recbole_rmcen.load("run").recommend(k=3, allow=list(map(str, range(20, 40))))
    assert (lists.query("rank == 1")["item_id"].astype(int) >= 36).mean() > 0.9


@pytest.mark.slow
def test_a_log_that_ends_in_a_crowd_of_newcomers_is_learnt_from_its_histories():
    rows = logs.chains().drop(columns="step")
    crowd = pd.DataFrame({"user": range(200, 2400), "item": 0, "time": rows["time"].max()})
    assert top(fit(pd.concat([rows, crowd])), items=[3, 20], ban=[0]) == [21]


def test_the_order_within_a_basket_changes_nothing(shop):
    history = logs.shop().query("user == 7").drop(columns="user")
    shuffled = history.sample(frac=1, random_state=0)
    assert scores(shop, items=history).equals(scores(shop, items=shuffled))
    assert scores(shop, items=history).equals(scores(shop, users=[7]))


def test_what_is_bought_again_leads_a_list_that_includes_it(shop):
    lists = shop.recommend(k=2, include_seen=True)
    assert (lists["item_id"] == lists["user_id"] % 10).sum() > 0.8 * 120


def test_a_product_that_stopped_selling_sinks_and_a_new_one_rises(shop):
    sales = logs.shop()["item"].value_counts()
    assert sales[20] > 3 * sales[39]
    assert set(top(shop, k=2, items=[])) <= {37, 38, 39}
    for user in range(10):
        own = scores(shop, users=[user])
        assert own[39] > own[20] + 1


@pytest.mark.parametrize(
    ("column", "strong", "weak"), [("rating", 5, 1), ("quantity", 9, 1), ("event", "buy", "view")]
)
def test_the_stronger_of_two_events_decides(column, strong, weak):
    model = fit(logs.pairs(column, strong, weak))
    for first, second in ((3, 11), (11, 3), (7, 8), (8, 7)):
        history = pd.DataFrame({"item": [first, second], "time": 0, column: [strong, weak]})
        assert top(model, items=history) == [first + 20]


@pytest.mark.slow
def test_a_long_pause_ages_what_came_before_it():
    model = fit(logs.pauses(), head_examples=9999)
    for pause, expected in ((1, 23), (30, 31)):
        history = pd.DataFrame({"item": [3, 11], "time": [301 - pause, 301]})
        assert top(model, items=history) == [expected]


def test_without_its_signals_the_model_ignores_order():
    model = fit(logs.chains().drop(columns="step"), signals=[], epochs=1)
    assert scores(model, items=[3, 20]).equals(scores(model, items=[20, 3]))


def test_a_pair_has_one_score_in_any_request(chains):
    listed = chains.recommend(users=[1, 2, 3], k=5)
    twice = pd.concat([listed, listed[::-1]])
    assert np.allclose(chains.predict(twice[["user_id", "item_id"]])["score"], twice["score"])


@pytest.mark.parametrize("item", [0, 4, 21, 33])
@pytest.mark.parametrize("who", [{"user": 1}, {"items": [20, 3, 4, 3]}, {"items": []}])
def test_the_parts_sum_to_the_score(chains, who, item):
    parts = chains.explain(item=item, **who)
    score = scores(chains, **{"users": [1]} if "user" in who else who)[item]
    assert parts["contribution"].sum() == pytest.approx(score, abs=1e-4)


def test_an_explanation_names_the_event(shop):
    times = pd.to_datetime(["2024-02-01", "2024-03-31"])  # The log ends on April 9.
    history = pd.DataFrame({"item": 4, "time": times, "event": "Purchase"})
    parts = shop.explain(item=4, items=history).set_index("kind")
    assert parts["path"]["repeat"] == (
        "you bought 4 2 times, most recently last week; that speaks for having it again"
    )


@pytest.mark.parametrize(
    ("days", "kind", "rating", "expected"),
    [
        (0, "add_to_cart", None, "you put X in your cart today"),
        (1, "viewed", None, "you viewed X yesterday"),
        (6, "", None, "you had X 6 days ago"),
        (7, "transaction", None, "you bought X last week"),
        (29, "share", None, "you had X (share) 4 weeks ago"),
        (45, "", 4.5, "you rated X 4.5, last month"),
        (800, "", None, "you had X 2 years ago"),
        (None, "", None, "you just had X"),
    ],
)
def test_an_event_in_words(days, kind, rating, expected):
    now = 20_000.5 * DAY
    columns = {"times": [now - DAY * (days or 0)], "kinds": [1]}
    events = Events.of([0], [3], ("", kind), **columns)
    words = EventWords({3: rating} if rating else {}, events, None if days is None else now)
    assert words.of(3, "X") == expected


@pytest.mark.parametrize(("heading", "verb"), [("Quantity", "bought"), ("plays", "had")])
def test_a_shops_headings_make_an_event_a_purchase(heading, verb):
    events = Events.of([0, 0], [3, 4], times=[1, 2])
    words = EventWords({}, events, None, {"columns": {"weight": [heading]}})
    assert words.of(3, "X") == f"you {verb} X"


def test_it_is_saved_whole_or_without_histories(chains):
    chains.save("whole")
    chains.save("bare", histories=False)
    pd.testing.assert_frame_equal(recbole_rmcen.load("whole").recommend(), chains.recommend())
    bare = recbole_rmcen.load("bare")
    assert scores(bare, items=[3, 20]).equals(scores(chains, items=[3, 20]))
    assert not len(bare.events) + len(bare._model.scorer.data.timelines.events)


def test_an_added_item_competes_by_its_knowledge_and_moves_no_other_score(chains):
    chains.save("model")
    triples = pd.DataFrame([(99, "genre", "g0"), (98, "genre", "g6")], columns=list("hrt"))
    grown = recbole_rmcen.load("model", new_items=triples)
    found = scores(grown, items=[1, 2])
    assert found[:-2].equals(scores(chains, items=[1, 2]))
    assert found[99] > found[98] + 1
    assert top(grown, k=2, items=[20, 21, 22]) == [23, 24]
    assert grown.explain(1, 99)["contribution"].sum() == pytest.approx(
        scores(grown, users=[1])[99], abs=1e-4
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("column", "strong", "weak"),
    [("rating", 5, 1), ("rating", 5, 3), ("quantity", 9, 1), ("event", "buy", "view")],
)
def test_without_times_the_stronger_of_two_events_decides(column, strong, weak):
    rows = logs.tastes(column, strong, weak)
    model = fit(rows, epochs=2, head_size=16, head_examples=9999)
    model.save("model")
    model = recbole_rmcen.load("model")
    for first, second in ((3, 11), (11, 3), (27, 45), (45, 27)):
        items = [start + n for start in (first, second) for n in range(3)]
        history = pd.DataFrame({"item": items, column: [strong] * 3 + [weak] * 3})
        (best,) = top(model, items=history)
        assert best // 10 == first // 10
    parts = model.explain(item=best, items=history)
    assert parts["contribution"].sum() == pytest.approx(parts.attrs["score"], abs=1e-4)
    assert scores(model, items=rows.query("user == 5").drop(columns="user")).equals(
        scores(model, users=[5])
    )

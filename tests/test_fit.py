"""`fit`: frames in, a model out, and nothing else touched."""

import json
import random
import uuid
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import OURS, QUICK, SHARED, needs_shared, planted_rows, rated_rows, toy_attributes

import recbole_rmcen
from recbole_rmcen import UserError, fit, load
from recbole_rmcen.core import id_types
from recbole_rmcen.core.events import Events
from recbole_rmcen.core.frames import frame
from recbole_rmcen.core.ids import IdMap
from recbole_rmcen.evaluation.holdout import distinct_positives, hold_out

ROWS = pd.DataFrame(planted_rows(), columns=["user_id", "item_id"])
NUMBERED = ROWS.map(lambda text: int(text[1:]))
FAST = QUICK | {"head_examples": 200, "learning_rate": 0.03}
EPOCHS = {key: FAST[key] for key in FAST.keys() - {"head_examples"}}


def settings(model):
    return (FAST if model == "RMCENPlus" else EPOCHS) | {"model": model}


@pytest.mark.parametrize("has_knowledge", [True, False])
@pytest.mark.parametrize("model", OURS)
def test_it_learns_from_all_rows_writes_nothing_and_is_what_load_gives(model, has_knowledge):
    tables = {"item_attributes": toy_attributes()} if has_knowledge else {}
    before = ROWS.copy()
    fitted = fit(ROWS, **tables, **settings(model))
    assert (list(Path().iterdir()), ROWS.equals(before)) == ([], True)
    top = fitted.recommend(k=3)
    genres = top[["user_id", "item_id"]].map(lambda text: int(text[1:]) % 4)
    assert (genres["user_id"] == genres["item_id"]).mean() > 0.95
    assert top.merge(ROWS).empty
    for user, own in ROWS[:27].groupby("user_id")["item_id"]:
        assert set(fitted.explain(user, "i0")["item_id"].dropna()) == set(own)

    fitted.save("model")
    loaded = load("model")
    assert type(loaded) is type(fitted) is recbole_rmcen.Recommender
    pd.testing.assert_frame_equal(loaded.recommend(k=3), top, check_exact=True)
    pd.testing.assert_frame_equal(loaded.predict(top), fitted.predict(top), check_exact=True)
    with pytest.raises(UserError, match="is a saved model, which has no held-out rows"):
        recbole_rmcen.evaluate("model")
    with pytest.raises(UserError, match="is a saved model, and no run to resume"):
        recbole_rmcen.train("model", resume=True)


def test_ids_come_back_as_they_came_in_and_merge():
    films = pd.DataFrame({"item_id": np.arange(50, dtype=np.int32), "genre": np.arange(50) % 4})
    rows = NUMBERED.astype({"item_id": np.int32})
    fit(rows, item_attributes=films, **FAST).save("model")
    model = load("model")
    top = model.recommend([3, 4], k=3)
    assert top.dtypes[:2].tolist() == [np.int64, np.int32]
    assert top.merge(films)["genre"].tolist() == [3] * 3 + [0] * 3
    assert model.recommend(items={77: [1, 5], 78: [2]}, k=1)["user_id"].tolist() == [77, 78]
    assert model.recommend(items=rows[rows["user_id"] == 9], k=1)["user_id"].tolist() == [9]
    parts = model.explain(3, 7)
    assert (parts.attrs["user_id"], parts.attrs["item_id"]) == (3, 7)
    assert set(parts["item_id"].dropna()) == set(rows["item_id"][rows["user_id"] == 3])
    new = pd.DataFrame({"head": [900], "relation": "genre", "tail": 3})
    assert model.add_items(new) == [900]
    model.save("grown")
    assert load("grown").recommend(3, allow=[900]).equals(model.recommend(3, allow=[900]))
    assert model.recommend(3, allow=[900])["item_id"].dtype == np.int32


@pytest.mark.parametrize(
    "given",
    [
        pd.Series([7, 8], dtype="Int64"),
        pd.Series([7.0, 8.0]),
        pd.Series([7, 8], dtype="uint8"),
        pd.Series([7, 8], dtype="int64[pyarrow]"),
        pd.Series([7, 8], dtype="category"),
        pd.Series(["007", " 8"], dtype=object),
        pd.Series(["a", "b"], dtype="string"),
        pd.Series([7, "b"]),
        pd.Series([uuid.UUID(int=7), uuid.UUID(int=8)]),
    ],
    ids=lambda given: f"{given.dtype} {given[0]!r}"[:20],
)
def test_each_type_of_id_survives_saving(given):
    restored = id_types.from_json(json.loads(json.dumps(id_types.to_json(given))))
    ids = IdMap("item_id", ["[PAD]", "x", "y"], {}, restored)
    column = frame(pd.Index(["id"]), [ids.values.take([1, 2])])["id"]
    pd.testing.assert_series_equal(column, given, check_names=False)


@pytest.mark.parametrize(
    "spelt",
    [
        lambda n: uuid.UUID(int=n),
        lambda n: f" {n:03}",
        lambda n: pd.Timestamp(2000 + n, 1, 1),
        float,
    ],
    ids=["uuid", "spaces", "time", "float"],
)
def test_the_ids_that_come_back_are_found_again(spelt, rmcen):
    rows = NUMBERED.map(spelt)
    fit(rows, **settings("RMCEN") | {"epochs": 1}).save("model")
    top = load("model").recommend(rows["user_id"][:1], 48, include_seen=True)
    assert len(top.merge(rows)) == 9
    assert load("model").predict(top)["score"].tolist() == pytest.approx(top["score"], abs=1e-5)
    assert len(json.loads(rmcen("recommend", "model", "--all", "-k1", "--format=json")[1])) == 60


def test_a_low_rating_outweighs_an_unrated_row_of_the_same_pair():
    rows = rated_rows()
    user, item, _ = rows.iloc[-1]
    rows.loc[len(rows)] = [user, item, np.nan]
    model = fit(rows, **settings("RMCEN") | {"epochs": 1})
    assert model.explain(user, "i0")["item_id"].nunique() == 9


@pytest.mark.slow
def test_events_reach_the_model_from_frames_and_through_atomic_files():
    rows = rated_rows()
    rows = pd.concat([rows, rows[:2].assign(rating=[1, 2])], ignore_index=True)
    rows = rows.assign(timestamp=1.7e9 + np.arange(len(rows)), quantity=1 + rows.index % 3)
    expected = rows.assign(is_positive=rows["rating"] >= 3)
    expected = sorted(map(tuple, expected.iloc[:, [0, 1, 3, 4, 2, 5]].to_numpy().tolist()))
    fit(rows, **FAST).save("fitted")
    recbole_rmcen.import_data("d", rows, item_attributes=toy_attributes())
    recbole_rmcen.train("run", dataset="d", **QUICK)
    for folder in ("fitted", "run"):
        model = load(folder)
        assert sorted(map(tuple, model.events.to_numpy().tolist())) == expected
        assert model.recommend(k=48).merge(model.events, on=["user_id", "item_id"]).empty
        assert model.explain("u0", rows["item"][0]).attrs["rating"] == 4


def test_the_callers_generators_flags_and_allocator_stay_as_they_were(monkeypatch):
    def state():
        cudnn = torch.backends.cudnn
        flags = [cudnn.benchmark, cudnn.deterministic, torch.get_deterministic_debug_mode()]
        flags += [torch.get_num_threads(), torch.is_grad_enabled(), torch.is_anomaly_enabled()]
        draws = np.random.get_state()[1].tolist(), np.random.get_state()[2]
        return flags, random.getstate(), draws, torch.get_rng_state().tolist()

    monkeypatch.setattr(torch.backends.cudnn, "benchmark", True)
    monkeypatch.setattr(torch.backends.cudnn, "deterministic", False)
    monkeypatch.setattr("platform.libc_ver", lambda: pytest.fail("The allocator is the caller's."))
    before = state()
    fit(ROWS, **FAST).save("model")
    load("model").explain("u1", "i1")
    recbole_rmcen.import_data("d", ROWS, item_attributes=toy_attributes())
    recbole_rmcen.train("run", dataset="d", model="BPR", **QUICK)
    load("run").recommend("u1")
    assert state() == before


def test_the_command_fits_shows_progress_and_overwrites_nothing(rmcen):
    ROWS.rename(columns={"user_id": "who"}).to_csv("rows.csv", index=False)
    toy_attributes().to_csv("items.csv", index=False)
    flags = ["--interactions=rows.csv", "--item-attributes", "items.csv", "--user-column=who"]
    flags += ["--epochs=2", "--head_examples", "200", "--out=model"]
    status, out, err = rmcen("fit", *flags, "--no-histories")
    assert (status, out) == (0, "")
    assert all(line in err for line in ("540 positives", "Epoch 2/2", "Wrote model."))
    assert rmcen("recommend", "model", "--items=i1,i5", "-k1")[1].count("\n") == 2
    assert "knows no user" in rmcen("recommend", "model", "--all")[2]
    status, _, err = rmcen("fit", *flags)
    assert (status, "result.json exists" in err, "Epoch" in err) == (2, True, False)


def test_friendships_are_used_if_they_are_given():
    friends = pd.DataFrame({"user": [f"u{n}" for n in range(50)]})
    friends["friend"] = [f"u{n + 4}" for n in range(50)]
    model = fit(ROWS, social=friends, **FAST)
    assert set(model.explain("u4", "i0")["friend_id"].dropna()) == {"u0", "u8"}


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (ROWS, {"model": "BPR"}, "`fit` takes RMCEN or RMCENPlus, not BPR"),
        (ROWS, {"eval_args": {"order": "TO"}}, "The setting eval_args is for `train`"),
        (ROWS, {"epoch": 3}, "Did you mean 'epochs'"),
        (ROWS, {"use_social": True}, "use_social needs the friendships"),
        (ROWS[::9], {}, "no user has two positives"),
        (ROWS[:9], {}, "has every item"),
    ],
)
def test_a_mistake_is_named(rows, options, message):
    with pytest.raises(UserError, match=message):
        fit(rows, **options)


@pytest.mark.parametrize("model", OURS)
def test_a_handful_of_rows_is_enough(model):
    rows = pd.DataFrame({"user": [1, 1, 2, 2, 3], "item": list("abbcd")})
    assert set(fit(rows, **settings(model)).recommend(1)["item_id"]) == {"c", "d"}


def test_each_users_latest_positives_are_held_out_with_negatives():
    users, items = np.repeat([1, 2, 3], [20, 10, 1]), np.r_[20:0:-1, 1:11, 5]
    events, generator = Events.of(users, items, times=100.0 - items), np.random.default_rng(0)
    rest, held = hold_out(distinct_positives(events, generator), events, 30, generator)
    assert held.positives().to_array().tolist() == [[1, 2, 1], [1, 1, 1], [2, 1, 1]]
    assert (len(rest), held.users[3:].tolist()) == (28, [1, 1, 2])
    assert (held.items[3:] > [20, 20, 10]).all()


@needs_shared
@pytest.mark.slow
def test_rmcenplus_keeps_its_accuracy_on_lastfm():
    """The floors lie .003 and .008 below the figures of this seed, well above any baseline's."""
    recbole_rmcen.prepare_data("lastfm", SHARED / "data" / "lastfm")
    test = recbole_rmcen.train(dataset="lastfm", model="RMCENPlus", seed=1)["test"]
    assert test["auc"] > 0.914
    assert test["recall@20"] > 0.36

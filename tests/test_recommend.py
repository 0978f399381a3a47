import csv
import io
import json
from collections import Counter
from pathlib import Path

import faiss
import numpy as np
import pandas as pd
import pytest
from helpers import OURS, QUICK, held_out, planted_rows, toy_items

import recbole_rmcen
from recbole_rmcen import UserError, load
from recbole_rmcen.recommender import lists

ITEMS = [f"i{item}" for item in range(48)]
USERS = [f"u{user}" for user in range(60)]
POPULARITY = Counter(item for user in USERS for item in toy_items(user, 0))


def by_score(run, user, items):
    scored = run.predict(pd.DataFrame({"user_id": user, "item_id": list(items)}))
    return scored.sort_values("score", ascending=False)


def scores(table):
    return dict(zip(table["item_id"], table["score"], strict=True))


@pytest.mark.parametrize("model", [*OURS, "BPR", "KGCN"])
def test_the_top_items_are_the_best_that_the_user_has_not_had(trained, model):
    run = load(trained(model))
    top = run.recommend("u3", 5)
    expected = by_score(run, "u3", set(ITEMS) - set(toy_items("u3", 0, 1, 2))).head(5)
    assert list(top) == ["user_id", "item_id", "rank", "score", "name"]
    assert top[["user_id", "item_id"]].to_numpy().tolist() == expected.iloc[:, :2].values.tolist()
    assert top["rank"].tolist() == [1, 2, 3, 4, 5]
    assert scores(top) == pytest.approx(scores(expected), abs=1e-5)


def test_what_is_left_out(trained, caplog):
    run, seen = load(trained("RMCEN")), toy_items("u3", 0, 1, 2)

    def given(**options):
        return set(run.recommend("u3", 1000, **options)["item_id"])

    assert given() == set(ITEMS) - set(seen)
    assert given(include_seen=True) == set(ITEMS)
    assert given(allow=["i0", "i1", seen[0], "i2"], ban="i1") == {"i0", "i2"}
    assert not caplog.text.count("WARNING")
    assert given(allow=["i0", "gone"], ban=["lost"]) == {"i0"}
    assert "item_id 'gone', in the list of allowed items" in caplog.text
    assert "item_id 'lost', in the list of banned items" in caplog.text
    assert given(allow=[]) == set()
    assert "leave nothing to recommend" in caplog.text


@pytest.mark.parametrize("model", OURS)
def test_users_come_in_the_order_given_and_all_come_in_blocks(trained, model, monkeypatch):
    run = load(trained(model))
    assert run.recommend(["u9", "u2"], 2)["user_id"].tolist() == ["u9", "u9", "u2", "u2"]
    assert run.recommend([]).shape == (0, 5)
    whole = run.recommend(k=3)
    assert whole["user_id"].tolist() == np.repeat([*USERS, "late"], 3).tolist()
    monkeypatch.setattr(lists, "_ROWS_AT_ONCE", 3 * 9)
    blocks = list(run.stream(k=3))
    assert [len(block) for block in blocks] == [30] * 6 + [3]
    pd.testing.assert_frame_equal(pd.concat(blocks, ignore_index=True), whole, atol=1e-5)


@pytest.mark.parametrize(
    "settings",
    [{}, {"n_layers": 3, "item_hop0": "sum"}, {"n_layers": 3, "neighbourhood": "sets"}],
    ids=str,
)
def test_a_known_users_history_gives_that_users_scores(trained, settings):
    run = load(trained("RMCEN", **settings))
    for user in USERS[:8]:
        history = toy_items(user, 0)
        as_new = run.recommend(items=history + history[:1], k=48)
        assert as_new["user_id"].isna().all()
        expected = scores(by_score(run, user, set(ITEMS) - set(history)))
        assert scores(as_new) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("settings", [{}, {"use_social": True}], ids=str)
def test_rmcenplus_gives_someone_new_their_genre(trained, settings):
    top = load(trained("RMCENPlus", **settings)).recommend(items=["i2", "i6", "i10", "i14"], k=5)
    assert [int(item[1:]) % 4 for item in top["item_id"]] == [2] * 5


@pytest.mark.parametrize("model", OURS)
def test_no_history_gives_the_popular_items_and_says_so(trained, model, caplog):
    run = load(trained(model))
    top = run.recommend(items=[], k=48)
    assert scores(top) == {item: POPULARITY[item] for item in ITEMS}
    assert top["score"].is_monotonic_decreasing
    assert "A history with no positive gets the most popular items" in caplog.text
    assert scores(run.recommend("late", 48)) == {i: POPULARITY[i] for i in ITEMS if i != "i5"}
    assert "popular items go to 1 user with no history in training, such as 'late'" in caplog.text


def test_the_command_prints_csv_or_json(rmcen, trained, monkeypatch):
    monkeypatch.setattr(lists, "_ROWS_AT_ONCE", 48 * 9)
    run = trained("RMCEN")
    expected = load(run).recommend(k=48)
    assert expected["name"].isna().tolist() == (expected["item_id"] == "i47").tolist()
    as_csv = rmcen("recommend", run, "--all", "-k", 48)[1]
    assert pd.read_csv(io.StringIO(as_csv), converters={"score": float}).equals(expected)
    as_json = json.loads(rmcen("recommend", run, "--all", "-k", 48, "--format", "json")[1])
    assert pd.DataFrame(as_json).equals(expected)
    assert rmcen("recommend", run, "--all", "--allow=", "--format=json")[:2] == (0, "[]\n")
    new = json.loads(rmcen("recommend", run, "--items", "i1, i5", "-k", 1, "--format", "json")[1])
    assert new == load(run).recommend(items=["i1", "i5"], k=1).to_dict("records")


@pytest.mark.parametrize(
    "text",
    ["{}\n{}\n", "\ufeff{}\r\n\r\n {} ", '"{}"\n"{}"', "ID\n{}\n{}", 'note;id\n"a;b";{}\n;{}\n'],
)
def test_lists_come_from_files(rmcen, trained, text):
    Path("users").write_bytes(text.format("u7", "u3").encode())
    Path("items").write_bytes(text.format("i0", "i2").encode())
    Path("empty").touch()
    flags = [
        "--users-file=users",
        "--allow-file=items",
        "--allow=i4",
        "--ban=i2",
        "--ban-file=empty",
    ]
    out = rmcen("recommend", trained("RMCEN"), *flags, "--format=json")[1]
    pairs = [(row["user_id"], row["item_id"]) for row in json.loads(out)]
    assert sorted(pairs) == [("u3", "i0"), ("u3", "i4"), ("u7", "i0"), ("u7", "i4")]


@pytest.mark.parametrize(
    ("model", "flags", "message"),
    [
        ("RMCEN", ["--user=u1", "--user=bob"], "does not know the user_id 'bob'."),
        ("RMCEN", ["--users-file=users"], "does not know the user_id 'bob' (line 2)"),
        ("RMCEN", ["--items=i1,[PAD],x"], "does not know the item_id '[PAD]', 'x'."),
        ("RMCEN", [], "Say whom to recommend for"),
        ("RMCEN", ["--all", "--items=i1"], "Say whom to recommend for"),
        ("RMCEN", ["--all", "-k0"], "k is 0"),
        ("BPR", ["--items=i1"], "needs RMCEN or RMCENPlus, and this run is of BPR"),
    ],
)
def test_a_mistake_is_named(rmcen, trained, model, flags, message):
    Path("users").write_text("u1\nbob\n")
    status, out, err = rmcen("recommend", trained(model), *flags)
    assert (status, out) == (2, "")
    assert message in err


def test_odd_ids_and_names_stay_text(rmcen):
    odd = {"u0": "@me", "i0": "=1+1", "i4": "<b>", "i8": "-5", "i12": 'a,"b"', "i16": "007"}
    rows = pd.DataFrame(planted_rows(), columns=["user", "item"]).replace(odd)
    items = pd.DataFrame({"item": ITEMS, "genre": np.arange(48) % 4}).replace(odd)
    items["title"] = "+" + items["item"]
    recbole_rmcen.import_data("odd", rows, item_attributes=items)
    recbole_rmcen.train("run", dataset="odd", **QUICK)
    flags = ["run", "--user=@me", "--include-seen", '--allow==1+1,<b>,-5,"a,""b""",007']
    cells = sorted(csv.reader(rmcen("recommend", *flags)[1].splitlines()[1:]))
    assert [[row[0], row[1], row[4]] for row in cells] == [
        ["'@me", "'=1+1", "'+=1+1"],
        ["'@me", "-5", "'+-5"],
        ["'@me", "007", "'+007"],
        ["'@me", "<b>", "'+<b>"],
        ["'@me", 'a,"b"', '\'+a,"b"'],
    ]
    exact = json.loads(rmcen("recommend", *flags, "--format=json")[1])
    assert {row["item_id"] for row in exact} == set(odd.values()) - {"@me"}


@pytest.mark.slow
@pytest.mark.parametrize("model", [*OURS, "BPR"])
def test_refit_trains_on_all_rows_and_counts_them_as_seen(trained, model):
    plain, refitted = load(trained(model)), load(trained(model, refit=True))
    assert refitted.result["test"] == plain.result["test"]
    assert recbole_rmcen.evaluate(trained(model, refit=True))["test"] == plain.result["test"]
    for user, seen in (("u3", toy_items("u3", 0, 1, 2)), ("late", ["i5"])):
        assert set(refitted.recommend(user, 48)["item_id"]) == set(ITEMS) - set(seen)
    epochs = (trained(model, refit=True) / "rmcen.log").read_text().split("up to epoch ")[1]
    assert int(epochs.partition(".")[0]) == plain.result["best_epoch"]
    if model == "RMCEN":
        as_new = refitted.recommend(items=toy_items("u3", 0, 1, 2))
        assert scores(as_new) == pytest.approx(scores(refitted.recommend("u3")), abs=1e-6)


def test_a_refit_runs_as_many_epochs_as_were_chosen(rmcen, toy, monkeypatch):
    from recbole_rmcen.plugin.training.protocol_trainer import ProtocolTrainer

    sizes, train_epoch = [], ProtocolTrainer._train_epoch

    def counting(trainer, loader, *rest, **more):
        sizes.append(len(loader.dataset))
        return train_epoch(trainer, loader, *rest, **more)

    monkeypatch.setattr(ProtocolTrainer, "_train_epoch", counting)
    flags = [f"--{key}={value}" for key, value in (toy | {"epochs": 99}).items()]
    assert rmcen("train", "--refit", "--out=run", *flags, "--learning_rate=0.1")[0] == 0
    result = load("run").result
    assert result["best_epoch"] < result["epochs"]
    n_test_positives = int(held_out(Path("run"), "test")[1].sum())
    to_calibrate = [540 - (n_test_positives + 1) // 2] * result["best_epoch"]
    assert sizes[result["epochs"] :] == to_calibrate + [540] * result["best_epoch"]


def test_exact_search_over_the_export_gives_rmcens_own_top_items(rmcen, trained):
    assert rmcen("export", trained("RMCEN"), "--out", "index")[0] == 0
    users, items = np.load("index/users.npy"), np.load("index/items.npy")
    ids = json.loads(Path("index/ids.json").read_text())
    index = faiss.IndexFlatIP(items.shape[1])
    index.add(items)
    products, places = index.search(users[:60], 10)
    top = load(trained("RMCEN")).recommend(ids["users"][:60], 10, include_seen=True)
    assert np.take(ids["items"], places).ravel().tolist() == top["item_id"].tolist()
    assert products.ravel() == pytest.approx(top["score"].to_numpy(), abs=1e-5)
    with pytest.raises(UserError, match=r"ids\.json exists"):
        recbole_rmcen.export(trained("RMCENPlus"), "index")
    assert np.array_equal(np.load("index/users.npy"), users)


def test_rmcenplus_exports_the_part_of_its_score_that_is_a_product(trained):
    run = load(trained("RMCENPlus"))
    run.export("index")
    ids = json.loads(Path("index/ids.json").read_text())
    product = np.load("index/users.npy")[0] @ np.load("index/items.npy")[9]
    parts = run.explain(ids["users"][0], ids["items"][9]).query("kind in ['likeness', 'triple']")
    assert parts["contribution"].sum() == pytest.approx(0.2 * product, abs=1e-5)
    with pytest.raises(UserError, match="this run is of BPR"):
        recbole_rmcen.export(trained("BPR"), "other")

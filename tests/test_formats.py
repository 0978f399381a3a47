"""Folders that earlier releases saved, against the scores that those releases gave for them."""

import json
import pickle
from pathlib import Path

import pandas as pd
import pytest
from tiny import tiny_data

import recbole_rmcen
from recbole_rmcen import UserError, load
from recbole_rmcen.plugin.data.dataset import KnowledgeDataset

RUNS = Path(__file__).with_name("runs")
EXPECTED = json.loads(Path(__file__).with_name("format_1_scores.json").read_text())


@pytest.mark.parametrize("is_saved_again", [False, True])
@pytest.mark.parametrize("name", EXPECTED)
def test_known_users_visitors_parts_and_new_items_keep_their_scores(name, is_saved_again):
    model, expected = load(RUNS / name), EXPECTED[name]
    if is_saved_again:
        model.save("again")
        model = load("again")
    ids = json.loads((RUNS / name / "ids.json").read_text())
    users, items = ids["users"][1:4], ids["items"][1:9]

    def known(items):
        pairs = [(user, item) for user in users for item in items]
        return model.predict(pd.DataFrame(pairs, columns=["user_id", "item_id"]))["score"].tolist()

    def visitor(history, allow):
        found = model.recommend(items=history, allow=allow, include_seen=True)
        return found.set_index("item_id")["score"][allow].tolist()

    assert known(items) == pytest.approx(expected["known"], abs=1e-4)
    assert visitor(items[:3], items) == pytest.approx(expected["visitor"], abs=1e-4)
    parts = model.explain(users[0], items[-1]).groupby("kind")["contribution"].sum()
    assert parts.to_dict() == pytest.approx(expected["parts"], abs=1e-4)
    model.add_items(pd.DataFrame([expected["triple"]], columns=["head", "relation", "tail"]))
    found = known(["new"]) + visitor(["new", items[0]], items[:3])
    assert found == pytest.approx(expected["new"], abs=1e-4)


@pytest.mark.parametrize(
    ("name", "expected", "n_events"),
    [
        ("format-2-RMCEN", {9: 1.57044, 17: 1.49226, 25: 1.33554}, 600),
        ("format-2-RMCENPlus", {99: 7.38986, 29: 2.7864, 37: 2.59864}, 0),
    ],
)
def test_a_saved_model_keeps_its_ids_added_item_events_and_scores(name, expected, n_events):
    model = load(RUNS.with_name("models") / name)
    top = model.recommend(items=[1, 5], k=3)
    assert top.set_index("item_id")["score"].to_dict() == pytest.approx(expected, abs=1e-4)
    assert len(model.explain(item=99, items=[1, 5])) > 1
    assert len(model.events) == n_events


@pytest.mark.parametrize(
    ("name", "of_user", "of_visitor"),
    [
        (
            "format-3-timed",
            {"7": 4.0473, "36": 3.035, "18": 2.4978},
            {"1": 3.5762, "37": 3.2667, "36": 2.6866},
        ),
        (
            "format-3-ratings",
            {46: 2.763, 49: 2.6309, 45: 2.5759},
            {1: 2.4716, 3: 2.1206, 0: 2.1123},
        ),
    ],
)
def test_a_model_that_goes_by_events_keeps_its_scores(name, of_user, of_visitor):
    model = load(RUNS.with_name("models") / name)
    history = pd.DataFrame({"item": ["1", "15"], "rating": [5, 1]})
    for who, expected in (({"users": "7"}, of_user), ({"items": history}, of_visitor)):
        top = model.recommend(k=3, include_seen=True, **who)
        assert top.set_index("item_id")["score"].to_dict() == pytest.approx(expected, abs=2e-4)


def test_a_run_that_was_cut_by_date_is_evaluated_again():
    """Its tables are fitted anew, and another machine's rounding may swap two near ties."""
    folder = RUNS.with_name("models") / "format-3-timed"
    found, saved = recbole_rmcen.evaluate(folder), load(folder).result
    for phase in ("valid", "test"):
        assert found[phase]["auc"] == pytest.approx(saved[phase]["auc"], abs=1e-3)


def test_recboles_pickles_of_earlier_releases_find_their_classes():
    found = pickle.loads(b"crecbole_rmcen.models.rmcenplus\nRMCENPlus\n.")
    assert found is recbole_rmcen.RMCENPlus
    assert pickle.loads(b"crecbole_rmcen.data.dataset\nKnowledgeDataset\n.") is KnowledgeDataset
    config, dataset = tiny_data([(1, 1), (1, 2)], [(1, 1, 9)], model="RMCENPlus")
    del config.final_config_dict["back_neighbours"]
    assert found(config, dataset).settings.back_neighbours == 256


def test_exact_channels_cannot_do_without_histories():
    with pytest.raises(UserError, match="exact channels, which walk through every user's rows"):
        load(RUNS / "format-1-RMCENPlus").save("model", histories=False)
    assert not Path("model").exists()

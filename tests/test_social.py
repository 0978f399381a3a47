from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import QUICK, held_out, load_dataset, weights, write_table, write_toy
from recbole.model.general_recommender import BPR
from recbole.quick_start import load_data_and_model, run_recbole
from safetensors.numpy import load_file
from tiny import tiny_data

import recbole_rmcen
from recbole_rmcen import UserError

NET = "source_id:token\ttarget_id:token"
both_models = pytest.mark.parametrize("model", ["RMCEN", "RMCENPlus"])


def write_net(data, rows, header=NET):
    write_table(Path(data["data_path"], "toy", "toy.net"), header, rows)


@pytest.fixture
def circles(tmp_path):
    """Circles of ten friends share a few items that nothing else links. Some know nobody."""
    generator = np.random.default_rng(0)
    shared = generator.permutation(np.arange(300)).reshape(30, 10)
    rows = [
        (f"u{user}", f"i{item}")
        for user in range(300)
        for item in generator.choice(shared[user // 10], 3, replace=False)
    ]
    data = write_toy(tmp_path / "data", rows)
    pairs = [(a, b) for a in range(280) for b in range(a) if a // 10 == b // 10]
    write_net(data, [(f"u{a}", f"u{b}") for a, b in pairs] + [("u1", "stranger")])
    return data | QUICK | {"epochs": 10, "learning_rate": 0.03, "embedding_size": 16}


def test_a_friendship_counts_once_in_each_direction(toy, caplog):
    caplog.set_level("INFO")
    rows = [("u1", "u2"), ("u2", "u1"), ("u3", "u1"), ("u4", "u4"), ("u5", "x"), ("y", "u1")]
    write_net(toy, rows)
    dataset = load_dataset(**toy)
    found = np.take(dataset.ids()["users"], dataset.friendships).tolist()
    assert sorted(found) == [["u1", "u2"], ["u1", "u3"], ["u2", "u1"], ["u3", "u1"]]
    assert "lines 6, 7: left out 2 rows with an unknown user" in caplog.text
    assert "line 5: left out 1 row with one user twice" in caplog.text


@pytest.mark.parametrize(
    ("header", "rows", "message"),
    [
        (None, [], r"use_social needs the file .*toy\.net"),
        ("a:token\ttarget_id:token", [("u1", "u2")], "has no column source_id"),
        (NET, [("u1", "u2"), ("u1", "")], "line 3: target_id is missing"),
        (NET, [("1", "2")], "joins no two users"),
        ("source_id:float\ttarget_id:token", [(1, 2)], "its type must be token"),
    ],
)
def test_a_bad_file_is_named_before_anything_is_written(toy, header, rows, message):
    if header:
        write_net(toy, rows, header)
    with pytest.raises(UserError, match=message):
        recbole_rmcen.train(**toy, use_social=True)
    with pytest.raises(UserError, match=message):
        recbole_rmcen.compare(**toy, models="BPR,RMCENPlus", use_social=True)
    assert list(Path().iterdir()) == []


@pytest.mark.slow
@both_models
def test_the_file_is_not_read_unless_asked_for(toy, model):
    recbole_rmcen.train("without", **toy, model=model)
    write_net(toy, [("u1",)], "nonsense")
    recbole_rmcen.train("with", **toy, model=model)
    assert weights(Path("with")) == weights(Path("without"))
    assert "friends" not in load_file("with/data.safetensors")


@pytest.mark.slow
@both_models
def test_friends_help_and_travel_in_the_run_folder(circles, model):
    alone = recbole_rmcen.train(**circles, model=model)
    social = recbole_rmcen.train("run", **circles, model=model, use_social=True)
    assert social["test"]["auc"] > alone["test"]["auc"] + 0.03
    assert social["data_sha256"] == alone["data_sha256"]
    Path(circles["data_path"]).rename("gone")
    assert recbole_rmcen.evaluate("run")["test"] == social["test"]
    scores = recbole_rmcen.predict("run", held_out(Path("run"), "test")[0])["score"]
    saved = load_file("run/scores.safetensors")["test"]
    assert scores.tolist() == pytest.approx(saved.tolist(), rel=1e-4, abs=1e-5)


@both_models
def test_run_recbole_reads_the_friendships(circles, model):
    run_recbole(model=model, config_dict=circles | {"use_social": True, "epochs": 1})
    reloaded = load_data_and_model(next(Path("saved").iterdir()))[1]
    assert reloaded.friends.nnz == 28 * 10 * 9


@pytest.mark.parametrize("neighbourhood", ["walks", "sets"])
def test_rmcen_adds_the_mean_of_the_friends_histories_to_a_users_seeds(neighbourhood):
    pairs, triples = [(1, 1), (1, 2), (2, 3), (3, 4), (4, 5)], [(i, 1, 9 + i) for i in range(1, 6)]
    settings = {"social_weight": 0.5, "use_attention": False, "neighbourhood": neighbourhood}
    config, dataset = tiny_data(pairs, triples, use_social=True, **settings)
    dataset.friendships = np.array([(1, 2), (2, 1), (1, 3), (3, 1), (5, 2), (2, 5)])
    model = config.model_class(config, dataset)
    own = dict(zip(model.graph.entities, model.entity_embedding.weight, strict=True))
    hops = {item: 2 * torch.cat([own[item], own[9 + item]]) for item in range(1, 6)}
    users = model()[0]
    torch.testing.assert_close(users[1], (hops[1] + hops[2] + (hops[3] + hops[4]) / 4) / 2.5)
    torch.testing.assert_close(users[4], hops[5])  # No friends.
    torch.testing.assert_close(users[5], hops[3])  # No history.


@pytest.mark.slow
@pytest.mark.usefixtures("in_process")
def test_a_comparison_says_who_used_friends_and_sees_them_change(toy):
    write_net(toy, [("u1", "u5")])
    models = ["RMCENPlus", type("OwnBPR", (BPR,), {})]
    arguments = toy | {"models": models, "seeds": 1, "use_social": True}
    first = recbole_rmcen.compare("out", **arguments).results["run"]
    assert pd.read_csv("out/results.csv")["use_social"].tolist() == [True, False]
    for name in ("table.md", "table.tex", "report.html"):
        text = Path("out", name).read_text(encoding="utf-8")
        assert "RMCENPlus with friends" in text
        assert "BPR with friends" not in text
    write_net(toy, [("u1", "u9")])
    assert recbole_rmcen.compare("out", **arguments).results["run"][0] != first[0]

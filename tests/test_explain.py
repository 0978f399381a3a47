import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import OURS, toy_items
from recbole.data.interaction import Interaction
from tiny import N_ITEMS, N_USERS, random_case, tiny_data

from recbole_rmcen import UserError, load
from recbole_rmcen.recommender.plot import draw

VARIANTS = [
    ("RMCEN", {}),
    ("RMCEN", {"n_layers": 3, "item_hop0": "sum", "use_social": True}),
    ("RMCEN", {"n_layers": 3, "neighbourhood": "sets", "use_social": True}),
    ("RMCEN", {"n_layers": 2, "use_attention": False, "kg_reverse_r": False}),
    ("RMCENPlus", {}),
    ("RMCENPlus", {"use_social": True}),
    ("RMCENPlus", {"n_layers": 3, "use_attention": True, "channels": []}),
    ("RMCENPlus", {"latent_weight": 1}),
    ("RMCENPlus", {"use_social": True, "exact_channels_up_to": None}),
]


@pytest.mark.parametrize(("model", "settings"), VARIANTS, ids=str)
def test_the_parts_sum_to_the_score_and_each_has_a_source(trained, model, settings):
    run = load(trained(model, **settings))
    for user, item in [("u0", "i4"), ("u1", "i2"), ("u5", toy_items("u5", 0)[0]), ("late", "i0")]:
        parts = run.explain(user, item)
        score = run.predict(pd.DataFrame({"user_id": [user], "item_id": [item]}))["score"][0]
        assert parts.attrs["score"] == score
        assert parts["contribution"].sum() == pytest.approx(score, abs=2e-5)
        assert parts["contribution"].abs().is_monotonic_decreasing
        sourceless = parts[parts["item_id"].isna() & parts["friend_id"].isna()]
        assert sourceless["kind"].tolist() in ([], ["prior"])
        history = toy_items(user, 0) if user != "late" else []
        assert set(parts["item_id"].dropna()) == set(history)
    friends = set(run.explain("u4", "i0")["friend_id"].dropna())
    assert friends == ({"u0", "u8"} if "use_social" in settings else set())
    as_new = run.explain(item="i4", items=["i0", "i1", "i8"])
    score = run.recommend(items=["i0", "i1", "i8"], allow="i4")["score"][0]
    assert as_new["contribution"].sum() == pytest.approx(score, abs=2e-5)


@pytest.mark.slow
@pytest.mark.parametrize(("model", "settings"), VARIANTS, ids=str)
@pytest.mark.parametrize("seed", range(3))
def test_the_parts_sum_to_the_score_on_random_graphs(model, settings, seed):
    torch.manual_seed(seed)
    config, dataset = tiny_data(*random_case(np.random.default_rng(seed)), model=model, **settings)
    dataset.friendships = np.array([(1, 2), (2, 1), (2, 6), (6, 2)])
    built = config.model_class(config, dataset).eval()
    users = torch.arange(1, N_USERS)
    scores = built.full_sort_predict(Interaction({"user_id": users})).view(-1, N_ITEMS)
    for user in users.tolist():
        item = (user + seed) % (N_ITEMS - 1) + 1
        parts = built.scorer().parts(built.data.histories(np.array([user])), item)
        assert parts["contribution"].sum() == pytest.approx(scores[user - 1, item].item(), abs=1e-5)


def test_the_prior_is_the_items_own(trained):
    run = load(trained("RMCENPlus"))

    def prior(user, item):
        return run.explain(user, item).query("kind == 'prior'")["contribution"].item()

    assert prior("u0", "i4") == prior("u1", "i4") != prior("u0", "i5")


@pytest.mark.slow
@pytest.mark.parametrize("model", OURS)
def test_removing_the_top_item_lowers_the_score_more_than_a_random_one(trained, model):
    run, generator, drops = load(trained(model)), np.random.default_rng(0), []
    for user in range(59):
        history = [*toy_items(f"u{user}", 0)[:3], *toy_items(f"u{user + 1}", 0)[:2]]
        item, score = run.recommend(items=history, k=1)[["item_id", "score"]].iloc[0]
        top = (
            run.explain(item=item, items=history).groupby("item_id")["contribution"].sum().idxmax()
        )
        removed = [top, generator.choice([other for other in history if other != top])]
        rests = ([other for other in history if other != gone] for gone in removed)
        drops.append([score - run.recommend(items=rest, allow=item)["score"][0] for rest in rests])
    of_top, of_random = np.transpose(drops)
    # RMCENPlus's score is no sum, so its parts foretell a removal's effect only on the whole.
    assert np.mean(of_top > 0) >= (1 if model == "RMCEN" else 0.95)
    assert np.mean(of_top > of_random) >= (1 if model == "RMCEN" else 0.85)
    assert of_top.mean() > of_random.mean() + 0.3


def test_attention_weights_are_a_softmax_over_each_hop(trained):
    parts = load(trained("RMCEN", n_layers=3, item_hop0="sum")).explain("u0", "i4")
    assert parts.groupby("hop")["attention"].sum().tolist() == pytest.approx([0, 1, 1, 1])
    assert parts.query("hop == 1")["attention"].nunique() > 1
    assert load(trained("RMCENPlus")).explain("u0", "i4")["attention"].isna().all()


@pytest.mark.parametrize(("model", "kind"), [("RMCEN", "triple"), ("RMCENPlus", "shared")])
def test_paths_read_as_sentences_and_name_their_triples(trained, model, kind):
    def paths(liked, item):
        parts = load(trained(model)).explain(item=item, items=[liked]).query(f"kind == {kind!r}")
        return {(p.head_id, p.relation_id, p.tail_id): p.path for p in parts.itertuples()}

    found = paths("i0", "i4")
    assert found["e0", "genre", "g0"] == "you had Film 0; Film 0 and Film 4 share genre Genre 0"
    assert found["e0", "sequel", "e4"] == "you had Film 0; Film 0 has sequel Film 4"
    assert paths("i4", "i0")["e0", "sequel", "e4"] == "you had Film 4; Film 0 has sequel Film 4"
    made = paths("i1", "i5")["studio", "made", "e1"]
    assert made == "you had Film 1; studio has made Film 1 and Film 5"
    assert paths("i47", "i5")["e47", "maker", "m5"].endswith("i47 and Film 5 share maker m5")


@pytest.mark.parametrize("model", OURS)
def test_the_command_prints_the_largest_or_all_and_draws_them(rmcen, trained, model):
    flags = ["explain", trained(model), "--user=u0", "--item=i4"]
    parts = load(trained(model)).explain("u0", "i4")
    found = json.loads(rmcen(*flags, "--format=json")[1])
    assert (found["score"], found["user_id"]) == (parts.attrs["score"], "u0")
    assert [part["contribution"] for part in found["parts"]] == parts["contribution"].tolist()
    assert all(value == value for part in found["parts"] for value in part.values())

    title, *lines = rmcen(*flags, "--top=3", "--plot")[1].splitlines()
    assert title == f"Film 4 scores {found['score']:.4f} for user u0"
    assert parts["path"][0] in lines[0]
    assert lines[3].endswith(f"{len(parts) - 3} smaller parts")
    assert sum(float(line.split()[0]) for line in lines) == pytest.approx(found["score"], abs=3e-4)
    assert Path("explanation.png").read_bytes().startswith(b"\x89PNG")
    assert "should end in .png" in rmcen(*flags, "--plot=notes.txt")[2]


def test_a_plot_takes_names_as_text(trained):
    parts = load(trained("RMCEN")).explain("u0", "i4").assign(path=r"$\nothing$ <b> =1+1")
    parts.attrs["item"] = r"$\nothing$"
    draw(parts, 2).savefig("plot.svg")  # As a formula, it would be an error.
    assert r"$\nothing$ &lt;b&gt; =1+1" in Path("plot.svg").read_text()


def test_a_mistake_is_named(trained):
    run = load(trained("RMCEN"))
    for arguments, message in [
        (("bob", "i1"), "user_id 'bob'"),
        (("u1", "x"), "item_id 'x'"),
        ((None, "i1"), "needs an item, and a user"),
    ]:
        with pytest.raises(UserError, match=message):
            run.explain(*arguments)
    with pytest.raises(UserError, match="An explanation needs RMCEN or RMCENPlus"):
        load(trained("BPR")).explain("u1", "i1")

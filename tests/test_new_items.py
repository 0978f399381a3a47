import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import OURS, QUICK, planted_rows

import recbole_rmcen
from recbole_rmcen import UserError, load

NEW = [f"new{genre}" for genre in range(4)]


def triples(*rows):
    return pd.DataFrame(rows, columns=["head", "relation", "tail"])


ONE_OF_EACH_GENRE = triples(
    *((item, "genre", f"g{genre}") for genre, item in enumerate(NEW)),
    *((item, "maker", "m1") for item in NEW),
)


@pytest.mark.parametrize(
    ("model", "settings"),
    [
        ("RMCEN", {}),
        ("RMCEN", {"n_layers": 3, "neighbourhood": "sets", "use_social": True}),
        ("RMCEN", {"refit": True}),
        ("RMCENPlus", {}),
        ("RMCENPlus", {"use_social": True}),
    ],
    ids=str,
)
def test_a_new_item_goes_to_the_users_of_its_genre_and_moves_no_other(trained, model, settings):
    run, users = load(trained(model, **settings)), [f"u{user}" for user in range(20)]
    before, before_as_new = run.recommend(users), run.recommend(items=["i1", "i5"])
    assert run.add_items(ONE_OF_EACH_GENRE) == NEW
    top = run.recommend(users, 1, allow=NEW)
    assert top["item_id"].tolist() == NEW * 5
    assert run.predict(top)["score"].tolist() == pytest.approx(top["score"].tolist(), abs=1e-5)
    assert run.recommend(items=["i1", "i5"], allow=NEW)["item_id"][0] == "new1"
    pd.testing.assert_frame_equal(run.recommend(users, ban=NEW), before, atol=1e-5)
    assert run.recommend(items=["i1", "i5"], ban=NEW).equals(before_as_new)

    parts = run.explain("u0", "new0")
    assert parts["contribution"].sum() == pytest.approx(top["score"][0], abs=2e-5)
    assert parts["path"].str.endswith("and new0 share genre Genre 0").any()
    assert int(run.recommend(items=["new2"], k=1, ban=NEW)["item_id"][0][1:]) % 4 == 2


@pytest.mark.parametrize("model", OURS)
def test_items_can_be_added_in_steps_and_exported(trained, model):
    at_once, in_steps = load(trained(model)), load(trained(model))
    at_once.add_items(ONE_OF_EACH_GENRE)
    for _, own in ONE_OF_EACH_GENRE.groupby("head"):
        in_steps.add_items(own)
    assert in_steps.recommend("u1", 60).equals(at_once.recommend("u1", 60))
    in_steps.export("index")
    ids = json.loads(Path("index/ids.json").read_text())
    assert (ids["items"][48:], len(np.load("index/items.npy"))) == (NEW, 52)


def test_the_command_takes_a_file_and_counts_unknown_entities(rmcen, trained):
    Path("new.csv").write_text("head,relation,tail\nx,genre,g1\nx,maker,nobody\n")
    flags = ["--new-items=new.csv", "--user=u1", "--allow=x"]
    status, out, err = rmcen("recommend", trained("RMCEN"), *flags)
    assert (status, out.splitlines()[1][:7]) == (0, "u1,x,1,")
    assert "new.csv, line 3: left out 1 row whose entity this run does not know" in err


def test_an_attribute_is_given_by_its_plain_value():
    items = pd.DataFrame({"item": [f"i{n}" for n in range(48)], "genre": np.arange(48) % 4})
    rows = pd.DataFrame(planted_rows(), columns=["user", "item"])
    recbole_rmcen.import_data("d", rows, item_attributes=items)
    run = load(recbole_rmcen.train(dataset="d", **QUICK)["run"])
    run.add_items(triples(("a", "genre", 1), ("b", "genre", "genre:1")))
    assert run.recommend("u1", allow=["a", "b"])["score"].nunique() == 1
    assert run.explain("u1", "a")["path"].str.endswith("and a share genre 1").any()


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (("i1", "genre", "g1"), "row 1: the item 'i1' is not new"),
        (("x", "genres", "g1"), "the relation 'genres'. Did you mean 'genre'?"),
        (("x", "genre", "g9"), "no entity of the item 'x', such as 'g9', is known"),
        (("x", "genre", None), "tail is missing"),
    ],
)
def test_a_bad_triple_is_named_and_adds_nothing(trained, row, message):
    run = load(trained("RMCEN"))
    with pytest.raises(UserError, match=message):
        run.add_items(triples(row, ("y", "genre", "g1")))
    assert len(run.recommend("u1", 60, include_seen=True)) == 48

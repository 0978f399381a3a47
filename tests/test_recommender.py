"""What every fitted RMCEN and RMCENPlus promises: no torch, threads, saving and full lists."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import OURS, QUICK, ROOT, held_out, python, toy_items, write_social_toy
from safetensors.numpy import load_file, save_file

import recbole_rmcen
from recbole_rmcen import UserError, load
from recbole_rmcen.plus.scorer import RMCENPlusScorer

ITEMS = [f"i{item}" for item in range(48)]
USERS = [f"u{user}" for user in range(60)]
FEW = {"candidates": 6}
WITHOUT_TORCH = """
import json, sys
sys.modules.update(dict.fromkeys(["torch", "recbole", "sklearn"]))
import pandas as pd, recbole_rmcen
for folder in sys.argv[1:]:
    model = recbole_rmcen.load(folder)
    first = model.recommend(items=["i1", "i5"], k=5)
    print(json.dumps(["numba" in sys.modules, first["score"].tolist()]))
    assert first.equals(model.recommend(items=["i1", "i5"], k=5))
    model.add_items(pd.DataFrame({"head": ["x"], "relation": "genre", "tail": "g1"}))
    (score,) = model.predict(model.recommend("u1", allow=["x"]))["score"]
    assert abs(model.explain("u1", "x")["contribution"].sum() - score) < 1e-4
"""


def new_item(name, genre):
    return pd.DataFrame({"head": [name], "relation": "genre", "tail": f"g{genre}"})


def test_serving_needs_no_torch_and_a_first_answer_no_numba(trained):
    """That answer is computed in plain Python, and has the same bits as the compiled one."""
    folders = [trained("RMCENPlus"), trained("RMCEN"), trained("RMCENPlus", use_social=True)]
    folders += [ROOT / "tests/runs/format-1-RMCENPlus"]
    done = python("-c", WITHOUT_TORCH, *folders)
    assert done.returncode == 0, done.stderr
    lines = list(map(json.loads, done.stdout.splitlines()))
    assert [has_numba for has_numba, _ in lines] == [False, True, True, True]
    for folder, (_, scores) in zip(folders, lines, strict=True):
        assert scores == pytest.approx(load(folder).recommend(items=["i1", "i5"], k=5)["score"])


@pytest.mark.parametrize("settings", [{}, FEW], ids=str)
def test_a_known_user_and_a_visitor_with_that_history_get_the_same_list(trained, settings):
    model = load(trained("RMCENPlus", refit=True, **settings))
    as_visitors = model.recommend(items={user: toy_items(user, 0, 1, 2) for user in USERS}, k=5)
    pd.testing.assert_frame_equal(as_visitors, model.recommend(USERS, k=5), check_exact=True)


def test_only_candidates_or_allowed_items_are_scored_and_no_list_is_short(trained, monkeypatch):
    model, scored = load(trained("RMCENPlus", **FEW)), []
    head_scores = RMCENPlusScorer.head_scores
    monkeypatch.setattr(
        RMCENPlusScorer,
        "head_scores",
        lambda *given: scored.append(len(given[2].values)) or head_scores(*given),
    )
    unseen = sorted(set(ITEMS) - set(toy_items("u0", 0, 1, 2)))
    far = [item for item in unseen if int(item[1:]) % 4]
    assert len(model.recommend("u0", 2)) == 2
    assert set(model.recommend("u0", 5, allow=far[:3])["item_id"]) == set(far[:3])
    assert set(model.recommend("u0", 5, ban=unseen[5:])["item_id"]) == set(unseen[:5])
    assert sorted(model.recommend("u0", 100)["item_id"]) == unseen
    assert len(model.recommend("u0", 3)) == 3
    assert scored == [6, 3, 5, 39, 18]


@pytest.mark.parametrize("k", [1, 3, 5])
def test_the_reported_recall_is_that_of_the_served_lists(trained, k):
    folder = trained("RMCENPlus", candidates=1, topk=[1, 3, 5])
    model, (pairs, labels) = load(folder), held_out(folder, "test")
    seen = {user: toy_items(user, 0, 1) for user in USERS}
    top = model.recommend(USERS, k, include_seen=True, ban=seen)
    recall = len(top.merge(pairs[labels == 1])) / 60
    assert recall == pytest.approx(model.result["test"][f"recall@{k}"])
    assert recall > 0


@pytest.mark.parametrize("settings", [{}, {"use_social": True}], ids=str)
@pytest.mark.parametrize("model", OURS)
def test_without_histories_nothing_of_a_user_is_saved(trained, model, settings):
    whole = load(trained(model, **settings))
    whole.save("model", histories=False)
    for path in Path("model").iterdir():
        assert b'"u17"' not in path.read_bytes()
        if path.suffix == ".safetensors":  # A row for each user, or one more, or for each positive.
            assert not {62, 63, 360, 541} & {len(each) for each in load_file(path).values()}
    assert len(load_file("model/data.safetensors")["train"]) == 0
    bare, history = load("model"), ["i2", "i6", "i7"]
    assert bare.events.empty
    for items in (history, []):
        assert bare.recommend(items=items).equals(whole.recommend(items=items))
    assert bare.explain(item="i10", items=history).equals(whole.explain(item="i10", items=history))
    for each in (bare, whole):
        each.add_items(new_item("x", 2))
    assert bare.recommend(items=history, k=49).equals(whole.recommend(items=history, k=49))
    with pytest.raises(UserError, match="saved without histories, so it knows no user"):
        bare.recommend("u1")


@pytest.mark.parametrize("model", [*OURS, "BPR", "CKAN"])
def test_a_loaded_model_does_not_read_its_folder_again(trained, model):
    loaded, expected = load(shutil.copytree(trained(model), "run")), load(trained(model))
    for path in Path("run").iterdir():  # In place, as a file that is mapped would notice.
        with path.open("r+b") as file:
            file.write(bytes(path.stat().st_size))
    shutil.rmtree("run")
    assert loaded.recommend(k=3).equals(expected.recommend(k=3))
    if model in OURS:
        loaded.add_items(new_item("x", 1))
        assert len(loaded.explain("u1", "x")) > 1
        loaded.save("again")


@pytest.mark.parametrize("model", OURS)
def test_threads_may_add_items_and_ask_at_once(trained, model):
    shared, alone = load(trained(model)), load(trained(model))
    before = [alone.recommend(user, 5, allow=ITEMS) for user in USERS[:8]]

    def work(n):
        shared.add_items(new_item(f"x{n}", n % 4))
        return [shared.recommend(USERS[n], 5, allow=ITEMS) for _ in range(10)]

    with ThreadPoolExecutor(8) as pool:
        for expected, found in zip(before, pool.map(work, range(8)), strict=True):
            for each in found:
                pd.testing.assert_frame_equal(each, expected, atol=1e-6)
    alone.add_items(pd.concat(new_item(f"x{n}", n % 4) for n in range(8)))
    pairs = pd.DataFrame({"user_id": "u1", "item_id": [f"x{n}" for n in range(8)]})
    pd.testing.assert_frame_equal(shared.predict(pairs), alone.predict(pairs), atol=1e-5)


def test_saving_overwrites_nothing(trained):
    model = load(trained("RMCEN"))
    Path("mine").mkdir()
    Path("mine/config.yaml").write_text("a: 1")
    with pytest.raises(UserError, match=r"config\.yaml exists"):
        model.save("mine")
    with pytest.raises(UserError, match="needs RMCEN or RMCENPlus, and this run is of BPR"):
        load(trained("BPR")).save("other")
    assert [str(path) for path in sorted(Path().rglob("*"))] == ["mine", "mine/config.yaml"]


@pytest.mark.parametrize("name", ["C/columns", "candidates/columns", "C/starts"])
def test_a_table_that_points_outside_itself_is_refused(trained, name):
    folder = Path(shutil.copytree(trained("RMCENPlus"), "run"))
    tables = load_file(folder / "tables.safetensors")
    tables[name][3] = 10**6
    save_file(tables, folder / "tables.safetensors")
    (folder / "result.json").write_text('{"format": 2}')  # It has no checksums now.
    with pytest.raises(UserError, match=r"do not belong together: .*the table"):
        load(folder)


@pytest.mark.parametrize("model", OURS)
def test_a_subclass_is_served_with_its_parents_help(model):
    own = type("Own", (getattr(recbole_rmcen, model),), {})
    recbole_rmcen.train("run", model=own, **write_social_toy(Path("data")) | QUICK)
    loaded = load("run", model=own)
    known = loaded.recommend("u1", 48, include_seen=True)
    visitor = loaded.recommend(items=toy_items("u1", 0), k=48, include_seen=True)
    np.testing.assert_allclose(visitor["score"], known["score"], atol=1e-5)

"""No list holds an item that the user's files have a row for, and reasons say what happened."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import (
    LABELLED,
    OURS,
    QUICK,
    held_out,
    in_parts,
    labelled_rows,
    planted_rows,
    rated_rows,
    toy_attributes,
    write_toy,
)
from safetensors.numpy import load_file
from scipy.special import logit

import recbole_rmcen
from recbole_rmcen import load
from recbole_rmcen.core.rows import Rows
from recbole_rmcen.evaluation.calibration import calibrate, rows_to_calibrate_on
from recbole_rmcen.pipeline import stages

RATED = rated_rows()
BRIEF = QUICK | {"epochs": 1}
RUNS = Path(__file__).with_name("runs")


def missing(run, **options):
    """The pairs that no list has, however long."""
    listed = load(run).recommend(k=1000, **options)
    pairs = set(zip(listed["user_id"], listed["item_id"], strict=True))
    items = json.loads(Path(run, "ids.json").read_text())["items"][1:]
    return {(user, item) for user in set(listed["user_id"]) for item in items} - pairs


def imported(rows=RATED, **options):
    recbole_rmcen.import_data("d", rows, item_attributes=toy_attributes(), **options)
    return {"dataset": "d"} | BRIEF


@pytest.mark.slow
@pytest.mark.parametrize(
    ("on_import", "settings"),
    [
        ({}, {}),
        ({}, {"model": "BPR", "threshold": {"rating": 5}, "refit": True}),
        ({}, {"model": "RMCENPlus"}),
        ({"threshold": 5}, {"model": "RMCENPlus", "refit": True}),
        ({}, {"val_interval": {"rating": "[4,inf)"}}),
        ({}, {"drop_interactions": 0.5}),
    ],
    ids=str,
)
def test_lists_lack_exactly_the_rows_of_the_file(on_import, settings):
    recbole_rmcen.train("run", **imported(**on_import), **settings)
    assert missing("run") == set(zip(RATED["user"], RATED["item"], strict=True))
    assert missing("run", include_seen=True) == set()
    whole, short = (load("run").recommend(k=k) for k in (1000, 3))
    assert short["item_id"].tolist() == whole.query("rank <= 3")["item_id"].tolist()


@pytest.mark.parametrize("is_split", [False, True])
def test_label_0_rows_are_seen_too(is_split):
    rows = labelled_rows()
    toy = write_toy(Path("data"), rows, LABELLED, in_parts(rows) if is_split else None)
    recbole_rmcen.train("run", **toy | BRIEF)
    assert missing("run") == {row[:2] for row in rows}


def as_an_older_run(run):
    data, result = (
        load_file(run / "data.safetensors"),
        json.loads((run / "result.json").read_text()),
    )
    del result["files"], result["split"]
    (run / "events.safetensors").unlink()
    (run / "result.json").write_text(json.dumps(result | {"format": 1}))
    ids = json.loads((run / "ids.json").read_text())
    rows = np.concatenate([data[name] for name in ("train", "valid", "test", "unscored")])
    return [(ids["users"][user], ids["items"][item], label) for user, item, label in rows]


@pytest.mark.parametrize("how", [{}, {"group_by": "user"}], ids=str)
@pytest.mark.parametrize("has_labels", [False, True])
def test_an_older_run_leaves_out_the_users_rows_but_no_drawn_one(has_labels, how):
    toy = write_toy(Path("data"), *([labelled_rows(), LABELLED] if has_labels else []))
    recbole_rmcen.train("run", **toy | BRIEF, eval_args=how)
    saved = as_an_older_run(Path("run"))
    assert missing("run") == {(user, item) for user, item, label in saved if label or has_labels}


@pytest.mark.parametrize("folder", sorted(RUNS.iterdir()), ids=lambda path: path.name)
def test_a_folder_that_a_release_saved_leaves_out_its_test_positives(folder):
    pairs, labels = held_out(folder, "test")
    top = load(folder).recommend(k=3)
    assert len(top)
    assert top.merge(pairs[labels == 1]).empty


@pytest.mark.parametrize("model", OURS)
def test_a_reason_gives_the_rating_and_never_rests_on_a_dislike(model, rmcen):
    recbole_rmcen.train("run", **imported(), model=model, refit=True)
    own = RATED[RATED["user"] == "u1"].set_index("item")["rating"]
    disliked = own.idxmin()
    for whom in ({"user": "u1"}, {"items": own.reset_index()}):
        parts = load("run").explain(item=disliked, **whom).dropna(subset="item_id")
        assert parts.attrs["rating"] == 1
        events = {path.partition(";")[0] for path in parts["path"]}
        assert events == {f"you rated {item} {stars}" for item, stars in own.drop(disliked).items()}
    out = rmcen("explain", "run", "--user=u1", "--item", disliked)[1]
    assert out.splitlines()[0].endswith("for user u1, who rated it 1")


def test_a_dislike_in_a_history_is_seen_and_changes_no_score():
    run = load(recbole_rmcen.train(**imported())["run"])
    history = pd.DataFrame({"item_id": ["i0", "i4", "i1"], "rating": [5, 0, 2]})
    expected = run.recommend(items=["i0", "i4"], ban="i1", k=48)
    assert run.recommend(items=history, k=48).equals(expected)


@pytest.mark.parametrize(("heading", "ratings"), [("plays", [1, 2, 3]), ("rating", [0, 9, 8])])
def test_a_count_or_a_marker_is_not_told_as_a_rating(heading, ratings):
    rows = pd.DataFrame(planted_rows(), columns=["user", "item"])
    rows[heading] = np.where(rows["item"] == "i0", ratings[0], np.resize(ratings[1:], len(rows)))
    run = recbole_rmcen.train(**imported(rows, columns={"rating": heading}), refit=True)["run"]
    parts = load(run).explain(rows.query("item == 'i0'")["user"].iloc[0], "i4")
    assert {path.partition(";")[0] for path in parts.query("item_id == 'i0'")["path"]} == {
        "you had i0"
    }


def test_a_refitted_model_is_calibrated_on_rows_that_its_stand_in_never_had(toy, monkeypatch):
    trainers, trainer_for = [], stages.trainer_for
    monkeypatch.setattr(
        stages, "trainer_for", lambda *given: trainers.append(trainer_for(*given)) or trainers[-1]
    )
    recbole_rmcen.train("run", **toy | {"epochs": 12, "learning_rate": 0.03}, refit=True)
    stand_in = trainers[0].scorer
    trained, _, held = stand_in.splits
    assert not trained.matrix(stand_in.shape)[held.users, held.items].any()
    assert len(trained) + held.labels.sum() == 540
    curve = calibrate(held.labels, stand_in.scores("test"))
    assert_same_chances("run", curve.slope * stand_in.scores("valid") + curve.intercept)


def assert_same_chances(run, expected):
    """Validation's negatives get logits with the mean and the spread of those expected."""
    pairs, labels = held_out(Path(run), "valid")
    logits = logit(load(run).predict(pairs)["probability"].to_numpy())
    for moment in (np.mean, np.std):
        assert moment(logits[labels == 0]) == pytest.approx(moment(expected[labels == 0]), abs=1e-3)


def test_under_a_split_by_time_the_latest_positives_calibrate():
    rows = Rows(np.arange(12), np.arange(12), np.repeat([1, 0], 6))
    held = rows_to_calibrate_on(rows, is_by_time=True, seed=0)
    assert (held.positives().items.tolist(), len(held)) == ([3, 4, 5], 6)


def test_an_older_refit_gives_its_negatives_the_probabilities_that_they_had(toy):
    recbole_rmcen.train("run", **toy | {"epochs": 12, "learning_rate": 0.03}, refit=True)
    as_an_older_run(Path("run"))
    Path("run/refit.calibration.json").unlink()
    curve = json.loads(Path("run/calibration.json").read_text())
    first = load_file("run/scores.safetensors")["valid"]
    assert_same_chances("run", curve["slope"] * first + curve["intercept"])


def test_a_folder_that_a_release_saved_keeps_its_rows_and_ratings():
    folder = RUNS / "format-1-ratings"
    assert missing(folder) == set(zip(RATED["user"], RATED["item"], strict=True))
    user, item, _ = RATED.iloc[-1]
    assert load(folder).explain(user, item).attrs["rating"] == 1

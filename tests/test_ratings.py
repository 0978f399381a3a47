"""What an import makes of ratings and times, and what tables say of the split."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import (
    INTER,
    QUICK,
    in_parts,
    load_splits,
    planted_rows,
    rated_rows,
    toy_attributes,
    write_toy,
)
from recbole.config import Config
from recbole.data import create_dataset

import recbole_rmcen
from recbole_rmcen import UserError
from recbole_rmcen.evaluation.split_summary import sentence, split_kind
from recbole_rmcen.files.rules.ratings import scale_of
from recbole_rmcen.studies.reports import significance, tables
from recbole_rmcen.studies.reports.comparison import Comparison

RATED = rated_rows()
PAIRS = pd.DataFrame(planted_rows(), columns=["user", "item"])


def imported(rows, **options):
    recbole_rmcen.import_data("d", rows, item_attributes=toy_attributes(), **options)


def positives(**settings):
    return [{row[:2] for row in part if row[2]} for part in load_splits(dataset="d", **settings)]


def pairs(rows):
    return set(zip(rows["user"], rows["item"], strict=True))


@pytest.mark.parametrize(
    ("counts", "scale"),
    [
        ({1: 5, 2: 10, 3: 30, 4: 35, 5: 20}, (1, 5)),
        ({4: 50, 5: 50}, (1, 5)),
        ({1: 30, 5: 70}, (1, 5)),
        ({0.5: 1, 2.5: 5, 4: 9, 5: 4}, (0.5, 5)),
        ({0: 600, 1: 2, 5: 50, 8: 100, 10: 80}, (1, 10)),
        ({-1: 20, 1: 1, 7: 30, 10: 20}, (1, 10)),
        ({1: 5, 4: 30, 5: 30, 99: 9}, (1, 5)),
        ({1: 50, 3: 150, 4: 400, 5: 400, 10: 1, 44: 1}, (1, 5)),
        ({1: 9000, 2: 700, 3: 150, 4: 60, 9: 5, 300: 1}, None),
        ({1: 1000, 300: 1}, None),
        ({-1: 30, 1: 70}, (-1, 1)),
        ({0: 30, 1: 70}, (0, 1)),
        ({-9.5: 3, -2: 5, 9.9: 7}, (-10, 10)),
        ({20: 3, 60: 10, 80: 20, 100: 10}, (1, 100)),
        ({1: 700, 2: 150, 3: 60, 4: 20, 5: 9}, None),
        ({1: 700, 2: 150, 12: 60, 48: 2}, None),
        ({3: 7, 250: 15, 13883: 1}, None),
        ({1: 100}, None),
    ],
    ids=str,
)
def test_the_scale_of_some_ratings(counts, scale):
    assert scale_of(np.repeat(list(counts), list(counts.values())).astype(float)) == scale


def test_a_heading_can_tell_a_count():
    ratings = np.array([1.0, 4, 5, 5])
    assert [scale_of(ratings, name) for name in ("Stars", "play_count")] == [(1, 5), None]


@pytest.mark.parametrize(
    ("on_import", "in_training", "least"),
    [(None, None, 3), (5, None, 5), (1, None, 1), (None, 5, 5), (5, 4, 4), (4, 1, 1)],
)
def test_ratings_below_the_middle_or_a_threshold_are_no_positives(on_import, in_training, least):
    imported(RATED, threshold=on_import)
    settings = {"threshold": {"rating": in_training}} if in_training else {}
    splits = load_splits(dataset="d", eval_args={"group_by": "user"}, **settings)
    rows = [row for part in splits for row in part]
    assert {row[:2] for row in rows if row[2]} == pairs(RATED[RATED["rating"] >= least])
    assert not {row[:2] for row in rows if not row[2]} & pairs(RATED)


def test_the_log_has_the_count_and_the_cut(caplog):
    imported(RATED)
    assert "60 dislikes, rated below 3, of 600 rows" in caplog.text
    assert "the middle of the scale 1 to 5" in caplog.text


@pytest.mark.parametrize("marker", [0, -1, np.nan])
def test_a_marker_outside_the_scale_is_had_but_not_rated(marker):
    rows = RATED.assign(rating=RATED["rating"].map({1: 2, 4: marker, 5: 9}))
    imported(rows)
    assert set().union(*positives(eval_args={"group_by": "user"})) == pairs(PAIRS)


def test_counts_are_all_positives():
    imported(PAIRS.assign(rating=np.random.default_rng(0).zipf(2, len(PAIRS))))
    assert set().union(*positives(eval_args={"group_by": "user"})) == pairs(PAIRS)


def test_other_peoples_atomic_files_keep_their_rules():
    rows = RATED.assign(time=range(600)).values.tolist()
    toy = write_toy(Path("data"), rows, INTER + "\trating:float\ttimestamp:float")
    report = recbole_rmcen.check_data(**toy)
    assert (report.sizes["positives"], report.split["kind"]) == (600, "random, 60:20:20")


@pytest.mark.parametrize(("threshold", "n_rows"), [(None, 600), (4, 540)])
def test_run_recbole_takes_every_row_of_the_inter_file(threshold, n_rows):
    imported(RATED, threshold=threshold)
    dataset = create_dataset(Config("RMCEN", "d", config_dict={"data_path": "dataset"}))
    assert sum(len(part.inter_feat) for part in dataset.build()) == n_rows


def test_rows_with_times_are_split_by_time_unless_told_otherwise():
    rows = PAIRS.assign(time=np.random.default_rng(0).permutation(540) + 1.7e9)
    imported(rows)
    in_order = rows.sort_values("time")
    assert positives() == [pairs(in_order[a:b]) for a, b in ((0, 324), (324, 432), (432, 540))]
    assert positives(eval_args={"split": {"RS": [8, 1, 1]}})[2] == pairs(in_order[486:])
    report = recbole_rmcen.check_data(dataset="d", eval_args={"order": "RO"})
    assert report.split["kind"] == "random, 60:20:20"


def test_users_who_come_and_go_are_each_split_by_time():
    imported(PAIRS.assign(time=range(540)))
    assert recbole_rmcen.check_data(dataset="d").split == {
        "kind": "by time within each user, 60:20:20",
        "test_users": 60,
        "test_rows_left_out": 0,
        "repeats_count": False,
        "new_users": 0,
        "validation_fitted": False,
    }
    assert positives()[2] == pairs(PAIRS.groupby("user").tail(1))
    with pytest.raises(UserError, match=r"Too little data.*group_by: user"):
        load_splits(dataset="d", eval_args={"group_by": "none"})


def test_a_row_with_no_time_is_the_oldest():
    times = np.random.default_rng(0).permutation(540).astype(float)
    imported(PAIRS.assign(time=np.where(times >= 530, np.nan, times)))
    assert pairs(PAIRS[times >= 530]) <= positives()[0]


def test_an_import_leaves_no_file_of_an_earlier_one_in_force():
    imported(RATED, threshold=4)
    for name in ("inter", "kg", "link"):
        Path(f"dataset/d/d.{name}").unlink()
    with pytest.raises(UserError, match=r"d\.dislikes\.inter is from an earlier import"):
        imported(PAIRS)


def test_a_data_sets_own_file_cannot_choose_code():
    imported(RATED)
    Path("dataset/d/d.rmcen.yaml").write_text("model: mine.py:Model")
    with pytest.raises(UserError, match="may set only eval_args, rating_scale, threshold"):
        recbole_rmcen.check_data(dataset="d")


@pytest.mark.parametrize(
    ("how", "kind"),
    [
        ({"split": {"RS": [8, 1, 1]}, "group_by": "user"}, "random within each user, 80:10:10"),
        ({"split": {"TS": [0.7, 0.15, 0.15]}, "order": "TO"}, "by time, 70:15:15"),
        ({"split": {"LS": "valid_and_test"}, "order": "TO"}, "leave one out, by time"),
    ],
)
def test_a_split_in_words(how, kind):
    assert split_kind({"benchmark_filename": None, "eval_args": {"order": "RO"} | how}) == kind


def test_seeds_with_splits_of_their_own_give_ranges():
    runs = [(1200, 0.1), (990, 0.124)]
    summaries = [{"kind": "k", "test_users": n, "test_rows_left_out": s} for n, s in runs]
    expected = "Split: k; 990 to 1,200 users tested; 10.0% to 12.4% of the test rows left out."
    assert sentence(summaries) == expected


@pytest.fixture
def few_tested():
    """8 users have a test row each. Of 2 more test rows, one is a stranger's and one a repeat."""
    rows = planted_rows()
    test = rows[8:72:9]
    train, valid, _ = in_parts(sorted(set(rows) - set(test), key=lambda row: row[::-1]))
    parts = [train, valid, [*test, ("stranger", "i0"), train[0]]]
    return write_toy(Path("data"), parts=parts) | QUICK | {"learning_rate": 0.05, "epochs": 8}


FEW = "Split: as in the data set's files; 8 users tested; 20.0% of the test rows left out."


def test_train_evaluate_and_check_say_what_the_figures_rest_on(rmcen, few_tested):
    flags = [f"--{key}={value}" for key, value in few_tested.items()]
    for command in (["train", "--out=run", *flags], ["evaluate", "run"], ["data", "check", *flags]):
        assert FEW in rmcen(*command)[1].splitlines()
    result = json.loads(Path("run/result.json").read_text())
    del result["split"]
    Path("run/result.json").write_text(json.dumps(result))
    assert (
        "8 users tested; the share of the test rows left out was not" in rmcen("evaluate", "run")[1]
    )


@pytest.mark.slow
@pytest.mark.usefixtures("in_process")
def test_every_table_of_a_comparison_says_so_and_few_users_earn_no_star(few_tested, monkeypatch):
    del few_tested["embedding_size"], few_tested["learning_rate"]
    comparison = recbole_rmcen.compare("out", models="RMCENPlus,Random", seeds=2, **few_tested)
    tests = comparison.significance
    assert tests.filter(regex="^p_|low|high").isna().all(axis=None)
    text = Path("out/table.md").read_text()
    assert text.count("###") == text.count(FEW) == 3
    assert "\\*" not in text
    assert "Fewer than 30 users count in AUC" in text
    assert Path("out/table.tex").read_text().count("8 users tested; 20.0\\% of the") == 3
    page = Path("out/report.html").read_text()
    assert page.count("<table>") == page.count("8 users tested; 20.0% of the")
    results = pd.read_csv("out/results.csv")[["split", "test_users", "test_rows_left_out"]]
    assert results.values.tolist() == [["as in the data set's files", 8, pytest.approx(0.2)]] * 4
    assert set(pd.read_csv("out/significance.csv")["split"]) == {FEW}
    monkeypatch.setattr(significance, "FEWEST_USERS", 8)
    assert "*" in tables.as_text(Comparison(comparison.folder, comparison.runs))

"""Splits by time: which event goes where, what a model gets of them, and what is reported."""

import json
import shutil
from datetime import date, datetime, timedelta, timezone
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import INTER, QUICK, load_splits, planted_rows, weights, write_table, write_toy
from recbole.config import Config
from recbole.data import create_dataset, data_preparation
from recbole.model.general_recommender import Pop
from recbole.utils import get_trainer

import recbole_rmcen
from recbole_rmcen import UserError
from recbole_rmcen.evaluation.cuts import cut_times
from recbole_rmcen.pipeline.building import load_data, set_up
from recbole_rmcen.plugin.config.resolve import resolve
from recbole_rmcen.plugin.config.run_config import RunConfig
from recbole_rmcen.plugin.scoring import histories, lists
from recbole_rmcen.plugin.training.protocol_trainer import ProtocolTrainer
from recbole_rmcen.rmcen.model import RMCEN

TIMED = INTER + "\ttimestamp:float"
NEXT = {"split": {"LS": "valid_and_test"}, "order": "TO"}
DATES = {"split": {"TS": [10, 20]}}
LOG = [
    *[("ann", "i1", 1, 5), ("ann", "i2", 2, 1), ("ann", "i1", 3, 4), ("ann", "i3", 10, 5)],
    *[("ann", "i1", 11, 5), ("ann", "i4", 20, 5), ("ann", "i3", 21, 5), ("ann", "i2", 22, 5)],
    *[("bob", "i1", 4, 5), ("bob", "i5", 12, 5), ("bob", "i6", 23, 5), ("bob", "i7", 23, 5)],
    *[("cat", "i8", 13, 5), ("cat", "i9", 24, 5), ("dan", "i1", 25, 5), ("bob", "i1", 26, 1)],
]
"""With a time and a rating. cat comes during validation, and dan during the test."""


def shop(rows=LOG, **settings):
    toy = write_toy(Path("data"), rows, TIMED + "\trating:float")
    return toy | {"rating_scale": [1, 5], "eval_args": DATES, "show_progress": False} | settings


def planted(rows=None, **settings):
    """Each user's nine items come at the times 0, 3, ... 24."""
    rows = rows or [(*pair, at % 9 * 3) for at, pair in enumerate(planted_rows())]
    return write_toy(Path("data"), rows, TIMED) | QUICK | {"eval_args": DATES} | settings


def answers(settings):
    return [[f"{u} {i}" for u, i, label in rows if label] for rows in load_splits(**settings)]


class Follower(Pop):
    """It expects the item after a history's last, and notes the times that it may learn from."""

    pasts = []  # noqa: RUF012

    def __init__(self, config, dataset):
        super().__init__(config, dataset)
        self.pasts.append(None if dataset.past is None else dataset.past.times.tolist())
        self.cuts_each_user, self.names = dataset.cuts_each_user, dataset.ids()["items"]

    def history_scores(self, people):
        scores = np.zeros((len(people.users), self.n_items), np.float32)
        for person in np.flatnonzero(people.items.sizes):
            last = self.names[people.timelines.items.row(person)[-1]]
            scores[person, self.names.index(f"i{(int(last[1:]) + 1) % 48}")] = 1
        return scores


@pytest.fixture
def pasts():
    Follower.pasts.clear()
    return Follower.pasts


@pytest.mark.parametrize(
    ("how", "repeatable", "expected"),
    [
        (DATES, False, ["ann i3,bob i5", "ann i4,bob i6,bob i7,cat i9"]),
        (DATES, True, ["ann i3,ann i1,bob i5", "ann i4,ann i3,ann i2,bob i6,bob i7,cat i9"]),
        (NEXT, False, ["ann i3,bob i5", "ann i4,bob i6,bob i7,cat i9"]),
        (NEXT, True, ["bob i5,ann i3", "ann i2,bob i6,bob i7,cat i9"]),
    ],
)
def test_the_answers_are_the_new_items_or_all_and_a_basket_stays_whole(how, repeatable, expected):
    _, *found = answers(shop(eval_args=how, repeatable=repeatable))
    assert list(map(",".join, found)) == expected


@pytest.mark.parametrize(
    ("how", "times", "expected"),
    [
        ({"LS": "valid_and_test"}, [1, 2, 2, 3, 3], [2, 3]),
        ({"LS": "valid_and_test"}, [1, 1, 2], [2, 2]),
        ({"LS": "valid_and_test"}, [1, 1, 1], [np.inf, np.inf]),
        ({"RS": [6, 2, 2]}, range(10), [6, 8]),
        ({"RS": [6, 2, 2]}, [0, 1, 2, 3, 4, 4, 4, 7, 7, 7], [4, 7]),
        ({"RS": [6, 2, 2]}, [0] * 8 + [1, 2], [1, 2]),
        ({"RS": [6, 2, 2]}, [0, 1] + [2] * 8, [1, 2]),
        ({"RS": [8, 1, 1]}, [0, 1], [1, 1]),
        ({"TS": [6, 2, 2]}, range(10), [6, 8]),
    ],
)
def test_a_cut_moves_to_the_edge_of_a_moment(how, times, expected):
    times = np.array(times, float)
    found = cut_times({"split": how, "group_by": "user"}, np.zeros(len(times), int), times, 1)
    assert found.tolist() == [expected]


@pytest.mark.parametrize("how", [DATES, NEXT, {"order": "TO"}, {"split": {"TS": [6, 2, 2]}}])
def test_the_order_of_the_rows_changes_nothing(how):
    rows = [(*pair, at % 9 // 2 * 6) for at, pair in enumerate(planted_rows())]
    assert load_splits(**planted(rows, eval_args=how)) == load_splits(
        **planted(rows[::-1], eval_args=how)
    )


def test_each_stage_gets_its_own_past_in_training_and_when_rebuilt(pasts):
    before_test = [1, 2, 3, 4, 10, 11, 12, 13]
    result = recbole_rmcen.train("run", **shop(model=Follower, refit=True))
    everything = sorted(row[2] for row in LOG)
    assert pasts == [[1, 2, 3, 4], before_test, [*before_test, 20, 21, 22], everything]
    shutil.rmtree("data")
    pasts.clear()
    found = recbole_rmcen.evaluate("run", Follower)
    assert found == {key: result[key] for key in ("valid", "test", "new_users")}
    recbole_rmcen.load("run", Follower)
    assert pasts == [before_test, [1, 2, 3, 4], everything]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"eval_args": NEXT}, [1, 2, 3, 4, 13, 25]),
        ({"val_interval": {"timestamp": "[3,inf)"}}, [3, 4]),
        ({"rm_dup_inter": "first", "eval_args": {"split": {"TS": [11, 20]}}}, [1, 2, 4, 10]),
        ({"drop_interactions": 0.5, "seed": 1}, [2, 4]),
    ],
)
def test_the_past_has_nothing_held_out_or_filtered(settings, expected):
    dataset, _ = load_data(RunConfig(resolve([], shop(**settings))))
    assert dataset.past.times.tolist() == expected
    assert dataset.cuts_each_user == (settings.get("eval_args") is NEXT)


def test_a_random_split_has_no_past_and_stops_by_auc(pasts, caplog):
    trainer = set_up(resolve([], planted(model=Follower, eval_args={}, repeatable=True)))
    assert (pasts, trainer.valid_metric) == ([None], "auc")
    assert "repeatable has no effect here" in caplog.text


def test_split_files_count_as_by_time_only_in_time_order():
    parts = [[row[:3] for row in LOG if low <= row[2] < low + 10] for low in (0, 10, 20)]
    settings = resolve([], write_toy(Path("a"), header=TIMED, parts=parts) | {"repeatable": True})
    dataset, splits = load_data(RunConfig(settings))
    assert (dataset.past.times.tolist(), dataset.cuts_each_user) == ([1, 2, 3, 4], False)
    assert (settings["valid_metric"], splits.valid.labels.sum()) == ("NDCG@10", 3)
    settings = resolve([], write_toy(Path("b"), header=TIMED, parts=parts[::-1]))
    assert settings["valid_metric"] == "AUC"


def test_a_test_users_history_has_the_validation_events(rmcen):
    rows = [(f"u{user}", f"i{user + at}", at) for user in range(40) for at in range(4)]
    settings = write_toy(Path("data"), rows, TIMED) | {"eval_args": NEXT, "topk": [1]}
    result = recbole_rmcen.train("run", model=Follower, **settings)
    assert [result[phase]["ndcg@1"] for phase in ("valid", "test")] == [1, 1]
    assert (result["test"]["auc"], result["split"]["validation_as_history"]) == (1, True)
    recbole_rmcen.train("pop", model="Pop", **settings)
    assert rmcen("evaluate", "pop")[1].splitlines()[-2:] == [
        "Split: leave one out, by time; 40 users tested; 0.0% of the test rows left out. "
        "Repeats do not count.",
        "The model could not take the validation events as history.",
    ]


@pytest.mark.parametrize(("repeatable", "expected"), [(False, 0), (True, 1 / 6)])
def test_only_where_repeats_count_is_a_users_own_item_ranked(repeatable, expected):
    rows = [*LOG[:5], ("ann", "i1", 20, 5), ("ann", "i4", 20, 5), ("ann", "i3", 20, 5), *LOG[8:11]]
    result = recbole_rmcen.train(**shop(rows, model="Pop", topk=[1], repeatable=repeatable))
    assert result["test"]["recall@1"] == pytest.approx(expected)


@pytest.mark.parametrize(("model", "expected"), [(Follower, 1), ("Pop", 0.5)])
def test_newcomers_get_a_list_from_their_history_or_the_popular_items(model, expected):
    parts = [[row[:3] for row in LOG if low <= row[2] < low + 10] for low in (0, 10, 20)]
    toy = write_toy(Path("data"), header=TIMED, parts=parts)
    result = recbole_rmcen.train(**toy, model=model, topk=[1], show_progress=False)
    assert (result["split"]["test_users"], result["split"]["new_users"]) == (2, 2)
    assert result["new_users"] == {"recall@1": expected, "ndcg@1": expected}


@pytest.mark.parametrize(("model", "how"), [("RMCEN", NEXT), ("BPR", DATES)])
def test_other_test_events_change_no_weight_or_validation_figure(model, how):
    rows = [(*pair, at % 9 * 3) for at, pair in enumerate(planted_rows())]
    others = [(u, f"i{(int(i[1:]) + 1) % 48}" if t == 24 else i, t) for u, i, t in rows]
    first, second = (
        recbole_rmcen.train(name, **planted(own, model=model, eval_args=how))
        for name, own in (("first", rows), ("second", others))
    )
    assert weights(Path("first")) == weights(Path("second"))
    assert first["valid"] == second["valid"]
    assert first["test"]["ndcg@10"] > second["test"]["ndcg@10"]


def test_the_tested_model_is_fitted_on_validation_too_and_resumes(monkeypatch):
    whole = recbole_rmcen.train("whole", **planted())
    best = max(whole["history"], key=lambda entry: entry["valid_ndcg@10"])
    assert (whole["best_epoch"], whole["valid"]["ndcg@10"]) == (
        best["epoch"],
        best["valid_ndcg@10"],
    )
    parts = recbole_rmcen.load("whole").explain("u0", "i1")
    had = {item for _, item in planted_rows()[:7]}
    assert set(parts.query("kind == 'likeness'")["item_id"]) == had

    def stop(trainer, epochs):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(ProtocolTrainer, "run_for", stop)
        recbole_rmcen.train("broken", **planted())
    resumed = recbole_rmcen.train("broken", resume=True)
    assert weights(Path("broken")) == weights(Path("whole"))
    assert [resumed[key] for key in ("valid", "test")] == [whole[key] for key in ("valid", "test")]


def test_validation_is_ranked_once_for_each_epoch(monkeypatch):
    sizes, rank = [], lists.rank

    def counted(model, score_all, tasks, k):
        sizes.extend(len(task.answers.values) for task in tasks)
        return rank(model, score_all, tasks, k)

    monkeypatch.setattr(lists, "rank", counted)
    recbole_rmcen.train(**planted(epochs=2))
    assert sizes == [180, 180, 120]


@pytest.mark.parametrize("use_social", [False, True])
def test_rmcen_scores_a_history_as_if_it_had_been_its_users_in_training(use_social):
    settings = planted(use_social=use_social, eval_args=NEXT)
    write_table(Path("data/toy/toy.net"), "source_id:token\ttarget_id:token", [("u0", "u1")])
    scorer = set_up(resolve([], settings)).scorer
    dataset, model, user = scorer.dataset, scorer.model.eval(), np.array([1])
    past = dataset.past_at_test
    past = past[(past.users == 1) | (past.times < 21)]
    longer = RMCEN(dataset.config, dataset.with_pairs(past.users.astype(int), past.items)).eval()
    longer.load_state_dict(model.state_dict())
    people = histories.histories_of(past, dataset.user_num).rows(user)
    expected = longer.tables()[0][user] @ model.tables()[1].T
    assert model.history_scores(people) == pytest.approx(expected.numpy(), abs=1e-5)


def test_a_subclass_with_scores_of_its_own_takes_no_history():
    class Renamed(RMCEN):
        pass

    class Doubled(RMCEN):
        def score(self, *rows):
            return 2 * super().score(*rows)

    able = [histories.takes_history(kind.__new__(kind)) for kind in (Renamed, Doubled)]
    assert able == [True, False]


def test_a_model_that_takes_a_history_serves_visitors():
    recbole_rmcen.train("run", **write_toy(Path("data")), model="EASE", show_progress=False)
    model = recbole_rmcen.load("run")
    had = [item for user, item in planted_rows() if user == "u0"]
    assert int(model.recommend(items=had, k=1)["item_id"].item()[1:]) % 4 == 0


def test_it_reads_a_visitors_history_in_order():
    model = recbole_rmcen.load(recbole_rmcen.train(**shop(model=Follower))["run"], Follower)
    dated = pd.DataFrame({"item": ["i30", "i5"], "time": [9, 8]})
    tops = [model.recommend(items=own, k=1) for own in (["i30", "i5"], ["i5", "i30"], dated)]
    assert [each["item_id"].item() for each in tops] == ["i6", "i31", "i31"]


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ([date(2024, 1, 2), "2024-02-03"], ["2024-01-02", "2024-02-03"]),
        (
            [
                "2024-01-02T01:00+01:00",
                datetime(2024, 2, 3, 4, tzinfo=timezone(timedelta(hours=2))),
            ],
            ["2024-01-02", "2024-02-03T02:00:00"],
        ),
        ([pd.Timestamp("2024-01-02 03:04"), "2024-02-03"], ["2024-01-02T03:04:00", "2024-02-03"]),
        ([10.0, "1.5e3"], [10, 1500]),
    ],
)
def test_dates_have_one_spelling(toy, given, expected):
    settings = resolve([], toy | {"eval_args": {"split": {"TS": given}}})
    assert settings["eval_args"]["split"] == {"TS": expected}
    assert resolve([], json.loads(json.dumps(settings))) == settings


def test_dates_that_miss_the_log_get_a_message(toy):
    rows = [(*row[:2], 1_700_000_000 + 86400 * row[2], row[3]) for row in LOG]
    with pytest.raises(UserError) as error:
        load_splits(**shop(rows, eval_args={"split": {"TS": ["2023-11-20", "2024-01-01"]}}))
    assert str(error.value) == (
        "The dates of TS leave the test split empty: no positive is from 2024-01-01 on. The times "
        "of the data set run from 2023-11-15T22:13:20 to 2023-12-10T22:13:20."
    )
    with pytest.raises(UserError, match="needs the column timestamp:float"):
        load_splits(**toy, eval_args=DATES)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, "NDCG@10"),
        ({"valid_metric": "AUC"}, "AUC"),
        ({"metrics": ["Hit", "MRR"], "topk": [5, 50]}, "MRR@5"),
    ],
)
def test_ranking_picks_the_epoch_unless_another_metric_is_named(settings, expected):
    assert resolve([], shop(**settings))["valid_metric"] == expected


@pytest.mark.parametrize(
    ("how", "expected"),
    [
        (NEXT, [[1, 2, 3, 4, 13, 25], [1, 2, 3, 4, 10, 11, 12, 13, 25]]),
        (DATES, [[1, 2, 3, 4], [1, 2, 3, 4, 10, 11, 12, 13]]),
    ],
)
def test_run_recbole_gives_a_past_and_histories(how, expected):
    rows = [row[:3] for row in LOG if row[2] != 23 or row[1] == "i6"]
    given = write_toy(Path("data"), rows, TIMED) | {"eval_args": how | {"order": "TO"}}
    config = Config(model="RMCEN", config_dict=given | {"load_col": {"inter": []}, "topk": 10})
    train, _, test = data_preparation(config, create_dataset(config))
    assert [own._dataset.past.times.tolist() for own in (train, test)] == expected
    model, asked = RMCEN(config, train._dataset), []
    model.history_scores = lambda people: asked.append(people) or np.ones((len(people.users), 49))
    get_trainer(config["MODEL_TYPE"], "RMCEN")(config, model).evaluate(test, load_best_model=False)
    assert asked[0].timelines.rows(np.array([0])).events.times.tolist() == [1, 2, 3, 10, 11]


@pytest.mark.usefixtures("in_process")
def test_ranking_heads_a_comparison_which_says_who_took_a_history(monkeypatch):
    monkeypatch.setattr("recbole_rmcen.studies.reports.writing._plots", lambda comparison: {})
    settings = shop(repeatable=True, epochs=1)
    comparison = recbole_rmcen.compare("out", models=["RMCEN", "Pop"], seeds=1, **settings)
    assert comparison.metrics == ["ndcg@10", "recall@10", "auc", "gauc", "f1"]
    assert comparison.results["validation_as_history"].tolist() == [True, False]
    for name in ("table.md", "report.html"):
        text = Path("out", name).read_text(encoding="utf-8")
        assert "3 users tested; 14.3% of the test rows left out. Repeats count." in text
        assert "RMCEN could take the validation events as history; Pop could not." in text
        assert "Users who first appear after the cut" in text
    assert comparison.results.loc[1, ["new_users", "new_users_ndcg@10"]].tolist() == [1, 1]

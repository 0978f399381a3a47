"""The rivals that count events, against literal forms of their formulas."""

import re
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import INTER, ROOT, held_out, planted_rows, write_toy
from recbole.data.interaction import Interaction
from recbole.model.general_recommender import EASE as RecBolesEASE
from safetensors.numpy import load_file

import recbole_rmcen
from recbole_rmcen import UserError
from recbole_rmcen.core.events import Events
from recbole_rmcen.pipeline.building import load_data
from recbole_rmcen.plugin import capacity
from recbole_rmcen.plugin.baselines import ease, rp3beta
from recbole_rmcen.plugin.config.files import read_settings
from recbole_rmcen.plugin.config.resolve import resolve
from recbole_rmcen.plugin.config.run_config import RunConfig
from recbole_rmcen.plugin.registry.catalogue import RIVALS, family, model_class
from recbole_rmcen.plugin.scoring.histories import histories_of
from recbole_rmcen.studies.roles import DEFAULT_MODELS
from recbole_rmcen.studies.tuning.space import Space

needs_implicit = pytest.mark.skipif(
    sys.version_info >= (3, 15) and not find_spec("implicit"), reason="implicit has no wheel"
)
EACH = [pytest.param(name, marks=[needs_implicit] * (name == "ALS")) for name in RIVALS]
BY_DATE = {"eval_args": {"split": {"TS": ["2020-01-07", "2020-01-09"]}}, "repeatable": True}
DECAY = {"half_life": 0.3, "count_power": 0.5, "history_half_life": 2}
N_ITEMS = 25


class Log:
    """As much of a data set as these models read."""

    def __init__(self, past, cuts_each_user=False):
        self.past, self.cuts_each_user = past, cuts_each_user
        self.user_num = past.users.max() + 1
        self.num = {"user_id": self.user_num, "item_id": N_ITEMS}.get


def events(n_users=30, seed=0, first=1000, last=1040):
    """With repeats, shared moments and dislikes. The last item has none."""
    generator, n_events = np.random.default_rng(seed), 12 * n_users
    users, items = (generator.integers(1, stop, n_events) for stop in (n_users, N_ITEMS - 1))
    times, is_positive = generator.integers(first, last, n_events), generator.random(n_events) > 0.1
    return Events.of(users, items, times=times, is_positive=is_positive)


def built(name, log, **settings):
    fields = {"USER_ID_FIELD": "user_id", "ITEM_ID_FIELD": "item_id", "LABEL_FIELD": "label"}
    config = read_settings(ROOT / "properties" / f"{name}.yaml") | fields | settings
    return model_class(name)(config | {"NEG_PREFIX": "neg_", "device": "cpu", "seed": 0}, log)


def scores_of(model, history):
    """Without the padding, who has no event."""
    return model.history_scores(histories_of(history, history.users.max() + 1))[1:]


def span_and_presents(log, history):
    known, own = (each.times[each.is_positive] for each in (log.past, history))
    users = history.users[history.is_positive]
    last = [own[users == user].max(initial=0) for user in range(users.max() + 1)]
    return np.ptp(known), last if log.cuts_each_user else np.maximum(last, known.max())


def literal_counts(log, history, half_life=None, count_power=1, history_half_life=None):
    span, presents = span_and_presents(log, history)
    counts = np.zeros((len(presents), N_ITEMS))
    for user, item in np.ndindex(counts.shape):
        own = history[history.is_positive & (history.users == user)]
        if len(times := own.times[own.items == item]):
            total = sum(0.5 ** ((presents[user] - times) / span / (half_life or np.inf)))
            later = len(set(own.times[own.times > times.max()]))
            counts[user, item] = total**count_power * 0.5 ** (later / (history_half_life or np.inf))
    return counts


def literal_popularity(log, history, half_life):
    (span, presents), liked = span_and_presents(log, history), log.past[log.past.is_positive]
    found = np.zeros((len(presents), N_ITEMS))
    for user, item in np.ndindex(found.shape):
        times = liked.times[(liked.items == item) & (liked.times <= presents[user])]
        found[user, item] = sum(0.5 ** ((presents[user] - times) / span / half_life))
    return found[1:] / found[1:].max(1, keepdims=True)


@pytest.fixture(params=["one cut", "a cut for each user"])
def log(request):
    return Log(events(), cuts_each_user=request.param != "one cut")


@pytest.fixture
def history():
    """Of people whom no model was fitted on. Some of it is later than all that it knows."""
    return events(n_users=8, seed=1, first=990, last=1043)


def test_recent_popularity_is_as_of_each_persons_present(log, history):
    found = scores_of(built("RecentPop", log, popularity_half_life=0.2), history)
    np.testing.assert_allclose(found, literal_popularity(log, history, 0.2), rtol=1e-6)


def test_own_items_come_first_by_count_and_popularity_orders_the_rest():
    users, items = [1, 1, 1, 1, 2, 2, 2], [1, 1, 2, 3, 3, 4, 4]
    log = Log(Events.of(users, items, times=[0, 0, 10, 10, 10, 10, 5]))
    popularity = np.array([0.5, 1, 2, 1.5, 0]) / 2

    def first_user(half_life):
        model = built("OwnMostBought", log, half_life=half_life, popularity_half_life=0.5)
        return scores_of(model, log.past)[0, 1:6].tolist()

    assert first_user(None) == list([2, 1, 1, 0, 0] + popularity / 2)
    assert first_user(0.5) == list([1, 2, 2, 0, 0] + popularity / 2)


@pytest.mark.parametrize("n_users", [30, 10])
def test_ease_is_a_ridge_regression_of_each_item_on_the_others(log, history, n_users, monkeypatch):
    monkeypatch.setattr(ease, "_ROWS_AT_ONCE", 7)
    log = Log(events(n_users), log.cuts_each_user)
    counts, weights = literal_counts(log, log.past, 0.3, 0.5), np.zeros((N_ITEMS, N_ITEMS))
    for item in range(N_ITEMS):
        others = counts * (np.arange(N_ITEMS) != item)
        gram = others.T @ others + 3 * np.eye(N_ITEMS)
        weights[:, item] = np.linalg.solve(gram, others.T @ counts[:, item])
    found = scores_of(built("EASE", log, reg_weight=3, **DECAY), history)
    expected = literal_counts(log, history, **DECAY)[1:] @ weights
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_ease_gives_the_scores_of_recboles_under_a_random_split(toy):
    del toy["embedding_size"]
    dataset, (train, *_) = load_data(config := RunConfig(resolve([], toy | {"model": "EASE"})))
    pairs, users = dataset.with_pairs(train.users, train.items), np.unique(train.users)
    ours, theirs = (
        each(config, pairs).full_sort_predict(Interaction({"user_id": users})).ravel().cpu()
        for each in (ease.EASE, RecBolesEASE)
    )
    torch.testing.assert_close(ours, theirs, rtol=0, atol=1e-7)
    assert recbole_rmcen.train(**toy, model=RecBolesEASE)["model"] == "EASE"
    assert family(f"{RecBolesEASE.__module__}:EASE") == "EASE"


def test_rp3beta_is_a_pruned_walk_of_three_steps(log, history, monkeypatch):
    monkeypatch.setattr(rp3beta, "_ENTRIES_AT_ONCE", 100)
    counts, walks = literal_counts(log, log.past, 0.3, 0.5), np.zeros((N_ITEMS, N_ITEMS))
    for user, start in zip(*counts.nonzero(), strict=True):
        for end in counts[user].nonzero()[0]:
            there = counts[user, start] / counts[:, start].sum()
            back = counts[user, end] / counts[user].sum()
            walks[start, end] += (there * back) ** 0.8 / counts[:, end].sum() ** 0.4
    walks[walks < np.sort(walks)[:, [-5]]] = 0
    model = built("RP3beta", log, alpha=0.8, beta=0.4, n_neighbors=5, **DECAY)
    expected = literal_counts(log, history, **DECAY)[1:] @ walks
    np.testing.assert_allclose(scores_of(model, history), expected, rtol=1e-6)


@needs_implicit
def test_als_converges_to_its_equations_and_folds_a_history_in(log, history):
    def best(counts, others):
        return np.array(
            [
                np.linalg.solve(
                    others.T * (1 + 4 * own) @ others + 2 * np.eye(3),
                    others.T * (1 + 4 * own) @ (own > 0),
                )
                for own in counts
            ]
        )

    settings = {"embedding_size": 3, "reg_weight": 2, "confidence": 4, "iterations": 300}
    model = built("ALS", log, **settings, **DECAY)
    items, counts = model.item_factors.numpy(), literal_counts(log, log.past, 0.3, 0.5)
    np.testing.assert_allclose(best(counts.T, best(counts, items)), items, atol=1e-3)
    for factors in (items.copy(), 2 * items):
        model.load_state_dict(model.state_dict() | {"item_factors": torch.tensor(factors)})
        expected = best(literal_counts(log, history, **DECAY)[1:], factors) @ factors.T
        np.testing.assert_allclose(scores_of(model, history), expected, atol=1e-5)


@pytest.mark.parametrize("name", EACH)
def test_the_unit_of_time_changes_nothing_and_an_empty_history_gets_what_is_popular(name, history):
    def in_other_units(own):
        times = own.times * 86400 + 1e9
        return Events.of(own.users, own.items, times=times, is_positive=own.is_positive)

    log = Log(events())
    model, other = built(name, log), built(name, Log(in_other_units(log.past)))
    np.testing.assert_array_equal(
        scores_of(model, history), scores_of(other, in_other_units(history))
    )
    if name in ("RecentPop", "OwnMostBought"):
        expected = literal_popularity(log, log.past, 0.02)[0]
    else:
        expected = literal_counts(log, log.past, 0.05, model.settings.count_power).sum(0)
    dislike = Events.of([1], [3], times=[1020], is_positive=[False])
    np.testing.assert_allclose(scores_of(model, dislike)[0], expected / expected.max(), rtol=1e-6)


def test_an_event_with_no_time_is_as_old_as_the_log():
    log = Log(Events.of([1, 1, 1, 1], [1, 2, 3, 4], times=[np.nan, -np.inf, 5, 9]))
    found = scores_of(built("RecentPop", log, popularity_half_life=1), log.past)
    assert found[0, 1:5].tolist() == [0.5, 0.5, 0.5, 1]


def test_pairs_in_any_order_get_the_scores_of_their_users_histories(log):
    model, pairs = built("OwnMostBought", log), events(seed=2)
    found = model.predict(
        {"user_id": torch.tensor(pairs.users), "item_id": torch.tensor(pairs.items)}
    )
    assert found.tolist() == scores_of(model, log.past)[pairs.users - 1, pairs.items].tolist()


@pytest.fixture
def dated(tmp_path):
    """A planted row a day, and on the last day each user's first item again."""
    rows = [(*row, at % 9) for at, row in enumerate(planted_rows())]
    rows += [(user, item, 8) for user, item, day in rows if day == 0]
    rows = [(user, item, 1577836800 + 86400 * day) for user, item, day in rows]
    data = write_toy(tmp_path / "data", rows, INTER + "\ttimestamp:float")
    return data | BY_DATE | {"show_progress": False}


@pytest.mark.parametrize("model", EACH)
def test_a_run_that_is_cut_by_date_opens_again_without_its_data(dated, model):
    result = recbole_rmcen.train("run", model=model, **dated)
    shutil.rmtree(dated["data_path"])
    assert result["epochs"] == 1
    assert recbole_rmcen.evaluate("run") == {phase: result[phase] for phase in ("valid", "test")}
    scores = recbole_rmcen.load("run").predict(held_out(Path("run"), "test")[0])["score"]
    assert scores.tolist() == load_file("run/scores.safetensors")["test"].tolist()


def test_the_default_comparison_has_two_more_under_a_split_by_time(dated):
    def models(**settings):
        return tuple(recbole_rmcen.compare(seeds=1, dry_run=True, **dated | settings)["model"])

    assert models() == (*DEFAULT_MODELS, "RecentPop", "OwnMostBought")
    assert models(eval_args={"split": {"RS": [6, 2, 2]}}, repeatable=False) == DEFAULT_MODELS


def test_decay_is_searched_only_under_a_split_by_time(dated, in_process):
    assert list(Space.of("EASE").distributions) == ["reg_weight"]
    searched = recbole_rmcen.tune(models="EASE,RecentPop", trials=1, **dated).searched
    assert searched == {
        "EASE": ["reg_weight", "half_life", "history_half_life"],
        "RecentPop": ["popularity_half_life"],
    }


def test_a_comparison_goes_on_without_a_model_that_is_refused(
    rmcen, dated, in_process, monkeypatch
):
    monkeypatch.setitem(sys.modules, "implicit.cpu.als", None)
    flags = [f"--{key}={value}" for key, value in dated.items()]
    models = "--models=EASE,ALS,RecentPop"
    assert rmcen("compare", models, "--seeds=1", "--max_items=47", "--out=out", *flags)[0] == 0
    errors = pd.read_csv("out/results.csv")["error"]
    assert "48 items are more than max_items=47" in errors[0]
    assert "ALS needs the library implicit" in errors[1]
    assert pd.isna(errors[2])


def test_ease_is_refused_before_it_takes_more_memory_than_there_is(monkeypatch):
    monkeypatch.setattr(capacity, "_room", lambda device: 12 * 23**2 - 1)
    monkeypatch.delattr(ease, "_weights")
    with pytest.raises(UserError, match=r"EASE would need about .* Use RP3beta or ALS"):
        built("EASE", Log(events()))


@pytest.mark.parametrize("model", RIVALS)
def test_each_setting_has_a_default_and_is_in_the_docs(model):
    keys = model_class(model).settings_class.model_fields.keys()
    assert keys == read_settings(ROOT / "properties" / f"{model}.yaml").keys()
    page = (ROOT / "docs" / "baselines.md").read_text(encoding="utf-8")
    assert keys <= set(re.findall(r"`(\w+)`", page))

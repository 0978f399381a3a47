"""Searching settings: the budget, the space, pruning, resuming and the file of the best."""

import re
import sys
from pathlib import Path

import own_models
import pandas as pd
import pytest
import yaml
from helpers import LABELLED, QUICK, in_parts, labelled_rows, write_toy

import recbole_rmcen
from recbole_rmcen import UserError
from recbole_rmcen.plugin.config.resolve import Sources
from recbole_rmcen.plugin.registry.catalogue import named_models
from recbole_rmcen.plugin.scoring.evaluator import ModelEvaluator
from recbole_rmcen.studies.tuning import search
from recbole_rmcen.studies.tuning.space import Space
from recbole_rmcen.studies.tuning.tuner import Tuner


def outcomes(tuning):
    return tuning.trials.drop(columns="seconds").to_csv()


def test_the_best_file_repeats_the_best_trial(rmcen, toy, in_process):
    Path("space.yaml").write_text(
        "learning_rate: {low: 1e-3, high: 1e-1, log: true}\nlayers: [[4], [4, 4]]"
    )
    flags = [f"--{key}={value}" for key, value in toy.items()]
    status, out, _ = rmcen(
        "tune", "--model=KGAT", "--trials=6", "--space=space.yaml", "--out=out", *flags
    )
    trials = pd.read_csv("out/trials.csv", converters={"valid_auc": float, "learning_rate": float})
    best = trials.loc[trials["valid_auc"].idxmax()]
    assert (status, trials["trial"].tolist()) == (0, [1, 2, 3, 4, 5, 6])
    assert out.startswith(
        f"KGAT: {best['valid_auc']:.4f} on validation\n  learning_rate: {best['learning_rate']}\n"
    )
    assert trials["learning_rate"][0] == 0.001
    # Trials 2 to 5 put one learning rate into each quarter of its range.
    assert sorted(
        pd.cut(trials["learning_rate"][1:5], [1e-3, 10**-2.5, 1e-2, 10**-1.5, 0.1], labels=False)
    ) == [0, 1, 2, 3]

    result = recbole_rmcen.train("run", "out/best.yaml")
    assert (result["model"], result["valid"]["auc"]) == ("KGAT", best["valid_auc"])
    assert yaml.safe_load(Path("run/config.yaml").read_text())["tuning_trials"] == 6


@pytest.mark.slow
def test_the_test_rows_are_never_scored_and_change_nothing(tmp_path, in_process, monkeypatch):
    phases, rows = set(), ModelEvaluator._rows
    monkeypatch.setattr(
        ModelEvaluator, "_rows", lambda scorer, phase: phases.add(phase) or rows(scorer, phase)
    )
    train, valid, test = in_parts(labelled_rows())
    found = []
    for name, part in {
        "a": test,
        "b": [(user, item, 1 - label) for user, item, label in test],
    }.items():
        data = write_toy(tmp_path / name, header=LABELLED, parts=[train, valid, part])
        found.append(outcomes(recbole_rmcen.tune(name, trials=3, **data, **QUICK)))
    assert (found[0], phases) == (found[1], {"valid"})


@pytest.mark.slow
def test_an_interrupted_search_ends_as_an_unbroken_one(toy, in_process, monkeypatch):
    unbroken = recbole_rmcen.tune("a", model="BPR", trials=7, **toy)
    set_up, calls = search.set_up, []

    def interrupted(settings):
        calls.append(settings)
        if len(calls) in (1, 4, 8):
            raise KeyboardInterrupt
        return set_up(settings)

    monkeypatch.setattr(search, "set_up", interrupted)
    for _ in range(3):
        with pytest.raises(KeyboardInterrupt):
            recbole_rmcen.tune("b?%20", model="BPR", trials=7, **toy)
    assert outcomes(recbole_rmcen.tune("b?%20", model="BPR", trials=7, **toy)) == outcomes(unbroken)
    assert len(calls) == 10

    fewer = recbole_rmcen.tune("b?%20", model="BPR", trials=2, **toy)
    assert (fewer.scores["BPR"], len(calls)) == (unbroken.trials["valid_auc"][:2].max(), 10)
    recbole_rmcen.tune("b?%20", model="BPR", trials=2, **toy | {"epochs": 2})
    assert len(calls) == 12


@pytest.mark.slow
@pytest.mark.parametrize(
    ("curve", "state", "epochs"),
    [
        (lambda epoch: 0.7 - epoch / 1000, "pruned", 20),
        (lambda epoch: 0.5 + epoch / 1000, "complete", 40),
        (lambda epoch: 0.6 - epoch / 1000 if epoch < 15 else 0.6 + epoch / 100, "complete", 40),
    ],
    ids=["falling", "slow", "resting at first"],
)
def test_only_a_trial_that_is_behind_and_has_stalled_is_pruned(
    toy, in_process, monkeypatch, curve, state, epochs
):
    good = [0.8 + epoch / 1000 for epoch in range(40)]
    scores = iter([*good, *good, *map(curve, range(40))])
    monkeypatch.setattr(
        ModelEvaluator, "stopping_metrics", lambda scorer, name: {"auc": next(scores)}
    )
    settings = toy | {"epochs": 40, "stopping_step": 40}
    last = recbole_rmcen.tune(model="BPR", trials=3, **settings).trials.iloc[-1]
    assert (last["state"], last["epochs"]) == (state, epochs)


def test_a_metric_that_is_better_when_small_is_minimised(toy, in_process):
    metric = {"metrics": ["GiniIndex"], "valid_metric": "GiniIndex@5"}
    tuning = recbole_rmcen.tune(model="BPR", trials=3, **toy, **metric)
    values = tuning.trials["valid_giniindex@5"]
    assert tuning.scores["BPR"] == values.min() < values.max()


@pytest.mark.slow
def test_compare_gives_every_model_the_same_trials_on_seed_0(toy, in_process):
    settings = toy | {"models": "RMCEN,LightGCN,Pop", "seeds": [4], "tune": 2, "n_layers": 2}
    comparison = recbole_rmcen.compare("out", **settings)
    names = [
        "tune-RMCEN-seed0",
        "tune-LightGCN-seed0",
        "RMCEN-seed4",
        "LightGCN-seed4",
        "Pop-seed4",
    ]
    assert [name.rpartition("-")[0] for name in in_process] == names
    assert comparison.results["tuning_trials"].tolist() == [2, 2, 0]
    trials = pd.read_csv("out/trials.csv", converters={"valid_auc": float, "learning_rate": float})
    assert "n_layers" not in trials
    for model, own in trials.groupby("model"):
        best = own.loc[own["valid_auc"].idxmax(), "learning_rate"]
        assert (len(own), comparison.settings[model]["learning_rate"]) == (2, best)
    recbole_rmcen.compare("out", **settings)
    recbole_rmcen.compare("out", "out/best.yaml", **settings | {"tune": 0})
    assert len(in_process) == 5


def test_a_search_starts_from_the_defaults_and_not_from_a_data_sets_tuned_values():
    (start,) = Tuner(Sources([], {}), ["RMCEN"], None, 1, Path("out")).searches
    assert Sources([], {}).settings("RMCEN")["cl_weight"] == 1.0
    assert (start.settings["cl_weight"], start.settings["threshold"]) == (0.01, {"rating": 4})


@pytest.mark.slow
def test_a_model_whose_trials_all_fail_costs_only_its_row(toy, in_process):
    comparison = recbole_rmcen.compare(models=[own_models.Crashing, "BPR"], seeds=1, tune=2, **toy)
    assert [run.error for run in comparison.runs] == [
        "Tuning failed. ZeroDivisionError: =1+1 <b>&_%| more",
        None,
    ]


def test_a_search_in_which_every_trial_failed_starts_again(toy, in_process, monkeypatch):
    with monkeypatch.context() as broken:
        broken.setattr(search, "set_up", None)
        with pytest.raises(UserError, match=r"BPR: Tuning failed\. TypeError"):
            recbole_rmcen.tune(model="BPR", trials=2, **toy)
    assert (
        recbole_rmcen.tune(model="BPR", trials=2, **toy).trials["state"].tolist()
        == ["complete"] * 2
    )


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_a_trial_that_kills_its_process_counts_and_the_search_goes_on(toy, caplog):
    caplog.set_level("INFO", "recbole_rmcen")
    del toy["embedding_size"]
    space = {"embedding_size": {"low": 1, "high": 8}}
    trials = recbole_rmcen.tune(model=own_models.Killed, trials=2, space=space, **toy).trials
    assert trials["state"].tolist() == ["fail", "complete"]
    assert "SIGKILL" in trials["error"][0]
    assert "Killed, trial 2 of 2: validation AUC" in caplog.text


@pytest.mark.parametrize("model", named_models())
def test_every_model_has_a_valid_default_space(model):
    sources = Sources([], {"eval_args": {"order": "TO"}})  # The space is then at its largest.
    searches = Tuner(sources, [model], None, 1, Path("out")).searches
    keys = [list(each.space.distributions) for each in searches]
    whole = list(Space.of(model, by_time=True).distributions)
    assert keys == ([] if model in ("Pop", "Random") else [whole])


def test_a_space_is_shared_or_for_one_model_and_a_range_takes_its_settings_type():
    written = {"weight_decay": {"low": 0, "high": 1}, "n_layers": {"low": 1, "high": 3}}
    written["models"] = {"BPR": {"weight_decay": ["1e-5"]}}
    found = Tuner(Sources([], {}), ["BPR", "LightGCN"], written, 1, Path("out")).searches
    assert [repr(each.space.extremes()) for each in found] == [
        "[{'weight_decay': 1e-05}]",
        "[{'weight_decay': 0.0}, {'weight_decay': 1.0}, {'n_layers': 1}, {'n_layers': 3}]",
    ]


@pytest.mark.parametrize(
    ("space", "message"),
    [
        ("learning_rat: [0.1]", "Did you mean 'learning_rate'?"),
        ("models: {RMCEN: {n_hop: [1]}}", "Unknown setting 'n_hop'"),
        ("models: {RMCN: {n_layers: [1]}}", "Did you mean 'RMCEN'?"),
        ("n_layers: [1, 9]", "Bad setting n_layers=9"),
        ("n_layers: {low: 1.5, high: 3}", "Bad setting n_layers=1.5"),
        ("n_layers: 2", "it should be a list, or"),
        ("n_layers: []", "it should be a list, or"),
        ("cl_weight: {min: 0, max: 1}", "it should be a list, or"),
        ("cl_weight: {low: 2, high: 1}", "cl_weight: `low <= high` must hold"),
        ("cl_weight: {low: 0, high: 1, log: true}", "cl_weight: `low > 0` must hold"),
        ("seed: [1, 2]", "seed cannot be tuned"),
        ("stopping_step: [1, 2]", "stopping_step cannot be tuned"),
        ("embedding_size: [4, 8]", "nothing to search for RMCEN"),
        ("", "space.yaml is empty"),
    ],
)
def test_a_bad_space_is_named_before_anything_is_written(toy, space, message):
    Path("space.yaml").write_text(space)
    with pytest.raises(UserError, match=re.escape(message)):
        recbole_rmcen.tune(space="space.yaml", **toy)
    assert list(Path().iterdir()) == [Path("space.yaml")]

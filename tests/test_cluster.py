"""Studies on a local Dask cluster of two workers, and searches that share a database."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import joblib
import optuna
import own_models
import pandas as pd
import pytest
import torch
from distributed import Client, LocalCluster
from optuna.trial import TrialState

import recbole_rmcen
from recbole_rmcen import UserError
from recbole_rmcen.plugin.config.resolve import Sources
from recbole_rmcen.plugin.data.seeding import seeded
from recbole_rmcen.studies.running.workers import Workers
from recbole_rmcen.studies.tuning import search, storage
from recbole_rmcen.studies.tuning.tuner import Tuner


@pytest.mark.slow
def test_a_comparison_and_a_search_run_on_the_workers_of_a_cluster(toy, rmcen, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(own_models.__file__).parent))
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, memory_limit=0
    ) as cluster:
        monkeypatch.delattr(Workers, "call")  # Nothing can be trained from this process.
        arguments = [f"--{key}={value}" for key, value in toy.items()]
        arguments += [f"--cluster={cluster.scheduler_address}", "--seeds=2", "--out=out"]
        # Each of its runs waits until there are two.
        status, _, err = rmcen("compare", "--models=own_models:Waiting", *arguments)
        assert status == 0, err
        with Client(cluster), joblib.parallel_config(backend="dask"):
            tuning = recbole_rmcen.tune(model="BPR", trials=2, **toy)
            with pytest.raises(UserError, match="Killed: The process was ended by SIGKILL"):
                recbole_rmcen.compare(models=[own_models.Killed], seeds=1, **toy)
    alone = [recbole_rmcen.train(model="BPR", seed=seed, **toy)["test"]["auc"] for seed in (1, 2)]
    assert pd.read_csv("out/results.csv")["auc"].tolist() == pytest.approx(alone)
    assert tuning.trials["state"].tolist() == ["complete"] * 2


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"cluster": "nonsense://x"}, "Cannot reach a cluster at 'nonsense://x'"),
        ({"storage": "nonsense://me:secret@x"}, "Cannot open the database of --storage"),
    ],
)
def test_a_bad_address_is_named(toy, monkeypatch, settings, message):
    monkeypatch.setattr(storage, "POLL_SECONDS", 0)
    with pytest.raises(UserError, match=message) as raised:
        recbole_rmcen.tune(model="BPR", **toy, **settings)
    assert "secret" not in str(raised.value)


@pytest.mark.slow
def test_two_commands_share_the_trials_of_one_search(toy, tmp_path):
    given = toy | {"model": own_models.Waiting, "trials": 5}
    given["storage"] = f"sqlite:///{tmp_path}/shared.db"
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda out: recbole_rmcen.tune(out, **given), "ab")
    assert len(list(Path().glob("*.pid"))) == 2
    assert first.best == second.best
    pd.testing.assert_frame_equal(first.trials, second.trials)
    assert first.trials["state"].tolist() == ["complete"] * 5
    assert first.trials["learning_rate"].nunique() == 5


def test_threads_do_not_take_each_others_seeded_draws():
    def draws(seed):
        with seeded(seed, torch.device("cpu")):
            time.sleep(0.05)
            return torch.rand(3).tolist()

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(draws, [1, 2])) == [draws(1), draws(2)]


@pytest.fixture
def shared(toy, tmp_path, monkeypatch):
    """A search of one trial, in a database where trials go stale within seconds."""
    for name, seconds in {"POLL": 0.1, "HEARTBEAT": 1, "GRACE": 2}.items():
        monkeypatch.setattr(storage, f"{name}_SECONDS", seconds)
    url = f"sqlite:///{tmp_path}/shared.db"
    return Tuner(Sources([], toy), ["BPR"], None, 1, Path("out"), storage=url).searches[0]


def before_training(monkeypatch, action):
    """In the first trial alone."""
    set_up = search.set_up

    def once(settings):
        monkeypatch.setattr(search, "set_up", set_up)
        action()
        return set_up(settings)

    monkeypatch.setattr(search, "set_up", once)


def states(shared):
    return [trial.state.name for trial in shared.open().trials]


@pytest.mark.slow
@pytest.mark.parametrize("had_begun", [True, False])
def test_anothers_trial_is_left_alone_and_replaced_once_it_is_silent(
    shared, monkeypatch, had_begun
):
    if had_begun:
        before_training(monkeypatch, sys.exit)
        with pytest.raises(SystemExit):
            replace(shared, owner="them").run()
    else:
        optuna.create_study(
            study_name=shared.name, storage=shared.database, direction="maximize"
        ).ask()
    assert shared.resume().trials[0].state == TrialState.RUNNING
    shared.run()
    assert [trial.number for trial in shared.trials(shared.open())] == [1]


@pytest.mark.slow
def test_a_long_trial_is_not_taken_for_a_silent_one(shared, monkeypatch):
    with ThreadPoolExecutor(1) as pool:
        waiting = []
        other = replace(shared, owner="them")
        before_training(
            monkeypatch, lambda: (waiting.append(pool.submit(other.run)), time.sleep(5))
        )
        shared.run()
        waiting[0].result()
    assert states(shared) == ["COMPLETE"]


def test_a_command_goes_on_after_another_took_its_trial_for_dead(shared, monkeypatch):
    before_training(monkeypatch, lambda: shared.open().tell(0, state=TrialState.FAIL))
    shared.run()
    assert states(shared) == ["FAIL", "COMPLETE"]


def test_of_two_commands_that_start_one_trial_the_slower_gives_way(shared, monkeypatch):
    monkeypatch.setattr(search, "check_data_unchanged", lambda *_: other_finishes_first())

    def other_finishes_first():
        monkeypatch.setattr(search, "check_data_unchanged", lambda *_: None)
        replace(shared, owner="them").run()

    shared.run()
    assert states(shared) == ["COMPLETE", "FAIL"]
    assert len(shared.trials(shared.open())) == 1

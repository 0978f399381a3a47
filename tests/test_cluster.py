"""Studies on a local Dask cluster of two workers, and searches that share a database."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import joblib
import own_models
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from optuna.trial import TrialState

import recbole_rmcen
from recbole_rmcen import UserError
from recbole_rmcen.plugin.config.resolve import Sources
from recbole_rmcen.studies.running.workers import Workers
from recbole_rmcen.studies.tuning import search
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
    monkeypatch.setattr(search, "_SECONDS_BETWEEN_LOOKS", 0)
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


def test_anothers_trial_is_left_alone_and_replaced_once_it_is_silent(toy, tmp_path, monkeypatch):
    url = f"sqlite:///{tmp_path}/shared.db"
    (ours,) = Tuner(Sources([], toy), ["BPR"], None, 1, Path("out"), storage=url).searches
    theirs, study = replace(ours, owner="them"), ours.open()
    assert theirs._claim(study, 0, [{}]).number == 0
    assert ours._claim(study, 0, [{}]) is None
    assert ours.resume().trials[0].state == TrialState.RUNNING
    monkeypatch.setattr(search, "_SECONDS_OF_SILENCE", 2)
    ours.run()
    assert [trial.number for trial in ours.trials(study)] == [2]

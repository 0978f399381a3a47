"""What `compare` gives each model, what it runs again, and what a failure costs."""

import hashlib
import json
import os
import platform
import re
import signal
import subprocess
import sys
import threading
import time
from collections import defaultdict
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import own_models
import pandas as pd
import psutil
import pytest
from helpers import ROOT, planted_rows, write_toy
from recbole.model.general_recommender import BPR

import recbole_rmcen
from recbole_rmcen import UserError
from recbole_rmcen.evaluation.ranking import Ranking
from recbole_rmcen.pipeline import building
from recbole_rmcen.plugin.config import files
from recbole_rmcen.plugin.registry.catalogue import MODELS
from recbole_rmcen.plugin.training import memory
from recbole_rmcen.studies.output import REPORTS
from recbole_rmcen.studies.reports.tables import as_text
from recbole_rmcen.studies.roles import DEFAULT_MODELS
from recbole_rmcen.studies.running.workers import Workers

BASELINES = ["KGAT", "KGIN", "KGCN", "RippleNet", "CKE", "KGNNLS", "BPR", "LightGCN", "Pop"]


def sha256(*columns):
    rows = np.unique(np.stack([np.asarray(column) for column in columns], axis=1), axis=0)
    return hashlib.sha256(rows.astype(np.int64).tobytes()).hexdigest()


def flags(settings):
    return [f"--{key}={value}" for key, value in settings.items()]


@pytest.mark.slow
def test_every_model_sees_the_same_rows_and_is_stopped_and_measured_alike(
    toy, in_process, monkeypatch
):
    seen, build = defaultdict(lambda: defaultdict(list)), building.build_model
    add = Ranking.add

    def watched_model(dataset, splits):
        config, model_class = dataset.config, dataset.config.model_class
        record = seen[config["seed"], config["model"]]

        def construct(config, given):
            record["built from"].append(sha256(given.inter_feat.user_id, given.inter_feat.item_id))
            record["triples"].append(sha256(*given.triples().T))
            record["catalogue"].append(given.ids()["items"][1])
            return model_class(config, given)

        config.model_class = construct
        model, config.model_class = build(dataset, splits), model_class
        model.predict = watched(model.predict, record["scored"])
        monkeypatch.setattr(Ranking, "add", lambda *given: ranked(record["ranked"], *given))
        loss = "batch_loss" if hasattr(model, "batch_loss") else "calculate_loss"
        setattr(model, loss, watched(getattr(model, loss), record["trained on"]))
        return model

    def ranked(batches, ranking, users, scored):
        if ranking.items.shape[1] == 100:  # A model that retrieves ranks shorter lists apart.
            answers = ranking.answers.rows(users)
            batches.append(np.c_[users[answers.owners], answers.values])
        add(ranking, users, scored)

    def watched(method, batches):
        def call(batch):
            rows = np.c_[tuple(batch[key].cpu() for key in ("user_id", "item_id") if key in batch)]
            batches.append(rows[batch["label"].cpu().numpy() == 1] if "label" in batch else rows)
            return method(batch)

        return call

    monkeypatch.setattr(building, "build_model", watched_model)
    models = [*MODELS, *BASELINES]
    settings = toy | {"epochs": 6, "stopping_step": 1, "learning_rate": 0.3}
    comparison = recbole_rmcen.compare(models=models, seeds=2, **settings)

    assert [run.error for run in comparison.runs if run.error] == []
    assert set(seen) == {(seed, model) for seed in (1, 2) for model in models}
    hashes = defaultdict(set)
    for (seed, _), record in seen.items():
        for kind in ("trained on", "scored", "ranked"):
            record[kind] = [sha256(*np.concatenate(record[kind]).T)]
        assert record["trained on"] == record["built from"]
        hashes[seed].add(json.dumps(record, sort_keys=True))
    assert len(hashes[1]) == len(hashes[2]) == 1
    assert hashes[1] != hashes[2]

    assert comparison.results.groupby("seed")["data_sha256"].nunique().tolist() == [1, 1]
    assert comparison.results.drop(columns="error").notna().all(axis=None)
    for run in comparison.runs:
        history = [entry["valid_auc"] for entry in run.result["history"]]
        assert run.result["valid"]["auc"] == history[run.result["best_epoch"] - 1] == max(history)
        assert len(history) == (1 if run.model == "Pop" else min(run.result["best_epoch"] + 2, 6))


def test_the_command_compares_the_default_models_and_writes_every_report(rmcen, toy, in_process):
    status, out, _ = rmcen("compare", "--seeds=1", *flags(toy))
    assert status == 0
    assert DEFAULT_MODELS == (
        "RMCENPlus",
        "RMCEN",
        "KGAT",
        "KGIN",
        "KGCN",
        "RippleNet",
        "LightGCN",
        "BPR",
        "EASE",
        "ALS",
        "Pop",
    )
    folder = Path("runs/compare-toy")
    assert {path.name for path in folder.glob("[!.]*")} == {*REPORTS, "runs"}
    results = pd.read_csv(folder / "results.csv")
    assert tuple(results["model"]) == DEFAULT_MODELS
    if sys.version_info >= (3, 15) and not find_spec("implicit"):  # It has no wheel there.
        results = results[results["model"] != "ALS"]
    for _, row in results.iterrows():
        saved = json.loads((folder / row["run"] / "result.json").read_text())
        assert row[list(saved["test"])].to_dict() == pytest.approx(saved["test"], rel=1e-12)
        assert re.search(rf"^{row['model']} +{row['auc']:.4f}", out, re.M)
    alone = recbole_rmcen.train(**toy, model="KGIN", seed=1)["test"]
    assert results.set_index("model").loc["KGIN", list(alone)].to_dict() == pytest.approx(
        alone, rel=1e-12
    )


@pytest.mark.slow
def test_only_what_is_missing_or_has_changed_runs_again(toy, in_process, caplog, tmp_path):
    def trained(**changes):
        in_process.clear()
        recbole_rmcen.compare("out", **toy | {"models": "BPR,LightGCN", "seeds": 1} | changes)
        return [name.rpartition("-")[0] for name in in_process]

    both = ["BPR-seed1", "LightGCN-seed1"]
    assert trained() == both
    first = Path("out/results.csv").read_text()
    assert trained(show_progress=True) == []
    assert trained(seeds=2, models="BPR") == ["BPR-seed2"]
    assert trained(n_layers=1) == ["LightGCN-seed1"]
    assert "LightGCN, seed 1: training again, since n_layers changed." in caplog.text
    assert trained(**write_toy(tmp_path / "moved")) == []
    assert Path("out/results.csv").read_text() == first

    write_toy(Path(toy["data_path"]), planted_rows()[1:])
    assert trained() == both
    assert "BPR, seed 1: training again, since the data or the code changed." in caplog.text
    with Path(toy["data_path"], "toy/toy.kg").open("a") as file:
        file.write("e1\tgenre\tg2\n")
    assert trained() == both


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "seeds"),
    [
        ([], [1, 2, 3]),
        (["--seeds=7,4"], [7, 4]),
        (["--seeds=[4]"], [4]),
        (["--seed=0"], [0]),
        (["--seed=5", "--seeds=2"], [5, 6]),
    ],
)
def test_the_seeds_are_counted_or_listed(rmcen, toy, in_process, arguments, seeds):
    assert rmcen("compare", "--models=BPR", "--out=out", *flags(toy), *arguments)[0] == 0
    assert pd.read_csv("out/results.csv")["seed"].tolist() == seeds


@pytest.mark.slow
def test_a_changed_file_of_an_own_model_is_noticed(toy, in_process, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    code = "from recbole.model.general_recommender import BPR\nclass Mine(BPR): pass\n"
    for text, n_runs in [(code, 2), (code, 2), (code + "Mine.rate = 2\n", 3)]:
        Path("mine.py").write_text(text)
        comparison = recbole_rmcen.compare(models=["mine.py:Mine", "Pop"], seeds=1, **toy)
        assert len(in_process) == n_runs
    assert set(comparison.significance["baseline"]) == {"Pop"}


@pytest.mark.slow
def test_a_damaged_run_costs_its_row_and_different_rows_stop_the_report(toy, in_process):
    settings = toy | {"models": "BPR,Pop", "seeds": 1}
    bpr, _ = recbole_rmcen.compare(**settings).runs
    (bpr.folder / "result.json").write_text(json.dumps(bpr.result | {"data_sha256": "other"}))
    with pytest.raises(UserError, match="were given different rows"):
        recbole_rmcen.compare(**settings)
    (bpr.folder / "scores.safetensors").write_text("cut")
    assert "scores.safetensors is damaged" in recbole_rmcen.compare(**settings).results["error"][0]


@pytest.mark.slow
def test_a_data_sets_tuned_values_apply_only_where_every_model_has_as_many_trials(
    toy, in_process, monkeypatch, caplog
):
    tuned = "{learning_rate: 0.25, tuning_trials: 8, stopping_step: 5}"
    Path("tuned.yaml").write_text(f"models: {{BPR: {tuned}, RMCEN: {tuned}}}")
    packaged = files.packaged
    monkeypatch.setattr(
        files, "packaged", lambda *at: Path("tuned.yaml") if at[1] == "toy" else packaged(*at)
    )

    def rates(models, **more):
        comparison = recbole_rmcen.compare(models=models, seeds=1, **toy, **more)
        assert {each["stopping_step"] for each in comparison.settings.values()} == {10}
        return [each["learning_rate"] for each in comparison.settings.values()], as_text(comparison)

    assert rates("RMCEN,BPR,Pop")[0] == [0.25, 0.25, 0.001]
    found, text = rates("RMCENPlus,BPR")
    assert (found, "different numbers of tuning trials" in text) == ([0.01, 0.25], False)
    assert "all start from their defaults" not in caplog.text
    assert rates("RMCEN,LightGCN")[0] == [0.002, 0.001]
    assert "all start from their defaults" in caplog.text
    Path("mine.yaml").write_text("models: {LightGCN: {learning_rate: 0.5, tuning_trials: 20}}")
    found, text = rates("RMCEN,LightGCN", config_files="mine.yaml")
    assert (found, "different numbers of tuning trials" in text) == ([0.25, 0.5], True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--models=BPR,KGTA"], "Did you mean 'KGAT'?"),
        (["--models=BPR,BPR"], "BPR is named twice"),
        (["--models=,"], "at least one model"),
        (["--models=BPR,Pop", "--n_layers=2"], "Unknown setting 'n_layers'"),
        (["--model=BPR"], "takes --models, not --model"),
        (["--seed=1", "--seeds=1,2"], "either --seed or a list"),
        (["--seeds=0"], "seeds is 0"),
        (["--seeds=1,1"], "different numbers"),
        (["--seeds=-1"], "Bad setting seed=-1"),
        (["--seeds=many"], "give a count, or a list"),
        (["--jobs=0"], "jobs is 0"),
        (["--space=space.yaml"], "needs --tune"),
        (["--config_files=unfair.yaml"], "stopping_step is 10 for RMCENPlus and 2 for KGAT"),
        (["--config_files=misplaced.yaml"], "Unknown setting 'n_layers'"),
        (["--user_inter_num_interval=[99,inf)"], "passes user_inter_num_interval"),
        (["--out=."], "results.csv is not from an earlier study"),
        (["--out=results.csv"], "is a file, not a folder"),
    ],
)
def test_a_mistake_is_named_before_anything_is_written(rmcen, toy, arguments, message):
    texts = {"unfair.yaml": "models: {KGAT: {stopping_step: 2}}", "results.csv": "mine"}
    texts["misplaced.yaml"] = "models: {BPR: {n_layers: 2}}"
    for name, text in texts.items():
        Path(name).write_text(text)
    status, out, err = rmcen("compare", *flags(toy), *arguments)
    assert (status, out) == (2, "")
    assert message in err
    assert {path.name: path.read_text() for path in Path().iterdir()} == texts


@pytest.mark.slow
def test_if_nothing_finishes_no_earlier_report_is_left_standing(toy, in_process):
    recbole_rmcen.compare("out", models="BPR", seeds=1, **toy)
    with pytest.raises(
        UserError, match=r"No run finished\.\nown_models:Crashing: ZeroDivisionError"
    ):
        recbole_rmcen.compare("out", models=[own_models.Crashing], seeds=1, **toy)
    assert {path.name for path in Path("out").glob("[!.]*")} == {"results.csv", "runs"}


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_a_crash_or_exhausted_memory_costs_only_its_row(toy):
    class Local(BPR):
        """No worker could import it."""

    failing = [own_models.Crashing, own_models.Greedy, own_models.Killed]
    comparison = recbole_rmcen.compare("out", models=[*failing, Local], seeds=1, jobs=2, **toy)
    crashed, greedy, killed, local = comparison.runs
    assert crashed.error == "ZeroDivisionError: =1+1 <b>&_%| more"
    assert greedy.error.startswith("Out of memory.")
    assert (
        killed.error
        == "The process was ended by SIGKILL, which the system sends when it is out of memory."
    )
    assert local.result["test"] == recbole_rmcen.train(model="BPR", seed=1, **toy)["test"]
    assert re.search("^Killed +failed: The process was ended by", as_text(comparison), re.M)
    assert "in calculate_loss" in next(Path("out/logs").glob("Crashing-*.log")).read_text()


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="loky has no exit codes there")
def test_a_task_that_exits_or_cannot_be_sent_is_named():
    class Unreadable:
        def __reduce__(self):
            return import_module, ("not_installed",)

    workers = Workers(1, Path("logs").absolute())
    assert workers.call("a", os._exit, 3) == "The process ended with status 3."
    assert workers.call("a", sys.exit, 0) == "SystemExit: 0"
    assert "No module named 'not_installed'" in workers.call("a", print, Unreadable())
    assert "cannot pickle" in workers.call("a", print, threading.Lock())


@pytest.mark.slow
@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc")
def test_a_worker_reuses_memory_and_keeps_its_output_in_its_log(capfd):
    def task():
        print(import_module(memory.__name__)._is_on, flush=True)
        os.write(2, b"from C")

    assert Workers(1, Path("logs").absolute()).call("a", task) is None
    assert Path("logs/a.log").read_text() == "True\nfrom C"
    assert (memory._is_on, *capfd.readouterr()) == (False, "", "")


@pytest.mark.slow
def test_no_file_in_the_working_folder_stands_in_for_a_library(toy):
    Path("random.py").write_text("open('imported', 'w')")
    command = [sys.executable, ROOT / "run_rmcen.py", "compare", "--models=BPR", "--seeds=1"]
    ended = subprocess.run([*command, *flags(toy)], capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr
    assert not Path("imported").exists()


def test_the_command_line_starts_without_the_studies_or_their_libraries():
    code = "import sys, recbole_rmcen.cli; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "recbole_rmcen.cli.studies" in loaded
    assert not loaded & {"recbole_rmcen.studies", "pandas", "tabulate", "rich", "joblib"}


@pytest.mark.slow
def test_jobs_run_at_once(toy):
    comparison = recbole_rmcen.compare(models=[own_models.Waiting], seeds=2, jobs=2, **toy)
    assert [run.error for run in comparison.runs] == [None, None]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
@pytest.mark.parametrize(("stop", "jobs"), [("SIGINT", 1), ("SIGINT", 2), ("SIGKILL", 1)])
def test_stopping_the_command_stops_its_workers(toy, stop, jobs):
    models = f"--models={own_models.__file__}:Waiting"
    command = [
        sys.executable,
        ROOT / "run_rmcen.py",
        "compare",
        models,
        "--seeds=1",
        f"--jobs={jobs}",
    ]
    with subprocess.Popen(
        [*command, *flags(toy)],
        stderr=subprocess.PIPE,
        text=True,
        # A shell makes its background jobs ignore SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as parent:
        while not (marks := list(Path().glob("*.pid"))):
            assert parent.poll() is None, parent.stderr.read()
            time.sleep(0.05)
        worker = psutil.Process(int(marks[0].stem))
        os.kill(parent.pid, getattr(signal, stop))
        assert "Traceback" not in parent.communicate(timeout=60)[1]
    deadline = time.monotonic() + 30
    with suppress(psutil.NoSuchProcess):
        while worker.status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline
            time.sleep(0.05)
    assert not list(Path().rglob("results.csv"))

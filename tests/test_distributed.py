"""Training under torchrun, with two real processes."""

import json
import subprocess
import sys
import time
from pathlib import Path

import distributed_job
import numpy as np
import psutil
import pytest
import torch
from helpers import QUICK, write_social_toy

import recbole_rmcen

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="torchrun's loopback needs Linux")
TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
TORCHRUN += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]


def flags(settings):
    return [f"--{key}={value}" for key, value in settings.items()]


@pytest.fixture(autouse=True, scope="module")
def _on_loopback():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GLOO_SOCKET_IFNAME", "lo")
        yield


@pytest.mark.slow
def test_two_processes_do_what_one_does(tmp_path):
    data = write_social_toy(tmp_path) | QUICK | {"use_gpu": False}
    command = [*TORCHRUN, distributed_job.__file__, json.dumps(data)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    (gradients, results, evaluated), of_second = (torch.load(f"{rank}.pt") for rank in (0, 1))
    assert of_second[1:] == [results, evaluated]

    for case, *of_team in zip(distributed_job.CASES, gradients, of_second[0], strict=True):
        alone = distributed_job.gradients(data | case)
        assert alone[0][0].any()
        torch.testing.assert_close(of_team, [alone, alone], rtol=1e-4, atol=1e-6)

    assert sorted(path.name for path in Path("team").iterdir()) == ["RMCEN", "RMCENPlus"]
    assert evaluated["test"] == pytest.approx(results[0]["test"])
    for settings, result in zip(distributed_job.RUNS, results, strict=True):
        alone = recbole_rmcen.train(settings["model"], **data | settings)
        assert (result["processes"], alone["processes"]) == (2, 1)
        assert result["files"].keys() == alone["files"].keys()
        assert result["test"] == pytest.approx(alone["test"], abs=2e-3)
        losses = ([entry["loss"] for entry in each["history"]] for each in (result, alone))
        np.testing.assert_allclose(*losses, rtol=1e-4)
    lists = (recbole_rmcen.recommend(f"{at}RMCENPlus", k=48)["score"] for at in ("team/", ""))
    np.testing.assert_allclose(*lists, atol=0.01)


@pytest.mark.slow
def test_a_killed_process_ends_the_job_and_leaves_a_checkpoint_that_resumes(toy):
    settings = toy | {"epochs": 150, "stopping_step": 150, "use_gpu": False}
    command = [*TORCHRUN, "-m", "recbole_rmcen", "train", "--out=run"]
    with (
        Path("err").open("w") as err,
        subprocess.Popen([*command, *flags(settings)], stderr=err) as job,
    ):
        while not Path("run/checkpoint.safetensors").exists():
            assert job.poll() is None, Path("err").read_text()
            time.sleep(0.01)
        workers = psutil.Process(job.pid).children()
        next(each for each in workers if each.environ().get("RANK") == "1").kill()
        assert job.wait(timeout=120) == 1
    assert not any(each.is_running() for each in workers)
    assert not Path("run/result.json").exists()

    done = subprocess.run([*command, "--resume"], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    assert (done.stdout.count("GAUC"), done.stderr.count("Resuming from")) == (1, 1)
    resumed, unbroken = recbole_rmcen.load("run").result, recbole_rmcen.train(**settings)
    assert resumed["epochs"] == 150
    assert resumed["history"][-1]["loss"] == pytest.approx(
        unbroken["history"][-1]["loss"], rel=1e-3
    )


def test_only_rmcen_and_rmcenplus_train_in_a_team(toy, monkeypatch, rmcen):
    monkeypatch.setattr("recbole_rmcen.ops.distributed.size", 2)
    monkeypatch.setattr("recbole_rmcen.ops.distributed.of_first", lambda make: make())
    status, _, err = rmcen("train", "--model=BPR", *flags(toy))
    assert (status, "Train BPR in one process" in err) == (2, True)
    monkeypatch.setattr("recbole_rmcen.ops.distributed.size", 1)
    monkeypatch.setattr("recbole_rmcen.ops.distributed.is_launched", lambda: True)
    status, _, err = rmcen("compare", "--models=BPR", *flags(toy))
    assert (status, "A study takes --jobs or --cluster" in err) == (2, True)

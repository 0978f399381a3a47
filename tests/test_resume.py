import errno
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from helpers import QUICK, planted_rows, weights, write_social_toy, write_toy

import recbole_rmcen
from recbole_rmcen import UserError
from recbole_rmcen.plugin.registry.catalogue import MODELS
from recbole_rmcen.plugin.training import protocol_trainer
from recbole_rmcen.plugin.training.protocol_trainer import ProtocolTrainer

CHECKPOINT = Path("run/checkpoint.safetensors")


def outcome(folder):
    """All of a run but its times."""
    result = recbole_rmcen.load(folder).result
    losses = [(entry["epoch"], entry["loss"], entry["valid_auc"]) for entry in result["history"]]
    files = sorted(path.name for path in Path(folder).iterdir())
    return [result[key] for key in ("files", "valid", "test", "best_epoch")], losses, files


def contents(folder):
    return {path.name: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.iterdir()}


@pytest.fixture
def interrupted(monkeypatch):
    """Trains into `run` until Ctrl-C comes, at the end of the given one of all its epochs."""

    def train(stop, **settings):
        train_epoch, calls = ProtocolTrainer._train_epoch, []

        def stopping(*arguments, **more):
            calls.append(train_epoch(*arguments, **more))
            if len(calls) == stop:
                raise KeyboardInterrupt
            return calls[-1]

        with monkeypatch.context() as patch:
            patch.setattr(protocol_trainer, "_TRAINING_PER_SAVING", 0)
            patch.setattr(ProtocolTrainer, "_train_epoch", stopping)
            with pytest.raises(KeyboardInterrupt):
                recbole_rmcen.train("run", **settings)

    return train


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        *({"model": model} for model in MODELS),
        {"auto_temperature": True, "use_social": True, "learner": "rmsprop", "eval_step": 3},
        {"learner": "sgd", "train_neg_sample_args": {"dynamic": True, "candidate_num": 3}},
        {"learning_rate": 0.2, "epochs": 99, "stopping_step": 2},
    ],
    ids=str,
)
def test_a_resumed_run_ends_as_an_unbroken_one(interrupted, settings, caplog):
    settings = write_social_toy(Path("data")) | QUICK | {"epochs": 4} | settings
    last = recbole_rmcen.train("unbroken", **settings)["epochs"]
    interrupted(last - 1, **settings)
    recbole_rmcen.train("run", resume=True)
    assert outcome("run") == outcome("unbroken")
    log = Path("run/rmcen.log").read_text()
    assert f"Resuming from {CHECKPOINT}, after epoch {last - 2}." in log
    assert "To go on: rmcen train --resume --out run" in log


@pytest.mark.parametrize(("stage", "epoch"), [("calibration", 6), ("refit", 9)])
def test_a_refit_resumes_too(interrupted, toy, stage, epoch):
    recbole_rmcen.train("unbroken", **toy, refit=True)
    interrupted(epoch, **toy, refit=True)
    recbole_rmcen.train("run", resume=True)
    assert outcome("run") == outcome("unbroken")
    assert f"{stage}.checkpoint.safetensors, after epoch 2" in Path("run/rmcen.log").read_text()


def test_a_run_that_an_earlier_release_stopped_keeps_its_l2_weight(interrupted, toy):
    settings = toy | {"model": "COAT", "reg_weight": 1e-3, "scale_reg_weight": False}
    recbole_rmcen.train("unbroken", **settings)
    interrupted(3, **settings)
    config = Path("run/config.yaml")
    config.write_text(config.read_text().replace("scale_reg_weight: false\n", ""))
    recbole_rmcen.train("run", resume=True)
    assert weights(Path("run")) == weights(Path("unbroken"))


def test_another_model_starts_again(interrupted, toy):
    recbole_rmcen.train("unbroken", **toy, model="KGCN")
    interrupted(3, **toy, model="KGCN")
    recbole_rmcen.train("run", resume=True)
    assert outcome("run") == outcome("unbroken")


@pytest.mark.slow
@pytest.mark.parametrize(("model", "epochs"), [("RMCEN", 150), ("RMCENPlus", 25)])
def test_a_killed_process_resumes(toy, model, epochs):
    settings = toy | {"model": model, "epochs": epochs, "stopping_step": epochs}
    flags = [f"--{key}={value}" for key, value in settings.items()]
    command = [sys.executable, "-m", "recbole_rmcen", "train", "--resume", "--out=run", *flags]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not CHECKPOINT.exists():
            time.sleep(0.005)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    with pytest.raises(UserError, match="`rmcen train --resume` finishes it"):
        recbole_rmcen.load("run")
    recbole_rmcen.train("run", resume=True, **settings)
    recbole_rmcen.train("unbroken", **settings)
    assert outcome("run") == outcome("unbroken")
    assert "Resuming from" in Path("run/rmcen.log").read_text()


@pytest.mark.slow
@pytest.mark.parametrize("writes", [1, 3, 9], ids=["checkpoint", "first-file", "result"])
def test_a_full_disk_leaves_the_last_checkpoint(interrupted, toy, monkeypatch, rmcen, writes):
    recbole_rmcen.train("unbroken", **toy)
    interrupted(2, **toy)
    before, done = CHECKPOINT.read_bytes(), []

    def filling(descriptor):
        done.append(descriptor)
        if len(done) > writes:
            os.ftruncate(descriptor, 10)
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", filling)
        status, _, err = rmcen("train", "--resume", "--out=run")
    assert (status, "No space left on device" in err) == (2, True)
    assert (CHECKPOINT.read_bytes() == before) == (writes == 1)
    assert not list(Path("run").glob("*.partial"))
    recbole_rmcen.train("run", resume=True)
    assert outcome("run") == outcome("unbroken")


def test_resume_starts_in_an_empty_folder_and_leaves_a_finished_one(toy):
    Path("run").mkdir()
    result = recbole_rmcen.train("run", resume=True, **toy)
    before = contents(Path("run"))
    assert recbole_rmcen.train("run", resume=True, **toy) == result
    assert recbole_rmcen.train("run", resume=True) == result
    for change in ({"seed": 5}, {"refit": True}):
        with pytest.raises(UserError, match=f"holds a finished run with {next(iter(change))}="):
            recbole_rmcen.train("run", resume=True, **change)
    assert contents(Path("run")) == before


def test_a_checkpoint_is_never_lost_to_other_settings_or_data(interrupted, toy):
    interrupted(3, **toy)
    before = contents(Path("run"))
    for resume, change in [(True, {"seed": 5}), (False, {"seed": 5}), (True, {"model": "BPR"})]:
        with pytest.raises(UserError, match=f"holds a stopped run with {next(iter(change))}="):
            recbole_rmcen.train("run", resume=resume, **toy | change)
    other = write_toy(Path("other"), planted_rows(seed=1))
    with pytest.raises(UserError, match=r"data set in .*other/toy is not the one that run/check"):
        recbole_rmcen.train("run", resume=True, **other)
    for name in ("checkpoint.safetensors", "config.yaml"):
        assert contents(Path("run"))[name] == before[name]

    Path(toy["data_path"]).rename("moved")
    recbole_rmcen.train("run", **toy | {"data_path": "moved"})
    assert "after epoch 2" in Path("run/rmcen.log").read_text()


def test_a_truncated_checkpoint_is_named(interrupted, toy):
    interrupted(2, **toy)
    CHECKPOINT.write_bytes(CHECKPOINT.read_bytes()[:-20])
    with pytest.raises(UserError, match=r"checkpoint\.safetensors is damaged.* Delete it"):
        recbole_rmcen.train("run", resume=True)


def test_resuming_imports_no_class_that_the_folder_names(interrupted, toy):
    interrupted(2, **toy)
    Path("planted.py").write_text("open('ran', 'w')")
    config = Path("run/config.yaml")
    config.write_text(config.read_text().replace("model: RMCEN", "model: planted.py:X"))
    with pytest.raises(UserError, match="holds a stopped run with model="):
        recbole_rmcen.train("run", resume=True, **toy)
    assert not Path("ran").exists()

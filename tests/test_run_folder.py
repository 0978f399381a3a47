import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import held_out, weights
from safetensors.numpy import load_file
from sklearn.metrics import f1_score, roc_auc_score

import recbole_rmcen
from recbole_rmcen import UserError
from recbole_rmcen.files import run_folder

FILES = [
    "calibration.json",
    "config.yaml",
    "data.safetensors",
    "events.safetensors",
    "ids.json",
    "result.json",
    "rmcen.log",
    "scores.safetensors",
    "vectors.safetensors",
    "weights.safetensors",
]
SAVED_BY_RELEASES = sorted(Path(__file__).with_name("runs").glob("format-*"))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_run_writes_these_files_and_nothing_else(toy, tmp_path):
    before = set(tmp_path.rglob("*"))
    recbole_rmcen.train("run", **toy)
    assert sorted(str(path) for path in Path().rglob("*")) == ["run", *(f"run/{f}" for f in FILES)]
    assert set(tmp_path.rglob("*")) == before
    log = Path("run/rmcen.log").read_text()
    assert "RMCEN.yaml" in log
    assert "Epoch 3: loss" in log


def test_result_json_has_the_documented_shape(finished_run):
    result = json.loads((finished_run / "result.json").read_text())
    assert list(result) == [
        *("format", "model", "dataset", "seed", "epochs", "best_epoch", "split", "valid", "test"),
        *(
            "seconds",
            "history",
            "peak_rss_mb",
            "versions",
            "threads",
            "processes",
            "data_sha256",
            "files",
        ),
    ]
    assert [result[key] for key in ("format", "model", "dataset", "seed")] == [3, "RMCEN", "toy", 0]
    ranked = [f"{name}@{k}" for name in ("recall", "ndcg") for k in (5, 10, 20, 50, 100)]
    names = ["auc", "gauc", "f1", "f1_at_half", *ranked, "coverage@20", "popularity@20"]
    assert list(result["valid"]) == list(result["test"]) == names
    assert list(result["seconds"]) == ["setup", "epoch", "train", "rank_all"]
    assert [entry["epoch"] for entry in result["history"]] == list(range(1, 13))
    assert (np.diff([entry["seconds"] for entry in result["history"]]) > 0).all()


def test_evaluate_repeats_the_result_without_the_data_and_writes_nothing(finished_run):
    before, result = contents(finished_run), recbole_rmcen.load(finished_run).result
    assert recbole_rmcen.evaluate(finished_run) == {key: result[key] for key in ("valid", "test")}
    assert (contents(finished_run), list(Path().iterdir())) == (before, [])


def test_predict_gives_the_scores_behind_the_result(finished_run):
    run = recbole_rmcen.load(finished_run)
    pairs, labels = held_out(finished_run, "test")
    scores = run.predict(pairs)["score"]
    threshold = json.loads((finished_run / "calibration.json").read_text())["f1_threshold"]
    assert roc_auc_score(labels, scores) == pytest.approx(run.result["test"]["auc"])
    assert f1_score(labels, scores >= threshold) == pytest.approx(run.result["test"]["f1"])

    pairs, labels = held_out(finished_run, "valid")
    assert run.predict(pairs)["probability"].mean() == pytest.approx(labels.mean(), abs=1e-4)


def test_config_yaml_repeats_the_run(toy, tmp_path):
    recbole_rmcen.train(tmp_path / "a", **toy, seed=4, n_layers=2, eval_args={"group_by": "user"})
    recbole_rmcen.train(tmp_path / "b", config_files=tmp_path / "a/config.yaml")
    assert weights(tmp_path / "a") == weights(tmp_path / "b")


def test_a_finished_run_is_never_overwritten(toy, finished_run):
    before = contents(finished_run)
    with pytest.raises(UserError, match="already holds a finished run"):
        recbole_rmcen.train(finished_run, **toy)
    assert contents(finished_run) == before


def test_a_users_own_file_is_never_overwritten(toy):
    Path("config.yaml").write_text("epochs: 1")
    with pytest.raises(UserError, match=r"would overwrite config\.yaml"):
        recbole_rmcen.train(".", **toy)
    assert contents(Path()) == {"config.yaml": b"epochs: 1"}


def test_two_runs_cannot_share_a_folder(toy):
    with run_folder.claimed(Path("run")), pytest.raises(UserError, match="Another run is writing"):
        recbole_rmcen.train("run", **toy)


def test_a_nan_loss_stops_the_run_and_leaves_the_folder_usable(toy):
    with pytest.raises(UserError, match=r"The loss became NaN in epoch 1\. Lower learning_rate"):
        recbole_rmcen.train("run", **toy, learning_rate=1e30)
    assert not Path("run/result.json").exists()
    recbole_rmcen.train("run", **toy)
    assert sorted(contents(Path("run"))) == FILES


@pytest.mark.parametrize("name", [name for name in FILES if name != "rmcen.log"])
@pytest.mark.parametrize("use", [recbole_rmcen.load, recbole_rmcen.evaluate])
def test_a_truncated_file_is_named(finished_run, name, use):
    run = Path(shutil.copytree(finished_run, "run"))
    content = (run / name).read_bytes()
    (run / name).write_bytes(content[: content.rfind(b"\n", 0, -20) + 1])
    with pytest.raises(UserError, match=f"{name} is damaged"):
        use(run)


@pytest.mark.parametrize("name", ["data.safetensors", "ids.json", "vectors.safetensors"])
def test_a_file_of_another_run_or_data_set_is_named(finished_run, trained, name):
    run = Path(shutil.copytree(finished_run, "run"))
    shutil.copy(trained("RMCEN") / name, run)
    with pytest.raises(UserError, match=f"{name} is damaged: .* from another run or data set"):
        recbole_rmcen.recommend(run, "u1")


def test_one_changed_bit_is_found(finished_run):
    run = Path(shutil.copytree(finished_run, "run"))
    content = bytearray((run / "vectors.safetensors").read_bytes())
    content[-1] ^= 1
    (run / "vectors.safetensors").write_bytes(content)
    with pytest.raises(UserError, match=r"vectors\.safetensors is damaged"):
        recbole_rmcen.load(run)


def test_loading_runs_no_code_from_the_files(trained, monkeypatch):
    run = Path(shutil.copytree(trained("RMCENPlus"), "run"))
    for name in ("pickle.load", "pickle.loads", "torch.load", "numpy.load"):
        monkeypatch.setattr(name, lambda *_, name=name, **__: pytest.fail(f"{name} was called"))
    assert len(recbole_rmcen.recommend(run, items="i1", k=3)) == 3
    with (run / "config.yaml").open("a") as file:
        file.write("extra: !!python/object/apply:os.mkdir [made]\n")
    with pytest.raises(UserError, match=r"config\.yaml is damaged"):
        recbole_rmcen.load(run)
    assert not Path("made").exists()


def test_a_run_from_another_machines_gpu_opens(trained):
    run = Path(shutil.copytree(trained("RMCENPlus"), "run"))
    config = (run / "config.yaml").read_text()
    assert "gpu_id: '0'" in config
    (run / "config.yaml").write_text(config.replace("gpu_id: '0'", "gpu_id: '7'"))
    found, expected = (
        recbole_rmcen.recommend(each, items="i1") for each in (run, trained("RMCENPlus"))
    )
    assert found.equals(expected)


def test_a_newer_format_is_refused(finished_run):
    run = Path(shutil.copytree(finished_run, "run"))
    (run / "result.json").write_text('{"format": 4}')
    with pytest.raises(UserError, match="has format 4, and this release reads up to format 3"):
        recbole_rmcen.load(run)


@pytest.mark.parametrize("folder", SAVED_BY_RELEASES, ids=lambda path: path.name)
def test_a_folder_that_a_release_saved_still_opens(folder):
    saved = recbole_rmcen.load(folder)
    assert recbole_rmcen.evaluate(folder)["test"] == pytest.approx(saved.result["test"])
    pairs, labels = held_out(folder, "test")
    scores = saved.predict(pairs)["score"]
    if (folder / "refit.weights.safetensors").exists():
        scores = saved.predict(held_out(folder, "valid")[0])["score"].tolist()
        assert scores == pytest.approx(load_file(folder / "scores.safetensors")["refit"], abs=1e-5)
    else:
        assert roc_auc_score(labels, scores) == pytest.approx(saved.result["test"]["auc"])


@pytest.mark.parametrize("folder", SAVED_BY_RELEASES, ids=lambda path: path.name)
def test_a_folder_that_a_release_saved_recommends_and_explains(folder):
    saved, user = recbole_rmcen.load(folder), held_out(folder, "test")[0]["user_id"][0]
    top = saved.recommend(user, 2)
    assert top["score"].tolist() == pytest.approx(saved.predict(top)["score"].tolist(), abs=1e-5)
    if saved.result["model"].startswith("RMCEN"):
        parts = saved.explain(user, top["item_id"][0])
        assert parts["contribution"].sum() == pytest.approx(top["score"][0], abs=1e-4)

import os
import re
import sys
from pathlib import Path

import pytest
from helpers import ROOT, write_toy

from recbole_rmcen import UserError
from recbole_rmcen.plugin.config.files import read_settings
from recbole_rmcen.plugin.config.resolve import Sources, data_folder, resolve
from recbole_rmcen.plugin.config.run_config import RunConfig
from recbole_rmcen.plugin.registry.catalogue import MODELS
from recbole_rmcen.studies.roles import DEFAULT_MODELS


def test_each_source_overrides_the_one_before(tmp_path):
    (tmp_path / "a.yaml").write_text("temperature: 0.2\ncl_weight: 2e-3\nnoise_eps: 0.05")
    (tmp_path / "b.yaml").write_text("models: {RMCEN: {noise_eps: 0.07}}")
    settings = resolve([tmp_path / "a.yaml", tmp_path / "b.yaml"], {"temperature": "0.25"})
    chosen = [
        settings[key] for key in ("view", "threshold", "cl_weight", "noise_eps", "temperature")
    ]
    assert chosen == ["noise", {"rating": 4}, 0.002, 0.07, 0.25]


@pytest.mark.parametrize("path", sorted(ROOT.glob("dataset_configs/*")), ids=lambda path: path.stem)
def test_tuned_values_are_valid_and_apply_by_the_data_sets_name(path, tmp_path):
    (tmp_path / path.stem).mkdir()
    for model, tuned in read_settings(path).get("models", {}).items():
        settings = resolve([], {"model": model, "dataset": path.stem, "data_path": tmp_path})
        assert tuned.get("tuning_trials") or model == "CKAN"
        assert model != "RMCENPlus"  # It has one set of defaults for all data.
        assert {key: settings[key] for key in tuned} == tuned


@pytest.mark.parametrize(("dataset", "set_size"), [("book-crossing", 16), ("ml-1m", 32)])
def test_values_that_no_trials_chose_apply_where_tuned_ones_do_not(dataset, set_size, tmp_path):
    (tmp_path / dataset).mkdir()
    sources = Sources([], {"dataset": dataset, "data_path": tmp_path})
    assert sources.settings("BPR", tuned=False)["learning_rate"] == 0.001
    assert sources.settings("CKAN", tuned=False)["user_set_size"] == set_size


def test_every_baseline_has_settings_for_lastfm_from_rmcens_budget():
    tuned = read_settings(ROOT / "dataset_configs/lastfm.yaml")["models"]
    assert {*MODELS, *DEFAULT_MODELS, "CKE", "KGNNLS"} - {"Pop", "RMCENPlus"} == tuned.keys()
    assert {section["tuning_trials"] for section in tuned.values()} == {8}


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("temprature", "0.2", "Unknown setting 'temprature'. Did you mean 'temperature'?"),
        ("epoch", "2", "Unknown setting 'epoch'. Did you mean 'epochs'?"),
        ("tau", "0.2", "Unknown setting 'tau'. Did you mean 'temperature'?"),
        ("n_layers", "0", "n_layers='0': it should be greater than or equal to 1. The nearest"),
        ("n_layers", "7", "The nearest allowed value is 6."),
        ("temperature", "0", "temperature='0': it should be greater than 0."),
        ("noise_eps", "nan", "noise_eps='nan': it should be a finite number"),
        ("learning_rate", "-1", "learning_rate='-1'"),
        ("epochs", "many", "epochs='many': it should be a valid integer"),
        ("contrast", "item", "Did you mean 'items'?"),
        ("learner", "adm", "Did you mean 'adam'?"),
        ("model", "rmcen", "Did you mean 'RMCEN'?"),
        ("dataset", "ml100k", "Did you mean 'ml-100k'?"),
        ("metrics", "[Recal]", "Did you mean 'Recall'?"),
        ("valid_metric", "NDCG@7", "valid_metric='NDCG@7'"),
        ("eval_args", "{groupby: user}", "unknown key 'groupby'. Did you mean 'group_by'?"),
        ("eval_args", "{split: {RS: [0.8, 0.2]}}", "eval_args.split.RS"),
        ("eval_args", "{mode: uni}", "eval_args.mode='uni'"),
        ("eval_args", "{mode", "no valid list or mapping"),
        ("benchmark_filename", "[train,test]", "at least 3 items"),
        ("user_inter_num_interval", "5", "an interval such as"),
        ("train_neg_sample_args", "None", "train_neg_sample_args=None"),
        ("clip_grad_norm", "{norm_type: 2}", "clip_grad_norm.max_norm"),
    ],
)
def test_a_bad_setting_is_named_with_a_remedy(key, value, message):
    with pytest.raises(UserError, match=re.escape(message)):
        resolve([], {key: value})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"epochs: [", "not valid YAML"),
        (b"- epochs", "key: value"),
        (b"dataset: caf\xe9", "not UTF-8"),
        (b"epochs: !!python/object/apply:os.getpid []", "not valid YAML"),
    ],
)
def test_a_bad_config_file_is_named(tmp_path, content, message):
    (tmp_path / "bad.yaml").write_bytes(content)
    with pytest.raises(UserError, match=f"bad.yaml.*{message}"):
        resolve([tmp_path / "bad.yaml"], {})


@pytest.mark.skipif(not Path("/dev/fd").is_dir(), reason="needs /dev/fd")
def test_a_config_file_may_be_a_pipe():
    reading, writing = os.pipe()
    os.write(writing, b"temperature: 0.2")
    os.close(writing)
    with os.fdopen(reading):
        assert resolve([Path(f"/dev/fd/{reading}")], {})["temperature"] == 0.2


def test_a_recbole_setting_with_no_effect_is_reported(caplog):
    assert "save_dataset" not in resolve([], {"save_dataset": True})
    assert "'save_dataset' has an effect under run_recbole, but none here" in caplog.text


@pytest.mark.parametrize("name", ["2024-1", "007", "ml-100k"])
def test_a_data_sets_name_is_only_a_name(tmp_path, name):
    (tmp_path / name).mkdir()
    config = RunConfig(resolve([], {"dataset": name, "data_path": tmp_path}))
    assert (config["dataset"], config["data_path"]) == (name, str(tmp_path / name))


def test_the_default_data_path_is_the_working_folder_then_recbole(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_toy(tmp_path / "dataset")
    assert data_folder(resolve([], {"dataset": "toy"})) == tmp_path / "dataset/toy"
    assert data_folder(resolve([], {})).parts[-3:] == ("recbole", "dataset_example", "ml-100k")


def test_the_library_reads_no_arguments_and_sets_no_environment(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["host", "--seed=9"])
    assert RunConfig(resolve([], {}))["seed"] == 0
    assert "CUDA_VISIBLE_DEVICES" not in os.environ

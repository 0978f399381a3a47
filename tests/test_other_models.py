"""RecBole's models and users' own, through `train`, `evaluate` and `predict`."""

import pickle
import re
import shutil
import sys
from pathlib import Path

import own_models
import pandas as pd
import pytest
import torch
from helpers import held_out, weights, write_toy
from safetensors.numpy import load_file

import recbole_rmcen
from recbole_rmcen import UserError
from recbole_rmcen.pipeline.building import set_up
from recbole_rmcen.plugin.config.resolve import resolve
from recbole_rmcen.plugin.registry.catalogue import MODELS, is_sequential, named_models

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:recbole")

# Their defaults need more users or items than the toy data has, or take long.
FOR_TOY_DATA = {
    "DGCF": {"train_batch_size": 64},
    "NCL": {"num_clusters": 2},
    "RaCT": {"metrics_k": 10, "pretrain_epochs": 2},
}
PAIR = pd.DataFrame({"user_id": ["u1"], "item_id": ["i3"]})


@pytest.fixture
def data(tmp_path):
    return write_toy(tmp_path / "data") | {"epochs": 2, "show_progress": False}


@pytest.mark.slow
@pytest.mark.parametrize(
    "model", [name for name in named_models() if name not in MODELS and not is_sequential(name)]
)
def test_every_general_and_knowledge_model_trains_and_opens_again(data, model):
    if model in ("KGIN", "MCCLK"):  # On CUDA, the last digit of their scores varies by the call.
        data |= {"use_gpu": False}
    result = recbole_rmcen.train("run", model=model, **data, **FOR_TOY_DATA.get(model, {}))
    shutil.rmtree(data["data_path"])
    assert recbole_rmcen.evaluate("run") == {phase: result[phase] for phase in ("valid", "test")}
    saved = recbole_rmcen.load("run")
    scores = saved.predict(held_out(Path("run"), "test")[0])["score"]
    assert scores.tolist() == load_file("run/scores.safetensors")["test"].tolist()
    assert len(saved.predict(PAIR)) == 1
    assert [path.name for path in Path().iterdir()] == ["run"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "model", ["KGAT", "KGIN", "KGCN", "RippleNet", "CKE", "KGNNLS", "BPR", "LightGCN"]
)
def test_a_baseline_learns_and_keeps_its_best_epoch(data, model):
    settings = data | {"epochs": 60, "learning_rate": 0.05, "stopping_step": 4, "embedding_size": 8}
    result = recbole_rmcen.train(model=model, **settings, train_batch_size=128)
    history = [entry["valid_auc"] for entry in result["history"]]
    assert result["valid"]["auc"] == max(history) > history[-1]
    assert result["test"]["auc"] > 0.85


@pytest.mark.slow
@pytest.mark.parametrize("model", ["KGAT", "KGIN", "LightGCN"])
@pytest.mark.usefixtures("two_threads")
def test_the_same_seed_gives_a_baseline_the_same_weights_on_several_threads(data, model):
    # Many negatives make a batch large enough for torch to share it among threads.
    settings = data | {"model": model, "train_neg_sample_args": {"sample_num": 6}, "use_gpu": False}
    for run in "ab":
        recbole_rmcen.train(run, **settings)
    assert weights(Path("a")) == weights(Path("b"))
    assert not torch.are_deterministic_algorithms_enabled()


def test_a_package_that_a_model_of_recboles_needs_is_named(data, monkeypatch):
    monkeypatch.setitem(sys.modules, "faiss", None)
    with pytest.raises(UserError, match="NCL needs the module faiss"):
        recbole_rmcen.train(model="NCL", **data)


def test_a_model_that_needs_no_training_is_validated_whatever_the_eval_step(data):
    result = recbole_rmcen.train(model="ItemKNN", **data | {"epochs": 9, "eval_step": 3})
    assert (result["epochs"], result["best_epoch"]) == (1, 1)


def test_ract_trains_its_critic_between_the_two_stages_of_its_actor(data):
    trainer = set_up(resolve([], data | {"model": "RaCT"} | FOR_TOY_DATA["RaCT"]))
    model, loss, seen = trainer.model, trainer.model.calculate_loss, []

    def watched(batch):
        learning = [
            next(part.parameters()).requires_grad for part in (model.encoder, model.critic_net)
        ]
        seen.append((model.train_stage, *learning))
        return loss(batch)

    model.calculate_loss = watched
    trainer.run()
    stages = [
        ("actor_pretrain", True, False),
        ("critic_pretrain", False, True),
        ("finetune", True, False),
    ]
    assert seen == [stage for stage in stages for _ in range(2)]


def test_flags_take_the_types_of_a_models_defaults():
    flags = {"model": "CKE", "reg_weights": "[1e-3, 0]", "kg_embedding_size": "8"}
    assert [resolve([], flags)[key] for key in flags] == ["CKE", [0.001, 0.0], 8]
    assert resolve([], {"model": "LightGCN"})["reg_weight"] == 1e-5
    assert resolve([], {"model": "DMF"})["inter_matrix_type"] == "01"
    assert resolve([], {"model": "SimpleX", "negative_weight": "0.5"})["negative_weight"] == 0.5


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": "kgat"}, "Unknown model 'kgat'. Did you mean 'KGAT'?"),
        ({"model": "CG-KGR"}, "Did you mean 'CGKGR'?"),
        ({"model": "DeepFM"}, "RecBole's general, knowledge and sequential models"),
        ({"model": "KGIN", "n_layers": 2}, "Unknown setting 'n_layers'"),
        ({"model": "KGCN", "aggregator": "summ"}, "Did you mean 'sum'?"),
        ({"model": "BPR", "embedding_size": 0}, "The nearest allowed value is 1"),
        ({"model": "CGKGR", "embedding_size": 12}, "embedding_size=12 is no multiple of n_heads=8"),
        ({"model": "COAT", "n_layers": 4}, "4,096 leaves; the limit is 512"),
        ({"model": "CDAE", "hid_activation": "x"}, "RecBole's CDAE failed with these settings"),
        ({"model": "KGIN", "learning_rate": 1e30, "epochs": 3}, "Lower learning_rate"),
        ({"model": "nowhere:Model"}, "Cannot import the model nowhere:Model"),
        ({"model": "nowhere.py:Model"}, "There is no file"),
        ({"model": "own_models:Bais"}, "no class 'Bais'. Did you mean 'Bias'?"),
        ({"model": "own_models:Path"}, "is no subclass of GeneralRecommender"),
        ({"model": own_models.Typed, "scael": 3}, "Did you mean 'scale'?"),
    ],
)
def test_a_mistake_with_another_model_is_named(data, settings, message):
    with pytest.raises(UserError, match=re.escape(message)):
        recbole_rmcen.train(**data | settings)


def test_an_own_class_is_named_by_module_by_file_or_as_itself(data, tmp_path):
    names = {"a": "own_models:Bias", "b": f"{own_models.__file__}:Bias", "c": own_models.Bias}
    for run, model in names.items():
        recbole_rmcen.train(tmp_path / run, model=model, **data)
    assert weights(tmp_path / "a") == weights(tmp_path / "b") == weights(tmp_path / "c")


def test_an_own_class_gets_settings_with_or_without_a_schema():
    given = {"scale": "2e-3", "depth": "3", "code": "007", "on": "True", "sizes": "[1, 1e2]"}
    settings = resolve([], given | {"model": "own_models:Bias"})
    assert [repr(settings[key]) for key in given] == ["0.002", "3", "'007'", "True", "[1, 100.0]"]
    assert resolve([], {"model": own_models.Typed})["scale"] == 2.0


def test_a_subclass_gets_the_defaults_and_the_trainer_of_its_base(data, tmp_path):
    for run, model in {"base": "KGAT", "own": own_models.MyKGAT}.items():
        recbole_rmcen.train(tmp_path / run, model=model, **data)
    assert weights(tmp_path / "own") == weights(tmp_path / "base")


def test_a_subclass_that_scores_its_own_way_is_not_served_from_vectors(data):
    recbole_rmcen.train("run", model=own_models.Shifted, **data)
    assert recbole_rmcen.predict("run", PAIR, model=own_models.Shifted)["score"][0] > 90


def test_a_run_folder_cannot_choose_code_to_import(rmcen, data, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    recbole_rmcen.train("run", model="own_models:Bias", **data)
    Path("run/planted.py").write_text("open('ran', 'w')")
    config = Path("run/config.yaml")
    config.write_text(config.read_text().replace("own_models:Bias", "run/planted.py:Bias"))
    PAIR.to_csv("pairs.csv")
    for command in (["evaluate", "run"], ["predict", "run", "pairs.csv"]):
        status, _, err = rmcen(*command)
        assert (status, "Name the class yourself" in err) == (2, True)
        assert rmcen(*command, "--model=own_models:Bias")[0] == 0
    assert not Path("ran").exists()


def test_a_run_folder_cannot_make_a_model_load_a_pickle(data):
    class Planted:
        def __reduce__(self):
            return open, ("ran", "w")

    recbole_rmcen.train("run", model="LDiffRec", **data)
    Path(data["data_path"], "toy/item_emb.npy").write_bytes(pickle.dumps(Planted()))
    config = Path("run/config.yaml")
    config.write_text(config.read_text().replace("n_cate: 1", "n_cate: 2"))
    with pytest.raises(UserError, match=r"item_emb\.npy"):
        recbole_rmcen.load("run")
    assert not Path("ran").exists()


def test_a_model_that_does_not_come_back_as_it_was_saved_is_refused(data):
    recbole_rmcen.train("run", model=own_models.Forgetful, **data)
    with pytest.raises(UserError, match="does not give the scores that were saved"):
        recbole_rmcen.load("run", own_models.Forgetful)


def test_the_vectors_of_an_unfinished_run_do_not_serve_the_next(data):
    recbole_rmcen.train("run", **data)
    Path("run/result.json").unlink()
    recbole_rmcen.train("run", model="Pop", **data)
    assert not Path("run/vectors.safetensors").exists()

"""RMCEN under RecBole's own entry points, protocols and settings."""

import pickle
import re
import shlex
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
import yaml
from helpers import INTER, LABELLED, QUICK, ROOT, labelled_rows, planted_rows, python, write_toy
from recbole.config import Config
from recbole.data import create_dataset, data_preparation
from recbole.data.dataset import KnowledgeBasedDataset
from recbole.model.abstract_recommender import KnowledgeRecommender
from recbole.quick_start import load_data_and_model, objective_function, run_recbole
from recbole.trainer import HyperTuning
from recbole.utils import get_trainer
from sklearn.metrics import f1_score

from recbole_rmcen import RMCEN, UserError
from recbole_rmcen.evaluation.metrics import best_f1_threshold
from recbole_rmcen.plugin.config.files import read_settings

LEARN = QUICK | {"epochs": 8, "learning_rate": 0.03}


@pytest.mark.parametrize(
    "eval_args",
    [
        {},
        {"split": {"LS": "valid_and_test"}, "order": "TO"},
        {"split": {"RS": [0.6, 0.2, 0.2]}, "group_by": None, "mode": "uni20"},
        {"mode": "pop20"},
    ],
)
def test_run_recbole_learns_under_recboles_protocols(tmp_path, eval_args):
    rows = [(*pair, at) for at, pair in enumerate(planted_rows())]
    data = write_toy(tmp_path, rows, INTER + "\ttimestamp:float")
    result = run_recbole(model="RMCEN", config_dict=data | LEARN | {"eval_args": eval_args})
    assert result["test_result"]["recall@10"] > 0.85  # Chance is about 0.25 over all items.


def test_a_checkpoint_reloads_with_the_f1_threshold_of_validation(tmp_path):
    labelled = {"eval_args": {"mode": "labeled"}, "metrics": ["AUC", "F1"], "valid_metric": "AUC"}
    data = write_toy(tmp_path, labelled_rows(), LABELLED)
    result = run_recbole(model="RMCEN", config_dict=data | LEARN | labelled)["test_result"]
    config, model, _, train, valid, test = load_data_and_model(next(Path("saved").iterdir()))
    assert isinstance(model, RMCEN)
    assert isinstance(model, KnowledgeRecommender)
    assert train._dataset.inter_feat.label.all()
    trainer = get_trainer(config["MODEL_TYPE"], "RMCEN")(config, model)
    assert trainer.evaluate(test, load_best_model=False) == result

    rows = [loader.dataset.inter_feat for loader in (valid, test)]
    scores = [model.predict(part.to(config["device"])).cpu().numpy() for part in rows]
    chosen = scores[1] >= best_f1_threshold(rows[0].label.numpy(), scores[0])
    assert result["f1"] == round(f1_score(rows[1].label, chosen), 4)


def test_label_0_rows_are_no_answers_in_ranking(tmp_path):
    config = Config("RMCEN", config_dict=write_toy(tmp_path, labelled_rows(), LABELLED))
    loaders = data_preparation(config, create_dataset(config))
    assert [int(loader._dataset.inter_feat.label.sum()) for loader in loaders] == [420, 60, 60]
    assert [len(loader._dataset) for loader in loaders] == [420, 60, 60]


def test_label_0_rows_of_recboles_own_data_set_enter_no_history(tmp_path):
    load_col = {"inter": "*", "kg": "*", "link": "*"}
    data = write_toy(tmp_path, labelled_rows(), LABELLED)
    config = Config("RMCEN", config_dict=data | {"load_col": load_col})
    train = KnowledgeBasedDataset(config).build()[0]
    histories = RMCEN(config, train).history
    assert histories.sum() == train.inter_feat.label.sum() < len(train)


def test_the_model_gets_our_defaults_and_recbole_keeps_its_protocol():
    config = Config("RMCEN", "ml-100k", config_dict={"temperature": 0.3})
    tuned = read_settings(ROOT / "dataset_configs/ml-100k.yaml")["models"]["RMCEN"]
    assert {key: config[key] for key in tuned} == tuned
    keys = ("temperature", "view", "kg_reverse_r", "valid_metric", "threshold")
    assert [config[key] for key in keys] == [0.3, "noise", True, "MRR@10", None]
    assert Config("KGCN", "ml-100k")["kg_reverse_r"] is False


def test_bad_settings_are_errors_but_other_programs_and_models_keys_are_not(monkeypatch, caplog):
    with pytest.raises(UserError, match=r"'n_layer'\. Did you mean 'n_layers'"):
        Config("RMCEN", "ml-100k", config_dict={"n_layer": 2})
    with pytest.raises(UserError, match="temperature=-1"):
        Config("RMCEN", "ml-100k", config_dict={"temperature": -1})
    with pytest.raises(UserError, match="Did you mean 'view'"):
        Config("RMCEN", "ml-100k", config_dict={"models": {"RMCEN": {"veiw": "noise"}}})
    monkeypatch.setattr(sys, "argv", ["host", "--colour=blue"])
    Config("RMCEN", "ml-100k", config_dict={"n_factors": 2})
    assert re.findall("does not use the setting '(.*)'", caplog.text) == ["colour", "n_factors"]
    monkeypatch.setattr(sys, "argv", ["host", "--temprature=1"])
    with pytest.raises(UserError, match="Did you mean 'temperature'"):
        Config("RMCEN", "ml-100k")


@pytest.mark.slow
@pytest.mark.parametrize(
    "imports",
    [
        "import recbole_rmcen; assert not {'torch', 'recbole', 'numpy'} & sys.modules.keys()",
        "import recbole.config, recbole.trainer, recbole.data, recbole_rmcen",
        "from recbole_rmcen import RMCEN",
    ],
)
def test_registration_works_in_any_order_of_import(imports):
    done = python(
        "-c",
        f"import sys; {imports}; from recbole.config import Config;"
        "from recbole.utils import get_trainer; c = Config('RMCEN', 'ml-100k');"
        "print(c['view'], get_trainer(c['MODEL_TYPE'], 'RMCEN').__name__)",
    )
    assert done.stdout == "noise RMCENTrainer\n", done.stderr


@pytest.mark.slow
def test_installing_changes_nothing_for_programs_that_do_not_ask():
    done = python(
        "-c",
        "import sys, recbole.config, recbole.trainer;"
        "print('recbole_rmcen' in sys.modules, hasattr(recbole.trainer, 'RMCENTrainer'))",
    )
    assert done.stdout == "False False\n", done.stderr


@pytest.mark.slow
def test_the_documented_command_runs_a_script_that_knows_nothing_of_us(tmp_path):
    Path("run_recbole.py").write_text(
        "from recbole.quick_start import run\n"
        "if __name__ == '__main__':\n"
        "    print(list(run(None, None)['test_result']))\n"
    )
    command = documented_command()
    flags = [f"--{key}={value}" for key, value in (write_toy(tmp_path) | QUICK).items()]
    done = python(
        *command, *flags, "--metrics=['Recall','ItemCoverage']", "--valid_metric=Recall@10"
    )
    assert done.stdout == "['recall@10', 'itemcoverage@10']\n", done.stderr


def documented_command():
    docs = (ROOT / "docs/recbole.md").read_text(encoding="utf-8").replace("\\\n", "")
    command = shlex.split(re.search(r"^python (-c .*run_recbole\.py.*)$", docs, re.M)[1])
    return [part for part in command if not part.startswith("--dataset")]


NPROC_ON_CPUS = """
import os, pathlib, time, torch
from recbole.config import Config
from recbole.quick_start import run
from recbole.trainer import trainer
from torch.nn.parallel import DistributedDataParallel

def join_on_cpu(config, init_device=Config._init_device):
    init_device(config)
    config.final_config_dict["device"] = torch.device("cpu")

def join(backend, init_method, init=torch.distributed.init_process_group, **ranks):
    init("gloo", pathlib.Path("group").absolute().as_uri(), **ranks)

def save_late(*arguments, save=torch.save, **options):
    time.sleep(0.5)
    save(*arguments, **options)

Config._init_device, torch.distributed.init_process_group = join_on_cpu, join
torch.cuda.set_device = lambda rank: None
trainer.DistributedDataParallel = lambda model, **_: DistributedDataParallel(model)
# As if the disk were slow, and a new second began between the processes' looks at the clock.
torch.save, trainer.get_local_time = save_late, torch.distributed.get_rank

if __name__ == "__main__":
    result = run(None, None, config_dict={"gpu_id": "0,1"}, nproc=2)
    print(result["test_result"], os.listdir("saved"))
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")
def test_the_documented_command_trains_and_tests_with_nproc(toy, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    Path("run_recbole.py").write_text(NPROC_ON_CPUS)
    # A list of all 48 items has every right answer.
    settings = toy | {"epochs": 1, "metrics": ["Recall"], "topk": 48, "valid_metric": "Recall@48"}
    done = python(*documented_command(), *(f"--{key}={value}" for key, value in settings.items()))
    assert done.stdout == "{'recall@48': 1.0} ['RMCEN-0.pth']\n", done.stderr


@pytest.mark.slow
def test_a_worker_that_is_sent_the_objective_function_has_our_models(toy):
    """This is how Ray Tune sends a trial to its workers."""
    settings = toy | {"model": "RMCEN"}
    Path("trial").write_bytes(pickle.dumps((objective_function, settings)))
    done = python(
        "-c", "import pickle; f, x = pickle.load(open('trial', 'rb')); print(f(x)['model'])"
    )
    assert done.stdout == "RMCEN\n", done.stderr


@pytest.mark.slow
@pytest.mark.parametrize("model", ["RMCEN", "RMCENPlus", "CKE"])
def test_saving_and_loading_the_loaders_changes_no_result(toy, monkeypatch, model):
    plain = run_recbole(model, config_dict=toy)
    assert run_recbole(model, config_dict=toy | {"save_dataloaders": True}) == plain
    monkeypatch.delattr("recbole.data.utils.create_samplers")  # So they cannot be made anew.
    assert run_recbole(model, config_dict=toy | {"save_dataloaders": True}) == plain


@pytest.mark.slow
@pytest.mark.skipif(not find_spec("hyperopt"), reason="needs hyperopt")
@pytest.mark.parametrize(
    ("model", "algo"), [("RMCEN", "exhaustive"), ("RMCENPlus", "random"), ("CKAN", "bayes")]
)
def test_hypertuning_finds_what_single_runs_find_and_plots_it(toy, monkeypatch, model, algo):
    monkeypatch.setattr("webbrowser.open", lambda url: None)
    Path("fixed.yaml").write_text(yaml.safe_dump(toy | {"model": model}))
    Path("space").write_text("learning_rate choice [0.0001,0.03]\n")
    search = HyperTuning(
        objective_function,
        params_file="space",
        fixed_config_file_list=["fixed.yaml"],
        display_file="trials.html",
        algo=algo,
        max_evals=2,
    )
    search.run()
    search.export_result("result")
    alone = run_recbole(model, config_dict=toy | search.best_params)
    assert (len(search.score_list), search.best_score) == (2, alone["best_valid_score"])
    assert f"recall@10 : {alone['test_result']['recall@10']}" in Path("result").read_text()
    assert f"{model} tuning process" in Path("trials.html").read_text(encoding="utf-8")

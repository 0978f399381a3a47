import json
from pathlib import Path

import pandas as pd
import pytest
import yaml
from helpers import LABELLED, ROOT, in_parts, labelled_rows, python, write_toy

import recbole_rmcen


@pytest.mark.slow
def test_the_main_job_runs_on_the_data_that_ships_with_recbole():
    done = python(ROOT / "run_rmcen.py", "--epochs=2")
    assert done.returncode == 0, done.stderr
    (run,) = Path("runs").iterdir()
    result = json.loads((run / "result.json").read_text())
    _, *lines, split = done.stdout.splitlines()
    assert split.startswith("Split: random, 60:20:20; ")
    printed = {line.split()[0].lower(): line.split()[2] for line in lines}
    assert printed == {name: f"{value:.4f}" for name, value in result["test"].items()}
    assert result["test"]["auc"] > 0.85
    for line in ("1 item has no knowledge, of 1,682", "55,375 are positives", "Epoch 2/2"):
        assert line in done.stderr
    assert "Warning" not in done.stderr


def test_flags_and_config_files_reach_the_run(rmcen, tmp_path):
    write_toy(tmp_path, header=LABELLED, parts=in_parts(labelled_rows()))
    Path("a.yaml").write_text("dataset: toy\nepochs: 1\nn_layers: 3")
    Path("b.yaml").write_text("n_layers: 2")
    status, trained, _ = rmcen(
        *("train", "--out", "run", "--config_files", "a.yaml b.yaml", "--data_path", tmp_path),
        *("--benchmark_filename=[train,valid,test]", "--use_attention=False", "--contrast=none"),
        *("--reg_weight=1e-4", "--threshold=None"),
    )
    saved = yaml.safe_load(Path("run/config.yaml").read_text())
    keys = ("epochs", "n_layers", "use_attention", "contrast", "reg_weight")
    assert (status, [saved[key] for key in keys]) == (0, [1, 2, False, "none", 1e-4])
    assert rmcen("evaluate", "run")[:2] == (0, trained)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--n_layer=2"], "Did you mean 'n_layers'?"),
        (["--seed=1", "--seed=2"], "--seed is given twice"),
        (["--use_attention"], "--use_attention has no value"),
        (["train", "epochs=2"], "Unexpected argument 'epochs=2'"),
        (["--config_files=none.yaml"], "Cannot read none.yaml"),
        (["--dataset=mine"], "there is no folder dataset/mine"),
        (["--out", __file__], "is a file, not a folder"),
        (["evaluate", "nowhere"], "nowhere is not a finished run"),
        (["data", "prepare", "last.fm", "--source=."], "Did you mean 'lastfm'?"),
        (["data", "prepare", "lastfm", "--source=."], "has neither ratings_final.txt"),
        (["trian"], "No such command"),
    ],
)
def test_a_mistake_ends_with_status_2_and_a_message(rmcen, arguments, message):
    status, out, err = rmcen(*arguments)
    assert (status, out, list(Path().iterdir())) == (2, "", [])
    assert message in err


@pytest.mark.parametrize(
    "text",
    [
        "user_id\titem_id\nu2\ti7\nu1\ti0\nu2\ti7\n",
        "user_id:token\titem_id:token\tlabel:float\nu2\ti7\t1\nu1\ti0\t0\nu2\ti7\t1",
        '\ufeffItem ID,note,User ID\r\n"i7","a, b",u2\r\ni0,,u1\r\n i7 ,, u2\r\n',
        "My pairs;\n\nuser_id;item_id;\nu2;i7;\n;;\nu1;i0;\nu2;i7\n\n",
    ],
)
def test_predict_prints_the_pairs_in_order_at_full_precision(rmcen, finished_run, text):
    Path("pairs").write_bytes(text.encode())
    pairs = pd.DataFrame({"user_id": ["u2", "u1", "u2"], "item_id": ["i7", "i0", "i7"]})
    rows = recbole_rmcen.predict(finished_run, pairs).to_numpy().tolist()
    lines = [["user_id", "item_id", "score", "probability"], *rows]
    expected = "".join("\t".join(map(str, line)) + "\n" for line in lines)
    assert rmcen("predict", finished_run, "pairs")[:2] == (0, expected)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"user_id,item_id\nu1,i1\nbob,i1\n", "does not know the user_id 'bob' (line 3)"),
        (b"user_id,item_id\nu1,[PAD]\n", "does not know the item_id '[PAD]' (line 2)"),
        (b"user_id,item_id\n\nu1,\n", "line 3: item_id is missing"),
        (b"user_id,item_id\nu1,i1,i2\n", "line 2: 3 fields, but there should be 2"),
        (b'user_id,item_id,note\nu1,i1,"a\nu2,i2,b\n', "line 2: a quote is not closed"),
        (b"u1,i1\n", "needs a header with one user_id and one item_id"),
        (b"user_id,item_id\nZo\xeb,i1\n", "is not UTF-8 text. Name its encoding"),
    ],
)
def test_predict_names_what_is_wrong_with_the_pairs(rmcen, finished_run, content, message):
    Path("pairs").write_bytes(content)
    status, out, err = rmcen("predict", finished_run, "pairs")
    assert (status, out) == (2, "")
    assert message in err


def test_help_predict_and_recommend_import_neither_torch_nor_recbole(finished_run):
    Path("pairs").write_text("user_id,item_id\nu1,i1")
    for arguments in (
        ["--help"],
        ["predict", finished_run, "pairs"],
        ["recommend", finished_run, "--all"],
    ):
        done = python("-X", "importtime", "-m", "recbole_rmcen", *arguments)
        imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
        assert (done.returncode, imported & {"click", "torch", "recbole"}) == (0, {"click"})

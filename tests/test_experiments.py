"""Experiment files, and their short forms."""

import re
from pathlib import Path

import pandas as pd
import pytest
import yaml
from helpers import ROOT, write_toy

import recbole_rmcen
from recbole_rmcen.studies.reports import effects


def flags(settings):
    return [f"--{key}={value}" for key, value in settings.items()]


def listed(experiment, toy, **options):
    runs = recbole_rmcen.run_experiment(experiment, dry_run=True, **toy, **options).results
    return [*runs[["model", "variant", "seed"]].itertuples(index=False, name=None)]


def test_a_model_gets_each_combination_of_the_settings_that_it_has(toy):
    experiment = {
        "models": ["RMCEN", "BPR"],
        "seeds": "2",
        "seeds_of": {"RMCEN": 1},
        "variants": {"plain": {"use_attention": False}},
        "grid": {"n_layers": [1, 2]},
        "changes": [{"kg": "none"}],
    }
    labels = ["n_layers=1", "n_layers=2", "plain, n_layers=1", "plain, n_layers=2"]
    labels += [label.replace("n_layers", "kg=none, n_layers") for label in labels]
    assert listed(experiment, toy) == [
        *(("RMCEN", label, 1) for label in labels),
        *(("BPR", label, seed) for seed in (1, 2) for label in ("", "kg=none")),
    ]
    assert {seed for *_, seed in listed(experiment, toy, seeds=[7])} == {7}
    assert list(Path().iterdir()) == []


@pytest.mark.parametrize(
    ("own", "options", "expected"),
    [
        ({"seeds": 1}, {}, {"BPR": [1], "Pop": [5]}),
        ({"seeds": None, "seeds_of": None}, {}, {"BPR": [1, 2], "Pop": [5]}),
        ({"seeds_of": {"BPR": [4, 9]}}, {}, {"BPR": [4, 9], "Pop": [1, 2]}),
        ({"seeds": 1, "seeds_of": {"BPR": 3}}, {"seeds": [7]}, {"BPR": [7], "Pop": [7]}),
    ],
)
def test_a_data_sets_own_seeds_replace_the_files(toy, own, options, expected):
    experiment = {"models": "BPR,Pop", "seeds": 2, "seeds_of": {"Pop": [5]}}
    experiment |= {"datasets": ["toy", "other"], "per_dataset": {"toy": own, "other": {"seeds": 9}}}
    runs = listed(experiment, toy, **options)
    assert {name: [s for model, _, s in runs if model == name] for name in expected} == expected


def test_a_key_that_is_left_empty_keeps_its_default(toy):
    Path("mine.yaml").write_text("models: BPR\nseeds:\nsettings:\nvariants:\n")
    assert listed("mine.yaml", toy) == [("BPR", "", seed) for seed in (1, 2, 3)]


@pytest.mark.parametrize(
    ("name", "n_runs"),
    [
        ("comparison", 51),
        ("ablation", 18),
        ("sensitivity", 54),
        ("sparsity", 36),
        ("knowledge", 36),
    ],
)
def test_each_of_the_papers_studies_runs_by_name_or_file_on_any_data(rmcen, toy, name, n_runs):
    del toy["embedding_size"]
    for source in (name, ROOT / "experiments" / f"{name}.yaml"):
        status, out, _ = rmcen("run", source, "--dry-run", *flags(toy))
        assert (status, out.splitlines()[0]) == (0, f"{n_runs} runs, of which 0 are finished")


@pytest.mark.slow
def test_ablate_tests_each_of_the_papers_variants_against_the_full_model(rmcen, toy, in_process):
    status, out, _ = rmcen("ablate", "--seeds=1", "--out=out", *flags(toy))
    results, tests = (pd.read_csv(f"out/{name}.csv") for name in ("results", "significance"))
    assert status == 0
    assert results[["contrast", "use_attention", "view"]].to_numpy().tolist() == [
        ["both", True, "noise"],
        ["none", True, "noise"],
        ["both", False, "noise"],
        ["users", True, "noise"],
        ["items", True, "noise"],
        ["both", True, "dropout"],
    ]
    alone = recbole_rmcen.train(**toy, seed=1, use_attention=False)["test"]["auc"]
    test = tests.set_index(["metric", "model"]).loc["auc", "RMCEN, no attention"]
    assert (test["baseline"], test["difference"]) == (
        "RMCEN",
        pytest.approx(alone - results.auc[0]),
    )
    assert "AUC against RMCEN\n" in out
    assert Path("out/report.html").read_text().count("data:image/png") == 3
    assert (
        "6 runs, of which 6"
        in rmcen("ablate", "--seeds=1", "--out=out", "--dry-run", *flags(toy))[1]
    )


@pytest.mark.slow
def test_a_sweep_trains_equal_settings_once_and_tests_against_the_usual_ones(toy, in_process):
    grid = [{"n_layers": [2, 1]}, {"temperature": ["0.15", 0.5]}]
    found = recbole_rmcen.sweep(grid=grid, seeds=1, **toy)
    assert len(in_process) == 3
    assert found.results[["n_layers", "temperature"]].to_numpy().tolist() == [
        *([2, 0.15], [1, 0.15], [1, 0.15], [1, 0.5])
    ]
    tests = found.significance.query("metric == 'auc'")
    assert tests["model"].tolist() == ["RMCEN, n_layers=2", "RMCEN, temperature=0.5"]
    assert set(tests["baseline"]) == {"RMCEN, n_layers=1"}
    dots = effects.of_comparison(found).axes[0].lines[1]
    assert list(dots.get_xdata()) == tests["difference"].tolist()


def test_the_sweep_command_takes_every_combination(rmcen, toy):
    arguments = ["--model=KGAT", "--grid=layers=[[4], [4, 4]]", "--grid", "learning_rate=1e-2,0.1"]
    out = rmcen("sweep", *arguments, "--seeds=1", "--dry-run", *flags(toy))[1]
    assert re.findall(r"KGAT +(.*?)  ", out) == [
        f"layers={layers}, learning_rate={rate}"
        for layers in ([4], [4, 4])
        for rate in ("1e-2", 0.1)
    ]


@pytest.mark.slow
def test_the_knowledge_study_finds_a_kg_that_is_all_that_a_model_has(rmcen, toy, in_process):
    given = toy | {"models": "RMCENPlus", "channels": "[knowledge]", "latent_weight": 0}
    status, out, _ = rmcen("run", "knowledge", "--seeds=1", "--use_attention=True", *flags(given))
    assert status == 0
    assert (
        len(re.findall(r"^RMCENPlus +AUC +(no|a shuffled) KG +\+0\.[234].* it helps$", out, re.M))
        == 2
    )
    results = pd.read_csv("runs/knowledge-toy/results.csv")
    assert results["attention_auc"].notna().tolist() == [False] * 3 + [True] * 3
    assert f"{results['attention_auc'][5]:.4f}" in out.partition("suppress false")[2]


@pytest.mark.slow
def test_each_data_set_has_its_reports_and_all_share_one_table(toy, in_process):
    home = Path(toy["data_path"])
    write_toy(home / "copy")
    (home / "other").mkdir()
    for path in (home / "copy/toy").iterdir():
        path.rename(home / "other" / f"other{path.suffix}")
    del toy["dataset"]
    written = {"datasets": ["toy", "other"], "models": "BPR,Pop", "seeds": 1, "settings": toy}
    Path("mine.yaml").write_text(yaml.safe_dump(written))
    outcome = recbole_rmcen.run_experiment("mine.yaml", epochs=2)
    results = pd.read_csv("runs/mine/results.csv")
    assert results[["dataset", "model", "epochs"]].to_numpy().tolist() == [
        *(["toy", "BPR", 2], ["toy", "Pop", 1], ["other", "BPR", 2], ["other", "Pop", 1])
    ]
    assert all((outcome.folder / run / "result.json").exists() for run in results["run"])
    assert all((each.folder / "report.html").exists() for each in outcome.comparisons.values())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("modles: [BPR]", "Did you mean 'models'?"),
        ("grid: {n_layer: [1]}", "Did you mean 'n_layers'?"),
        ("grid: {n_layers: [1, 9]}", "Bad setting n_layers=9"),
        ("grid: {n_layers: []}", "at least 1 item"),
        ("grid: {seed: [1, 2]}", "seed cannot be varied"),
        ("grid: {embedding_size: [4]}", "varies embedding_size, so it cannot be set as well"),
        ("changes: [{n_layers: 1}]", "n_layers is no change of the data"),
        ("changes: [{kg: shufled}]", "Did you mean 'shuffled'?"),
        ("changes: [{drop_interactions: 10}]", "Bad setting drop_interactions=10"),
        ("variants: [a]", "Bad setting variants"),
        ("seeds: [a]", "different numbers"),
        ("seeds_of: {RMCN: 1}", "Did you mean 'RMCEN'?"),
        ("{datasets: toy, per_dataset: {toi: {seeds: 1}}}", "Did you mean 'toy'?"),
        ("{datasets: toy, per_dataset: {toy: {seed: 1}}}", "Did you mean 'seeds'?"),
        ("{datasets: toy, per_dataset: {toy: {seeds_of: {RMCN: 1}}}}", "Did you mean 'RMCEN'?"),
        ("models: 3", "Bad setting models"),
        ("", "names no models"),
        (None, "These experiments need none: ablation, comparison"),
    ],
)
def test_a_mistake_in_the_file_is_named_before_anything_is_written(rmcen, toy, text, message):
    if text is not None:
        Path("mine.yaml").write_text(text)
    status, out, err = rmcen("run", "mine.yaml", *flags(toy))
    assert (status, out, Path("runs").exists()) == (2, "", False)
    assert message in err

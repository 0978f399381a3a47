"""The statistics of a comparison against plain computations, and its tables, plots and page."""

import re
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, write_toy
from markdown_it import MarkdownIt
from safetensors.numpy import load_file
from scipy.stats import ttest_rel
from sklearn.metrics import f1_score, roc_auc_score

import recbole_rmcen
from recbole_rmcen.plugin.config.resolve import Sources
from recbole_rmcen.studies.output import write_csv
from recbole_rmcen.studies.reports import markup, plots, significance, tables
from recbole_rmcen.studies.reports.comparison import Comparison
from recbole_rmcen.studies.reports.markup import Bold, Table
from recbole_rmcen.studies.reports.writing import write_reports
from recbole_rmcen.studies.run import Run

MODELS = ["RMCEN", "BPR", "LightGCN", "Pop"]
NASTY = r"=<b>&_%|$x^$\[*"


@pytest.fixture(scope="module")
def comparison(tmp_path_factory):
    folder = tmp_path_factory.mktemp("comparison")
    sources = Sources([], write_toy(folder) | QUICK | {"learning_rate": 0.02})
    runs = []
    for model in MODELS:
        for seed in (1, 2):
            out = folder / f"{model}{seed}"
            runs.append(Run(sources.settings(model, {"seed": seed}), out))
            recbole_rmcen.train(out, **runs[-1].settings)
    return Comparison(folder, runs)


def scored_rows(run):
    rows = pd.DataFrame(
        load_file(run.folder / "data.safetensors")["test"], columns=["user", "item", "label"]
    )
    rows["score"] = load_file(run.folder / "scores.safetensors")["test"].astype(float)
    return rows.assign(chosen=rows["score"] >= run.saved.calibration().f1_threshold)


def user_aucs(run):
    groups = scored_rows(run).groupby("user")
    return [roc_auc_score(g["label"], g["score"]) for _, g in groups if g["label"].nunique() == 2]


def runs_of(comparison, model):
    return [run for run in comparison.runs if run.model == model]


def test_the_summary_has_the_mean_and_the_sample_deviation(comparison):
    first, second = (run.result["test"]["auc"] for run in runs_of(comparison, "BPR"))
    assert comparison.summary.loc["BPR", "auc"][["mean", "std"]].tolist() == pytest.approx(
        [(first + second) / 2, abs(first - second) / 2**0.5]
    )


def test_the_saved_values_of_each_user_average_to_the_ranking_metrics(comparison):
    run = comparison.runs[0]
    by_user = load_file(run.folder / "scores.safetensors")
    for name in ("recall@5", "recall@20", "ndcg@100"):
        assert np.nanmean(by_user[name]) == pytest.approx(run.result["test"][name])
    liking = scored_rows(run).query("label == 1")["user"]
    assert np.flatnonzero(~np.isnan(by_user["recall@5"])).tolist() == sorted(set(liking))


def test_each_metric_is_tested_against_its_best_baseline_with_holms_correction(comparison):
    means = comparison.results.groupby("model")[comparison.metrics].mean()
    assert comparison.metrics == ["auc", "gauc", "f1", "recall@20", "ndcg@20"]
    for metric, tests in comparison.significance.groupby("metric"):
        best = means[metric].drop("RMCEN").idxmax()
        assert set(tests["baseline"]) == {best}
        assert tests["model"].tolist() == [model for model in MODELS if model != best]
        gaps = means[metric][tests["model"]] - means[metric][best]
        assert tests["difference"].tolist() == pytest.approx(gaps.tolist())
        by_seed = comparison.results.pivot(index="seed", columns="model", values=metric)
        expected = [ttest_rel(by_seed[model], by_seed[best]).pvalue for model in tests["model"]]
        assert tests["p_seeds"].tolist() == pytest.approx(np.nan_to_num(expected, nan=1))
        for name in ("p_users", "p_seeds"):
            ordered = tests.sort_values(name)
            holm = np.maximum.accumulate(ordered[name] * [3, 2, 1]).clip(upper=1)
            assert ordered[f"{name}_holm"].tolist() == pytest.approx(holm.tolist(), rel=1e-9)


def test_on_one_seed_the_test_over_users_is_the_paired_t_test(comparison):
    pair = [runs_of(comparison, model)[0] for model in ("RMCEN", "LightGCN")]
    tests = Comparison(comparison.folder, pair).significance.set_index("metric")
    expected = ttest_rel(*map(user_aucs, pair))
    # Users with rows of one label alone add to the degrees of freedom, and to nothing else.
    assert tests.loc["gauc", "p_users"] == pytest.approx(expected.pvalue, rel=0.15)
    assert np.isnan(tests.loc["gauc", "p_seeds"])


@pytest.mark.parametrize("metric", ["auc", "f1"])
def test_a_users_term_is_the_slope_of_the_metric_in_that_users_weight(comparison, metric):
    run = runs_of(comparison, "Pop")[0]  # Its scores are full of ties.
    rows = scored_rows(run)
    measure, column = (roc_auc_score, "score") if metric == "auc" else (f1_score, "chosen")
    terms = significance._Terms(run.saved, [metric]).of[metric]
    for user in rows["user"].unique()[:8]:
        above, below = (
            measure(rows["label"], rows[column], sample_weight=1 + step * (rows["user"] == user))
            for step in (1e-4, -1e-4)
        )
        assert terms[user] == pytest.approx((above - below) / 2e-4, abs=1e-9)


def test_the_interval_is_that_of_a_bootstrap_that_ranks_every_resample_again(comparison):
    test = comparison.significance.query("metric == 'auc' and model == 'RMCEN'").iloc[0]
    weights = np.random.default_rng(1).multinomial(60, [1 / 60] * 60, 3000)

    def resampled(run):
        rows = scored_rows(run)
        liked, other = (rows[rows["label"] == label] for label in (1, 0))
        wins = (np.sign(liked["score"].to_numpy()[:, None] - other["score"].to_numpy()) + 1) / 2
        left, right = weights[:, liked["user"] - 1], weights[:, other["user"] - 1]
        return (left @ wins * right).sum(1) / left.sum(1) / right.sum(1)

    ours, theirs = (
        np.mean([*map(resampled, runs_of(comparison, test[m]))], axis=0)
        for m in ("model", "baseline")
    )
    low, high = np.quantile(ours - theirs, [0.025, 0.975])
    assert [test["low"], test["high"]] == pytest.approx([low, high], abs=0.05 * (high - low))


def test_a_model_does_not_differ_from_itself(comparison):
    runs = runs_of(comparison, "BPR")
    twins = [Run(run.settings | {"model": "RMCEN"}, run.folder) for run in runs]
    tests = Comparison(comparison.folder, runs + twins).significance
    assert (
        tests[["difference", "low", "high", "p_users_holm", "p_seeds_holm"]].to_numpy().tolist()
        == [[0, 0, 0, 1, 1]] * 5
    )


def test_a_model_that_lacks_a_seed_is_paired_on_the_others(comparison):
    lost = runs_of(comparison, "RMCEN")[1]
    runs = [replace(run, error="Lost.") if run is lost else run for run in comparison.runs]
    tests = Comparison(comparison.folder, runs).significance.query("metric == 'auc'")
    assert tests["seeds"].tolist() == [1, 2, 2]
    on_first = comparison.results.query("seed == 1").set_index("model")["auc"]
    assert tests["difference"][0] == on_first["RMCEN"] - on_first[tests["baseline"][0]]


@pytest.mark.parametrize(
    ("values", "best"),
    [
        ({"many": [0.7, 0.7, 0.7], "one": [0.8, None, None]}, "one"),
        ({"one": [0.8, None, None], "many": [0.9, 0.1, 0.1]}, "many"),
        ({"one": [0.5, None, None], "A": [0.7, 0.7, 0.7], "B": [0.6, 0.8, 0.8]}, "B"),
        ({"apart": [0.9, None, None], "more": [None, 0.1, 0.1]}, "more"),
    ],
)
def test_baselines_are_ranked_on_the_seeds_that_they_share(values, best):
    assert significance._best(pd.DataFrame(values, dtype=float)) == best


def test_the_table_and_the_plots_say_that_some_models_have_fewer_seeds(comparison):
    runs = [run for run in comparison.runs if run.seed == 1 or run.model in ("RMCEN", "Pop")]
    uneven = Comparison(comparison.folder, runs)
    assert "Only seed 1: BPR; LightGCN." in tables.figures(uneven).notes
    assert plots.recall_at_k(uneven).axes[0].get_title().endswith("over up to 2 seeds")
    assert not any("Only" in note for note in tables.figures(comparison).notes)


def test_the_plots_show_the_summarys_figures(comparison):
    summary = comparison.summary
    for plot, x, y in [
        (
            plots.recall_at_k,
            lambda row: [5, 10, 20, 50, 100],
            [f"recall@{k}" for k in (5, 10, 20, 50, 100)],
        ),
        (plots.accuracy_vs_time, lambda row: [row["train_seconds"]], ["auc"]),
    ]:
        figure = plot(comparison)
        names = [text.get_text() for text in figure.legends[0].get_texts()]
        assert sorted(names) == sorted(MODELS)
        for name, bars in zip(names, figure.axes[0].containers, strict=True):
            row = summary.xs("mean", axis=1, level=1).loc[name]
            assert bars.lines[0].get_xydata().T.tolist() == [x(row), row[y].tolist()]


def test_the_page_is_self_contained_and_users_text_stays_text(comparison):
    runs = [Run(run.settings | {"dataset": NASTY}, run.folder) for run in comparison.runs]
    runs += [Run(runs[0].settings | {"model": "KGIN"}, Path(), NASTY)]
    write_reports(Comparison(comparison.folder, runs))
    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = texts.append
    parser.feed((comparison.folder / "report.html").read_text(encoding="utf-8"))
    links = [value for _, of_tag in tags for key, value in of_tag.items() if key in ("src", "href")]
    assert [link[:27] for link in links] == ["data:image/png;base64,iVBOR"] * 2
    assert not {"b", "script", "link"} & {tag for tag, _ in tags}
    assert {f"Models compared on {NASTY}", f"KGIN failed: {NASTY}", "failed"} <= set(texts)
    assert any(
        re.fullmatch(rf"{comparison.summary.loc['Pop', ('auc', 'mean')]:.4f} ± 0\.\d{{4}}", t)
        for t in texts
    )
    assert (comparison.folder / "recall_at_k.pdf").read_bytes().startswith(b"%PDF")


TABLE = Table(
    "On a_b",
    ["Model", "AUC", "p"],
    [["A", Bold("0.5 ± 0.1*"), "[-0.25, x-1]"], ["Long", NASTY, "007"]],
    ["* a < b"],
)


def test_a_table_as_text():
    assert markup.plain(TABLE).splitlines() == [
        *("On a_b", "", "Model    AUC              p", "-------  ---------------  ------------"),
        *("A        0.5 ± 0.1*       [-0.25, x-1]", f"Long     {NASTY}  007", "* a < b"),
    ]


def test_a_table_as_markdown():
    assert [re.sub(r"([ -])\1+", r"\1", line) for line in markup.markdown(TABLE).splitlines()] == [
        *(r"### On a\_b", "", "| Model | AUC | p |", "|-|-|-|"),
        r"| A | **0.5 ± 0.1**\* | [-0.25, x-1] |",
        *(r"| Long | =\<b\>\&\_%\|\$x^\$\\[\* | 007 |", "", r"\* a \< b"),
    ]


@pytest.mark.parametrize(
    "as_html",
    [markup.html_grid, lambda table: MarkdownIt().enable("table").render(markup.markdown(table))],
    ids=["HTML", "Markdown"],
)
def test_a_reader_sees_each_cell_as_it_was_written(as_html):
    rows = [[NASTY, Bold(NASTY)], ["[a](b)\n\n# c", "\x1b[1m"], ["1e3", "0.50"]]
    page = ElementTree.fromstring(f"<p>{as_html(Table('', [NASTY, 'b'], rows, []))}</p>")
    assert [["".join(cell.itertext()) for cell in row] for row in page.iter("tr")] == [
        *([NASTY, "b"], [NASTY, NASTY], ["[a](b)  # c", r"\x1b[1m"], ["1e3", "0.50"])
    ]
    assert [each.tag for each in page.findall(".//td/*")] == ["strong"]


def test_a_table_as_latex():
    lines = markup.latex(TABLE).splitlines()
    assert lines[2] == r"\caption{On a\_b. {*} a \textless{} b}"
    assert lines[8:10] == [
        r"A & \textbf{0.5 $\pm$ 0.1{*}} & {[}$-$0.25, x-1{]} \\",
        r"Long & =\textless{}b\textgreater{}\&\_\%\textbar{}\$x"
        r"\textasciicircum{}\$\textbackslash{}{[}{*} & 007 \\",
    ]


def test_a_csv_cell_is_no_formula_and_a_number_stays_one():
    write_csv(
        pd.DataFrame({"text": ["=1+1", "@a", "b", None], "number": [-1.5, 2, 3, 4]}), Path("t")
    )
    assert Path("t").read_text() == "text,number\n'=1+1,-1.5\n'@a,2.0\nb,3.0\n,4.0\n"

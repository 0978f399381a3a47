"""Make the tables and plots of docs/results.md from the files in experiments/results/.

    python experiments/render.py [STUDY=FOLDER ...]

Each STUDY=FOLDER, such as ablation=runs/ablation, first takes over the results in that folder.
Times and memory are left out: they depend on what else the machine was doing.
"""

import re
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import yaml
from matplotlib.figure import Figure
from scipy.stats import t as student

from recbole_rmcen.evaluation.titles import metric_title
from recbole_rmcen.studies.reports.comparison import COSTS
from recbole_rmcen.studies.reports.effects import effects
from recbole_rmcen.studies.roles import CONTENDERS

RESULTS = Path(__file__).with_name("results")
PAGE = Path(__file__).parents[1] / "docs" / "results.md"
DATASETS = {"lastfm": "Last.FM", "book-crossing": "Book-Crossing", "ml-1m": "MovieLens-1M"}
STATED_GAINS = {"Last.FM": 0.0133, "Book-Crossing": 0.0131, "MovieLens-1M": 0.0028}
"""Of RMCEN's AUC over the best baseline's, from section 5.4.1 of the paper."""
_STABLE = 0.01


class Claim(NamedTuple):
    text: str
    study: str
    variant: str
    sign: int
    """Of the variant's difference, if the claim is true. 0: it is smaller than `_STABLE`."""
    metric: str = "auc"


CLAIMS = [
    Claim("5.4.1: RMCEN has the best AUC", "comparison", "", 1),
    Claim("5.4.1: and the best F1", "comparison", "", 1, "f1"),
    Claim("5.4.2: and the best Recall@20", "comparison", "", 1, "recall@20"),
    Claim("5.5: worse with no contrastive term", "ablation", "no contrastive term", -1),
    Claim("5.5: worse with no attention", "ablation", "no attention", -1),
    Claim("5.5: worse with no term for items", "ablation", "no contrastive term for items", -1),
    Claim("5.5: worse with no term for users", "ablation", "no contrastive term for users", -1),
    Claim("5.5: worse with dropout views", "ablation", "dropout views", -1),
    Claim("5.6.1: ε = 0 is worse than .1", "sensitivity", "noise_eps=0", -1),
    Claim("5.6.1: ε = .2 is worse than .1", "sensitivity", "noise_eps=0.2", -1),
    Claim("5.6.2: τ = .25 is worse than .15", "sensitivity", "temperature=0.25", -1),
    Claim("5.6.3: L = 2 is better than 1", "sensitivity", "n_layers=2", 1),
    Claim("5.6.4: d = 8 is worse than 64", "sensitivity", "embedding_size=8", -1),
    Claim("5.6.4: d = 128 overfits", "sensitivity", "embedding_size=128", -1),
    Claim("5.7: stable with half the rows", "sparsity", "drop_interactions=0.5", 0),
    Claim("5.4.1: worse with no KG", "knowledge", "kg=none", -1),
]


def take_over(study: str, folder: Path) -> None:
    for tests in folder.rglob("significance.csv"):
        runs = pd.read_csv(tests.with_name("results.csv"))
        config = tests.parent / runs["run"].dropna().iloc[0] / "config.yaml"
        home = RESULTS / study / yaml.safe_load(config.read_text())["dataset"]
        home.mkdir(parents=True, exist_ok=True)
        kept = runs.drop(columns=[*COSTS, "epoch_seconds", "run"])
        for name, table in {"results": kept, "significance": pd.read_csv(tests)}.items():
            table.to_csv(home / f"{name}.csv", index=False, float_format="%.6g")


def read(study: str, name: str) -> dict[str, pd.DataFrame]:
    paths = {title: RESULTS / study / key / f"{name}.csv" for key, title in DATASETS.items()}
    return {title: pd.read_csv(path) for title, path in paths.items() if path.exists()}


def markdown(header: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    header = list(header)
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def short(text: str) -> str:
    return re.sub(r"\b0\.", ".", text)


def names(runs: pd.DataFrame) -> pd.Series:
    return (
        runs["model"] + (", " + runs["variant"]).fillna("") if "variant" in runs else runs["model"]
    )


def mean(values: pd.Series) -> str:
    return short(f"{values.mean():.4f}" + f" ± {values.std():.4f}" * (len(values) > 1))


def interval(estimate: float, low: float, high: float) -> str:
    return short(f"{estimate:+.4f} [{low:+.4f}, {high:+.4f}]")


def verdict(low: float, high: float, sign: int) -> str:
    if sign == 0:
        return verdict(low + _STABLE, high + _STABLE, 1)
    if low <= 0 <= high:
        return "within noise"
    return "**holds**" if low * sign > 0 else "**does not hold**"


def claims() -> str:
    def tested(claim: Claim, dataset: str) -> str:
        if (tests := read(claim.study, "significance").get(dataset)) is None:
            return "not tested"
        name = ", ".join(filter(None, ["RMCEN", claim.variant]))
        tests = tests[tests["metric"] == claim.metric].set_index("model")
        gap, low, high = tests.loc[name, ["difference", "low", "high"]]
        return f"{verdict(low, high, claim.sign)}: {interval(gap, low, high)}"

    def suppressed(dataset: str) -> str:
        if (runs := read("knowledge", "results").get(dataset)) is None:
            return "not tested"
        gaps = runs.query("model == 'RMCEN' and false_triples == 1")["attention_auc"] - 0.5
        low, high = student.interval(0.95, len(gaps) - 1, gaps.mean(), gaps.sem())
        return f"{verdict(low, high, 1)}: {interval(gaps.mean(), low, high)}"

    titles = DATASETS.values()
    rows = [[claim.text, *(tested(claim, dataset) for dataset in titles)] for claim in CLAIMS]
    rows.append(["5.5: attention suppresses noise", *map(suppressed, titles)])
    return markdown(["section and claim", *titles], rows)


def comparison() -> str:
    metrics, tables = ["auc", "gauc", "f1", "f1_at_half", "recall@20", "ndcg@20"], []
    for dataset, runs in read("comparison", "results").items():
        rows = [
            [model, str(len(own)), *(mean(own[metric]) for metric in metrics)]
            for model, own in sorted(runs.groupby("model"), key=lambda pair: -pair[1]["auc"].mean())
        ]
        tables.append(markdown([dataset, "seeds", *map(metric_title, metrics)], rows))
    return "\n\n".join(tables)


def gains() -> str:
    rows, all_runs = [], read("comparison", "results")
    for dataset, tests in read("comparison", "significance").items():
        tests = tests.query("metric == 'auc'").set_index("model")
        best = tests.at["RMCEN", "baseline"]
        scale = all_runs[dataset].groupby("model")["auc"].mean()[best]
        ours = tests.loc[["RMCEN", "RMCENPlus"], ["difference", "low", "high"]] / scale
        measured = (f"{gap:+.2%} [{low:+.2%}, {high:+.2%}]" for gap, low, high in ours.to_numpy())
        rows.append([dataset, best, f"{STATED_GAINS[dataset]:+.2%}", *measured])
    header = ["data set", "our best baseline", "RMCEN, as published", "RMCEN", "RMCENPlus"]
    return markdown(header, rows)


def published() -> str:
    rows, all_runs = [], read("comparison", "results")
    for figure in pd.read_csv(RESULTS.with_name("published.csv")).itertuples():
        dataset = DATASETS[figure.dataset]
        ours = all_runs[dataset].groupby("model")[["auc", "f1_at_half"]].mean().loc[figure.model]
        pairs = (figure.auc, ours["auc"]), (figure.f1, ours["f1_at_half"])
        cells = [short(f"{x:.3f}") if pd.notna(pair[0]) else "" for pair in pairs for x in pair]
        rows.append([dataset, figure.model, *cells, figure.paper])
    figures = ["published AUC", "ours", "published F1", "our `f1_at_half`"]
    return markdown(["data set", "model", *figures, "paper"], rows)


def variants(study: str) -> str:
    tables, metrics = [], ["auc", "recall@20"]
    for dataset, runs in read(study, "results").items():
        tests = read(study, "significance")[dataset].set_index(["model", "metric"])
        rows = []
        for name, own in runs.groupby(names(runs), sort=False):
            rows.append([name])
            for metric in metrics:
                is_tested = (name, metric) in tests.index
                found = (
                    tests.loc[(name, metric), ["difference", "low", "high"]] if is_tested else ()
                )
                rows[-1] += [mean(own[metric]), interval(*found) if is_tested else ""]
        seeds = runs["seed"].nunique()
        title = f"{dataset}, {seeds} seed{'s' * (seeds > 1)}"
        tables.append(markdown([title, "AUC", "change", "Recall@20", "change"], rows))
    return "\n\n".join(tables)


def attention() -> str:
    columns = ["attention_true", "attention_false", "attention_auc"]
    rows = [
        [dataset, f"{share:.0%}", *(mean(own[column]) for column in columns)]
        for dataset, runs in read("knowledge", "results").items()
        for share, own in runs.query("model == 'RMCEN'")
        .dropna(subset=columns)
        .groupby("false_triples")
    ]
    header = ["false triples", "weight of true", "weight of false", "true outweighs false"]
    return markdown(["data set", *header], rows)


BLOCKS: dict[str, Callable[[], str]] = {
    "claims": claims,
    "comparison": comparison,
    "gains": gains,
    "published": published,
    "attention": attention,
}


def rendered(page: str) -> str:
    def block(match: re.Match[str]) -> str:
        content = BLOCKS[match[1]]() if match[1] in BLOCKS else variants(match[1])
        return f"<!-- {match[1]} -->\n{content}\n<!-- end -->"

    return re.sub(r"<!-- (\w+) -->\n.*?<!-- end -->", block, page, flags=re.S)


def recall_at_k(runs: pd.DataFrame, title: str) -> Figure:
    ks = [5, 10, 20, 50, 100]
    means = runs.groupby("model")[[f"recall@{k}" for k in ks]].mean()
    order = means["recall@20"].sort_values(ascending=False).index
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.add_subplot(xscale="log", xlabel="K", ylabel="Test Recall@K", title=title)
    named = list(dict.fromkeys([*CONTENDERS, *order[:5], "Pop"]))
    for model in named:
        axes.plot(ks, means.loc[model], marker="o", markersize=4, label=model)
    rest = axes.plot(ks, means.drop(named).T, color="lightgrey", linewidth=1, zorder=1)
    rest[0].set_label(f"{len(rest)} others")
    axes.set_xticks(ks, [str(k) for k in ks])
    axes.minorticks_off()
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    return figure


def main() -> None:
    for argument in sys.argv[1:]:
        study, _, folder = argument.partition("=")
        take_over(study, Path(folder))
    PAGE.write_text(rendered(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
    (plots := PAGE.with_name("plots")).mkdir(exist_ok=True)
    keys = {title: key for key, title in DATASETS.items()}
    for dataset, runs in read("comparison", "results").items():
        recall_at_k(runs, dataset).savefig(plots / f"comparison-{keys[dataset]}.png", dpi=110)
    for study in ("sensitivity", "sparsity", "knowledge"):
        for dataset, tests in read(study, "significance").items():
            figure = effects(tests, ["auc", "recall@20"], dataset)
            figure.savefig(plots / f"{study}-{keys[dataset]}.png", dpi=90)


if __name__ == "__main__":
    main()

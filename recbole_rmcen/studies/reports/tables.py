"""What the tables of a comparison say. `markup` decides how they look."""

import pandas as pd

from recbole_rmcen.evaluation.titles import metric_title
from recbole_rmcen.studies.reports.comparison import Comparison
from recbole_rmcen.studies.reports.markup import Bold, Table, plain
from recbole_rmcen.studies.reports.significance import FEWEST_USERS, LEVEL, N_RESAMPLES
from recbole_rmcen.studies.tuning.budget import tuning_budgets


def as_text(comparison: Comparison) -> str:
    return "\n".join(map(plain, tables(comparison)))


def tables(comparison: Comparison) -> list[Table]:
    return [
        figures(comparison),
        *new_users(comparison),
        *differences(comparison, comparison.lead_metrics),
        *knowledge(comparison),
    ]


def figures(comparison: Comparison) -> Table:
    summary, metrics, tests = comparison.summary, comparison.metrics, comparison.significance
    ahead = tests[(tests["p_users_holm"] < LEVEL) & (tests["difference"] > 0)]
    starred = set(zip(ahead["model"], ahead["metric"], strict=True))
    header = ["Model", *map(metric_title, metrics), "Train (s)", "Rank (s)", "Peak (MiB)", "Trials"]
    rows = []
    for model, figure in summary.iterrows():
        row = [comparison.label(model)]
        if figure["auc", "count"]:
            for metric in metrics:
                text = _mean_and_deviation(figure[metric]) + "*" * ((model, metric) in starred)
                is_best = figure[metric, "mean"] == summary[metric, "mean"].max()
                row.append(Bold(text) if is_best else text)
            row += [
                f"{figure['train_seconds', 'mean']:.1f}",
                f"{figure['rank_seconds', 'mean']:.2f}",
            ]
            row += [f"{figure['peak_rss_mb', 'max']:.0f}"]
            row += [str(comparison.settings[model]["tuning_trials"])]
        else:
            row.append("failed")
        rows.append(row + [""] * (len(header) - len(row)))
    seeds = ", ".join(map(str, comparison.seeds))
    over = "mean ± standard deviation over seeds" if len(comparison.seeds) > 1 else "seed"
    rival = "the model that it varies" if comparison.varied else "the best baseline"
    notes = [f"* Better than {rival}, with p < {LEVEL} over users."] * bool(starred)
    title = f"{comparison.protocol['dataset']}: test metrics, {over} {seeds}"
    notes = [comparison.split, *comparison.histories, *notes, *_caveats(comparison)]
    return Table(title, header, rows, notes)


def new_users(comparison: Comparison) -> list[Table]:
    """Of those who first appear after the cut, if there are any."""
    metrics = [name for name in comparison.metrics if f"new_users_{name}" in comparison.results]
    if not metrics:
        return []
    columns = [f"new_users_{name}" for name in metrics]
    rows = [
        [
            comparison.label(name),
            f"{own['new_users', 'max']:,.0f}",
            *(_mean_and_deviation(own[key]) for key in columns),
        ]
        for name, own in comparison.over_seeds(["new_users", *columns]).iterrows()
        if own["new_users", "count"]
    ]
    note = (
        "They are in no other table. A model that can take a history gets what they did before "
        "the test, which may be nothing. The others give the most popular items."
    )
    header = ["Model", "Users", *map(metric_title, metrics)]
    return [Table("Users who first appear after the cut", header, rows, [note])]


def differences(comparison: Comparison, metrics: list[str]) -> list[Table]:
    found = []
    header = ["Model", "Difference", f"{1 - LEVEL:.0%} interval", "p, users", "p, seeds"]
    groups = comparison.significance.groupby(["metric", "baseline"], sort=False)
    for (metric, baseline), tests in groups:
        rows = [
            [
                comparison.label(test.model),
                f"{test.difference:+.4f}",
                _interval(test.low, test.high),
                *map(_p_value, (test.p_users_holm, test.p_seeds_holm)),
            ]
            for test in tests.itertuples()
        ]
        if metric in metrics:
            which = "" if comparison.varied else "the best baseline, "
            title = f"{metric_title(metric)} against {which}{comparison.usual_label(baseline)}"
            found.append(Table(title, header, rows, [comparison.split]))
    if found:
        found[-1].notes.append(
            f"Intervals are from {N_RESAMPLES:,} resamples of the users. The p-values are of "
            "paired t-tests, with Holm's correction within each metric."
        )
    return found


def knowledge(comparison: Comparison) -> list[Table]:
    """What the runs with a changed KG say, in words."""
    found, tests = [], comparison.significance
    names = tests["metric"]
    is_shown = names.str.fullmatch("auc|recall@.*") | (names == comparison.metrics[0])
    rows = [
        [
            comparison.usual_label(test.baseline),
            metric_title(test.metric),
            "no KG" if how == "none" else "a shuffled KG",
            f"{-test.difference:+.4f} {_interval(-test.high, -test.low)}",
            _verdict(-test.high, -test.low),
        ]
        for test in tests[is_shown].itertuples()
        for how in ("none", "shuffled")
        if comparison.run_of[test.model].varied == {"kg": how}
    ]
    if rows:
        header = ["Model", "Metric", "Against", f"Gain, {1 - LEVEL:.0%} interval", "Verdict"]
        found.append(Table("Does the KG help?", header, rows, [comparison.split]))
    if "attention_auc" in comparison.results:
        columns = ["attention_true", "attention_false", "attention_auc"]
        rows = [
            [comparison.label(name), *(_mean_and_deviation(own[key]) for key in columns)]
            for name, own in comparison.over_seeds(columns).iterrows()
            if own["attention_auc", "count"]
        ]
        header = ["Model", "Weight of true", "Weight of false", "True outweighs false"]
        note = "The last is the chance of that for a random pair: 0.5 means no suppression."
        found.append(
            Table("Does attention suppress false triples?", header, rows, [comparison.split, note])
        )
    return found


def _caveats(comparison: Comparison) -> list[str]:
    survivors = {run.name for run in comparison.finished}
    faults = (
        f"{comparison.label(run.name)} "
        f"{f'lacks seed {run.seed}' if run.name in survivors else 'failed'}: {run.error}"
        for run in comparison.runs
        if run.error
    )
    notes = list(dict.fromkeys(faults))
    notes += _fewer_seeds(comparison)
    tests = comparison.significance
    if untested := tests["metric"][tests["p_users"].isna()].unique().tolist():
        notes.append(
            f"Fewer than {FEWEST_USERS} users count in {', '.join(map(metric_title, untested))}, "
            "which is too few to tell a difference from chance."
        )
    if len(tuning_budgets(list(comparison.settings.values()))) > 1:
        notes.append("The models had different numbers of tuning trials, so this is no fair test.")
    if comparison.results["threads"].nunique() > 1:
        notes.append("The runs had different numbers of threads, so their times do not compare.")
    if len(comparison.versions) > 1:
        notes.append("The runs were made with different versions of the software.")
    return notes


def _fewer_seeds(comparison: Comparison) -> list[str]:
    """Of the rows that were never meant to have all seeds."""
    by_seeds: dict[str, list[str]] = {}
    for name in comparison.models:
        seeds = [str(run.seed) for run in comparison.runs if run.name == name]
        if len(seeds) < len(comparison.seeds):
            text = f"seed{'s' * (len(seeds) > 1)} {', '.join(seeds)}"
            by_seeds.setdefault(text, []).append(comparison.label(name))
    return [f"Only {seeds}: {'; '.join(labels)}." for seeds, labels in by_seeds.items()]


def _mean_and_deviation(figure: pd.Series) -> str:
    if pd.isna(figure["mean"]):
        return "n/a"
    return f"{figure['mean']:.4f}" + (f" ± {figure['std']:.4f}" if figure["count"] > 1 else "")


def _interval(low: float, high: float) -> str:
    return "n/a" if pd.isna(low) else f"[{low:+.4f}, {high:+.4f}]"


def _verdict(low: float, high: float) -> str:
    if pd.isna(low):
        return "too few users"
    return "it helps" if low > 0 else "it harms" if high < 0 else "within noise"


def _p_value(p: float) -> str:
    if pd.isna(p):
        return "n/a"
    return "< 0.001" if p < 0.001 else f"{p:.3f}"

"""The plot of what each variant changes, with its interval."""

import pandas as pd
from matplotlib.figure import Figure

from recbole_rmcen.evaluation.titles import metric_title
from recbole_rmcen.studies.reports.comparison import Comparison


def of_comparison(comparison: Comparison) -> Figure:
    tests = comparison.significance
    labelled = tests.assign(model=tests["model"].map(comparison.label))
    return effects(labelled, comparison.lead_metrics, comparison.protocol["dataset"])


def effects(tests: pd.DataFrame, metrics: list[str], title: str) -> Figure:
    """`tests` has the columns of significance.csv."""
    names = list(dict.fromkeys(tests["model"]))
    figure = Figure(figsize=(9, 1.3 + 0.28 * len(names)), layout="constrained")
    panels = figure.subplots(1, len(metrics), sharey=True, squeeze=False)[0]
    for axes, metric in zip(panels, metrics, strict=True):
        own = tests[tests["metric"] == metric]
        places = own["model"].map(names.index)
        axes.axvline(0, color="grey", linewidth=0.8)
        axes.hlines(places, own["low"], own["high"], color="black", linewidth=1)
        axes.plot(own["difference"], places, "o", color="black", markersize=4)
        axes.set_xlabel(f"Change in test {metric_title(metric)}")
        axes.locator_params("x", nbins=5)
        axes.grid(alpha=0.3)
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].set_yticks(range(len(names)), names, parse_math=False)
    panels[0].set_ylim(len(names) - 0.5, -0.5)
    figure.suptitle(f"{title}: 95% intervals over users", parse_math=False, fontsize="medium")
    return figure

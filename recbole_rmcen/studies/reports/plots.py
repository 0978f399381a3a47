"""The two plots of a comparison."""

from typing import Any

from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter, NullLocator

from recbole_rmcen.evaluation.titles import metric_title
from recbole_rmcen.studies.reports.comparison import Comparison

# Ten colours and seven markers repeat together only after seventy models.
_COLOURS = [colormaps["tab10"](number) for number in range(10)]
_MARKERS = "os^DvPX"


def recall_at_k(comparison: Comparison) -> Figure:
    """Recall, or the first ranking metric where Recall was not asked for."""
    summary, ks = comparison.summary, sorted(set(comparison.protocol["topk"]))
    ranked = [name.partition("@")[0] for name, _ in summary if name.endswith(f"@{ks[-1]}")]
    metric = "recall" if "recall" in ranked else ranked[0]
    figure, axes = _canvas(comparison, "K", f"Test {metric_title(metric)}@K")
    drawn = {}
    for model in _best_first(comparison, f"{metric}@{ks[-1]}"):
        mean, spread = (
            [summary.at[model, (f"{metric}@{k}", of)] for k in ks] for of in ("mean", "std")
        )
        drawn[model] = axes.errorbar(ks, mean, spread, **_style(comparison, model))
    axes.set_xticks(ks, [str(k) for k in ks])
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_ylim(bottom=0)
    _add_legend(comparison, figure, drawn)
    return figure


def accuracy_vs_time(comparison: Comparison) -> Figure:
    metric, x_title = comparison.metrics[0], "Training time (s), validation included"
    figure, axes = _canvas(comparison, x_title, f"Test {metric_title(metric)}")
    drawn = {}
    for model in _best_first(comparison, metric):
        row, style = comparison.summary.loc[model], _style(comparison, model)
        style.update(markersize=8, linestyle="none", yerr=row[metric, "std"])
        drawn[model] = axes.errorbar(row["train_seconds", "mean"], row[metric, "mean"], **style)
    plain = FuncFormatter(lambda value, _: f"{value:g}")
    low, high = axes.get_xlim()
    axes.xaxis.set_major_formatter(plain)
    axes.xaxis.set_minor_formatter(plain if high < 10 * low else NullFormatter())
    _add_legend(comparison, figure, drawn)
    return figure


def _canvas(comparison: Comparison, x_title: str, y_title: str) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(7, 4.4), layout="constrained")
    axes = figure.add_subplot(xscale="log", xlabel=x_title, ylabel=y_title)
    counts = comparison.summary["auc", "count"]
    most = f"{'up to ' * (counts.nunique() > 1)}{counts.max()}"
    over = f": mean ± standard deviation over {most} seeds" if counts.max() > 1 else ""
    axes.set_title(comparison.protocol["dataset"] + over, parse_math=False, fontsize="medium")
    axes.grid(alpha=0.3)
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def _best_first(comparison: Comparison, metric: str) -> list[str]:
    return list(comparison.summary[metric, "mean"].dropna().sort_values(ascending=False).index)


def _style(comparison: Comparison, model: str) -> dict[str, Any]:
    number, stressed = comparison.models.index(model), model in comparison.contenders
    return {
        "color": "black" if stressed else _COLOURS[number % len(_COLOURS)],
        "marker": _MARKERS[number % len(_MARKERS)],
        "markersize": 5,
        "linewidth": 2 if stressed else 1,
        "elinewidth": 0.8,
        "capsize": 2,
        "zorder": 3 if stressed else 2,
    }


def _add_legend(comparison: Comparison, figure: Figure, drawn: dict[str, Any]) -> None:
    lines = [bars.lines[0] for bars in drawn.values()]
    legend = figure.legend(lines, [""] * len(lines), loc="outside right center", frameon=False)
    for text, model in zip(legend.get_texts(), drawn, strict=True):
        text.set(text=comparison.label(model), parse_math=False)

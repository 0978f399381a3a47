"""An explanation as a picture."""

import textwrap
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from recbole_rmcen.core.errors import UserError
from recbole_rmcen.recommender.summary import largest, title

_FORMATS = (".png", ".pdf", ".svg")
_WIDTH, _MOST_BARS = 60, 100


def save_plot(parts: pd.DataFrame, top: int, path: Path) -> None:
    if path.suffix.lower() not in _FORMATS:
        raise UserError(f"The name of the plot, {path}, should end in {' or '.join(_FORMATS)}.")
    draw(parts, top).savefig(path, dpi=150)


def draw(parts: pd.DataFrame, top: int) -> Figure:
    paths, values = zip(*largest(parts, min(top, _MOST_BARS)), strict=True)
    figure = Figure(figsize=(9, 1.2 + 0.5 * len(values)), layout="constrained")
    axes = figure.add_subplot(xlabel="Contribution to the score")
    colours = ["tab:blue" if value > 0 else "tab:red" for value in values]
    axes.bar_label(axes.barh(range(len(values)), values, color=colours), fmt="%+.3f", padding=3)
    labels = [textwrap.fill(path, _WIDTH, max_lines=3, placeholder=" …") for path in paths]
    axes.set_yticks(range(len(values)), labels, parse_math=False, fontsize="small")
    axes.invert_yaxis()
    axes.axvline(0, color="black", linewidth=0.8)
    axes.use_sticky_edges = False
    axes.margins(x=0.2)
    axes.spines[["top", "right"]].set_visible(False)
    figure.suptitle(textwrap.fill(title(parts), 2 * _WIDTH, max_lines=1), parse_math=False)
    return figure

"""The files that a comparison leaves in its folder."""

from collections.abc import Callable
from io import BytesIO
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure

from recbole_rmcen.core.errors import UserError
from recbole_rmcen.core.escaping import printable
from recbole_rmcen.files.run_folder import write_whole
from recbole_rmcen.studies.output import OF_VARIANTS, REPORTS, write_csv
from recbole_rmcen.studies.reports import effects, markup, plots, tables
from recbole_rmcen.studies.reports.comparison import Comparison
from recbole_rmcen.studies.reports.page import page


def _plots(comparison: Comparison) -> dict[str, Callable[[Comparison], Figure]]:
    drawn = {"recall_at_k": plots.recall_at_k, "accuracy_vs_time": plots.accuracy_vs_time}
    has_effects = comparison.varied and len(comparison.significance)
    return {"effects": effects.of_comparison, **drawn} if has_effects else {**drawn}


def write_reports(comparison: Comparison) -> None:
    folder = comparison.folder
    for name in (*REPORTS, *OF_VARIANTS):  # None may outlive the results that it was made from.
        (folder / name).unlink(missing_ok=True)
    write_csv(comparison.results, folder / "results.csv")
    if not comparison.finished:
        reasons = dict.fromkeys(f"{run.name}: {run.error}" for run in comparison.runs)
        raise UserError("\n".join(["No run finished.", *reasons]))
    write_csv(comparison.significance.assign(split=comparison.split), folder / "significance.csv")

    shown = tables.tables(comparison)
    _write(folder / "table.md", *map(markup.markdown, shown))
    _write(folder / "table.tex", "% \\usepackage{booktabs,adjustbox}", *map(markup.latex, shown))
    pngs = {}
    with rc_context({"pdf.fonttype": 42}):  # Publishers refuse the default, Type 3 fonts.
        for name, plot in _plots(comparison).items():
            figure = plot(comparison)
            figure.supxlabel(comparison.split, fontsize="small", color="dimgrey")
            pngs[name] = _image(figure, format="png", dpi=200)
            write_whole(folder / f"{name}.png", pngs[name])
            write_whole(folder / f"{name}.pdf", _image(figure, format="pdf"))
    _write(folder / "report.html", page(comparison, pngs))


def _image(figure: Figure, **options: Any) -> bytes:
    figure.savefig(content := BytesIO(), **options)
    return content.getvalue()


def _write(path: Path, *parts: str) -> None:
    write_whole(path, printable("\n".join(parts)).encode())

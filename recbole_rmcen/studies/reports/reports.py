"""The files that a comparison leaves in its folder."""

from base64 import b64encode
from collections.abc import Callable, Set
from pathlib import Path

import yaml
from jinja2 import Environment, StrictUndefined
from matplotlib import rc_context
from matplotlib.figure import Figure

from recbole_rmcen.core.errors import UserError
from recbole_rmcen.core.escaping import printable
from recbole_rmcen.plugin.config.files import Settings
from recbole_rmcen.plugin.config.schema import INERT_KEYS, PROTOCOL_KEYS
from recbole_rmcen.studies.reports import effects, markup, plots, tables
from recbole_rmcen.studies.reports.results import Comparison
from recbole_rmcen.studies.study import OF_VARIANTS, REPORTS, write_csv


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
    with rc_context({"pdf.fonttype": 42}):  # Publishers refuse the default, Type 3 fonts.
        for name, plot in _plots(comparison).items():
            figure = plot(comparison)
            figure.supxlabel(comparison.split, fontsize="small", color="dimgrey")
            figure.savefig(folder / f"{name}.png", dpi=200)
            figure.savefig(folder / f"{name}.pdf")
    _write(folder / "report.html", _page(comparison))


def as_text(comparison: Comparison) -> str:
    return "\n".join(map(markup.plain, tables.tables(comparison)))


def _page(comparison: Comparison) -> str:
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.tests["bold"] = lambda cell: isinstance(cell, markup.Bold)
    template = Path(__file__).with_name("report.html").read_text(encoding="utf-8")
    shared = PROTOCOL_KEYS - INERT_KEYS - {"seed", *comparison.varied}
    return environment.from_string(template).render(
        dataset=comparison.protocol["dataset"],
        figures=tables.figures(comparison),
        differences=tables.differences(comparison, comparison.metrics),
        knowledge=tables.knowledge(comparison),
        plots={
            name.replace("_", " "): b64encode(
                (comparison.folder / f"{name}.png").read_bytes()
            ).decode()
            for name in _plots(comparison)
        },
        settings={"Shared by all models": _yaml(comparison.protocol, shared)}
        | {
            comparison.label(model): _yaml(own, own.keys() - shared - INERT_KEYS - {"seed"})
            for model, own in comparison.settings.items()
        },
        hashes=dict.fromkeys((run.seed, run.result["data_sha256"]) for run in comparison.finished),
        versions=comparison.versions,
    )


def _yaml(settings: Settings, keys: Set[str]) -> str:
    # A model's name may hold a path of this machine, and a page is for sharing.
    chosen = {key: value for key, value in settings.items() if key in keys and key != "model"}
    return yaml.safe_dump(chosen, sort_keys=False, allow_unicode=True)


def _write(path: Path, *parts: str) -> None:
    path.write_text(printable("\n".join(parts)), encoding="utf-8")

"""report.html: one page that needs no other file."""

from base64 import b64encode
from collections.abc import Set
from pathlib import Path

import yaml
from jinja2 import Environment, StrictUndefined

from recbole_rmcen.plugin.config.files import Settings
from recbole_rmcen.plugin.config.schema import INERT_KEYS, PROTOCOL_KEYS
from recbole_rmcen.studies.reports import markup, tables
from recbole_rmcen.studies.reports.comparison import Comparison


def page(comparison: Comparison, pngs: dict[str, bytes]) -> str:
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.filters["grid"] = markup.html_grid
    template = Path(__file__).with_name("report.html").read_text(encoding="utf-8")
    shared = PROTOCOL_KEYS - INERT_KEYS - {"seed", *comparison.varied}
    return environment.from_string(template).render(
        dataset=comparison.protocol["dataset"],
        figures=tables.figures(comparison),
        new_users=tables.new_users(comparison),
        differences=tables.differences(comparison, comparison.metrics),
        knowledge=tables.knowledge(comparison),
        plots={name.replace("_", " "): b64encode(png).decode() for name, png in pngs.items()},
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

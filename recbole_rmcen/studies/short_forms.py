"""Short forms of an experiment on one data set. `options` are those of `run_experiment`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from recbole_rmcen.plugin.config.files import ConfigFiles, Settings
from recbole_rmcen.plugin.config.resolve import Sources, is_by_time
from recbole_rmcen.studies.engine import run_experiment
from recbole_rmcen.studies.experiment import shipped
from recbole_rmcen.studies.roles import DEFAULT_MODEL, DEFAULT_MODELS, DEFAULT_MODELS_BY_TIME


def compare(
    out: str | Path | None = None,
    config_files: ConfigFiles = (),
    *,
    models: str | Sequence[Any] | None = None,
    **options: Any,
) -> Any:
    """Train each of `models` on some seeds, and write the reports. Returns a `Comparison`.

    The default models are those of properties/roles.yaml for the data's kind of split.
    `seeds` is a list, or how many to count from `seed` or else from 1. `tune` first gives each
    model that many trials. Calling it again with the same `out` runs only what is missing, has
    failed or has changed. With `dry_run`, it returns a table of the runs.
    """
    if models is None:
        # All models share the split, and Pop has no settings of its own to be refused here.
        by_time = is_by_time(Sources(config_files, options).settings("Pop"))
        models = DEFAULT_MODELS_BY_TIME if by_time else DEFAULT_MODELS
    return _on_one_data_set("compare", {}, out, config_files, options | {"models": models})


def ablate(
    out: str | Path | None = None,
    config_files: ConfigFiles = (),
    *,
    model: Any = None,
    variants: dict[str, Settings] | None = None,
    **options: Any,
) -> Any:
    """As `compare`, for a model and its named `variants`. The default ones are the paper's."""
    written = {
        "variants": variants or shipped("ablation")["variants"],
        "models": [model or DEFAULT_MODEL],
    }
    return _on_one_data_set("ablate", written, out, config_files, options)


def sweep(
    out: str | Path | None = None,
    config_files: ConfigFiles = (),
    *,
    model: Any = None,
    grid: Settings | list[Settings] | None = None,
    **options: Any,
) -> Any:
    """As `compare`, for a model at every point of a `grid`. The default one is the paper's."""
    written = {"grid": grid or shipped("sensitivity")["grid"], "models": [model or DEFAULT_MODEL]}
    return _on_one_data_set("sweep", written, out, config_files, options)


def _on_one_data_set(
    name: str, written: Settings, out: Any, config_files: ConfigFiles, options: Settings
) -> Any:
    outcome = run_experiment(written, out, config_files, name=name, **options)
    return next(iter(outcome.comparisons.values()), outcome.results)

"""Running an experiment: training what is missing, and writing the reports."""

import logging
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from recbole_rmcen.core.errors import UserError
from recbole_rmcen.evaluation.titles import metric_title
from recbole_rmcen.files import run_folder
from recbole_rmcen.pipeline.run import train
from recbole_rmcen.plugin.config.files import ConfigFiles, Settings
from recbole_rmcen.plugin.config.resolve import Sources
from recbole_rmcen.plugin.config.schema import INERT_KEYS, UNCHANGED
from recbole_rmcen.studies import checks, fingerprints, output
from recbole_rmcen.studies.experiment import read_experiment
from recbole_rmcen.studies.planning import Plan
from recbole_rmcen.studies.reports.comparison import Comparison
from recbole_rmcen.studies.reports.writing import write_reports
from recbole_rmcen.studies.run import Run
from recbole_rmcen.studies.running.workers import Workers, for_worker, workers_for

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Outcome:
    folder: Path
    results: pd.DataFrame
    """A row for each run. In a dry run, it says only which they are, and which are finished."""
    comparisons: dict[str, Comparison]
    """By data set. A dry run has none."""


def run_experiment(
    experiment: str | Path | Settings,
    out: str | Path | None = None,
    config_files: ConfigFiles = (),
    *,
    models: Any = None,
    seeds: Any = None,
    tune: int | None = None,
    space: str | Path | Settings | None = None,
    jobs: int = 1,
    cluster: str | None = None,
    storage: str | None = None,
    dry_run: bool = False,
    name: str | None = None,
    **settings: Any,
) -> Outcome:
    """Train every run of an experiment, and write the reports.

    `experiment` is a YAML file, its content, or the name of one of the paper's studies. `models`,
    `seeds`, `tune` and the setting `dataset` replace the file's. Calling it again with the same
    `out` runs only what is missing, has failed or has changed.
    """
    checks.check_count("jobs", jobs)
    checks.check_count("tune", tune or 0, least=0)
    if "model" in settings:
        raise UserError("A comparison takes --models, not --model.")
    overrides = {"models": models, "seeds": seeds, "tune": tune}
    if seeds is not None or "seed" in settings:
        overrides |= {"seeds_of": {}, "per_dataset": {}, "seeds": 1 if seeds is None else seeds}
    spec = read_experiment(experiment, overrides)
    if space is not None and not spec.tune:
        raise UserError("A search space needs --tune, the number of trials.")

    listed = [] if "dataset" in settings else dict.fromkeys(spec.datasets)
    all_sources = [
        Sources(config_files, settings | dataset, spec.settings)
        for dataset in [{"dataset": each} for each in listed] or [{}]
    ]
    name = name or ("experiment" if isinstance(experiment, dict) else Path(experiment).stem)
    is_single = len(all_sources) == 1
    folder = Path(out or Path("runs", f"{name}-{all_sources[0].dataset}" if is_single else name))
    plans = [
        Plan(spec, sources, folder if is_single else folder / sources.dataset, space, storage)
        for sources in all_sources
    ]
    if dry_run:
        return Outcome(folder, _listing(plans), {})
    with workers_for(folder, jobs, cluster) as workers, ExitStack() as held:
        for plan in [] if is_single else plans:
            held.enter_context(output.study_folder(plan.folder))
        comparisons = _carry_out(plans, workers)
        results = next(iter(comparisons.values())).results
        if not is_single:
            results = _of_all({key: each.results for key, each in comparisons.items()})
            output.write_csv(results, folder / "results.csv")
    log.info("Wrote %s.", folder)
    return Outcome(folder, results, comparisons)


def _of_all(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    joined = pd.concat(tables, names=["dataset"]).reset_index(level=0).reset_index(drop=True)
    if "run" in joined:
        joined["run"] = joined["dataset"] + "/" + joined["run"]
    return joined


def _listing(plans: list[Plan]) -> pd.DataFrame:
    def state(plan: Plan, run: Run) -> str:
        if plan.needs_tuning:
            return "after tuning"
        return "finished" if (run.folder / run_folder.RESULT).exists() else "to train"

    rows = [
        {"dataset": run.settings["dataset"], "model": run.model, "variant": run.variant}
        | {"seed": run.seed, "state": state(plan, run)}
        for plan in plans
        for run in plan.untuned_runs
    ]
    return pd.DataFrame(rows)


def _carry_out(plans: list[Plan], workers: Workers) -> dict[str, Comparison]:
    planned = [plan.runs(workers) for plan in plans]
    # Variants that come to the same settings share a run.
    tasks = {
        run.folder: (run, for_worker(run.settings), plan.data)
        for plan, runs in zip(plans, planned, strict=True)
        for run in runs
    }
    errors = dict(zip(tasks, workers.map(_attend, [*tasks.values()]), strict=True))
    comparisons, faults = {}, []
    for plan, runs in zip(plans, planned, strict=True):
        comparison = Comparison(plan.folder, [replace(r, error=errors[r.folder]) for r in runs])
        comparisons[comparison.protocol["dataset"]] = comparison
        try:
            write_reports(comparison)
        except UserError as fault:  # The other data sets still get theirs.
            faults.append(fault)
    if faults:
        raise faults[0]
    return comparisons


def _attend(workers: Workers, task: tuple[Run, Settings, str]) -> str | None:
    """Returns why the run failed."""
    run, sent, data = task
    title = f"{run.name}, seed {run.seed}"
    if run.error:
        return run.error
    if (run.folder / run_folder.RESULT).exists():
        log.info("%s: already finished.", title)
    else:
        log.info("%s: training%s.", title, _why_again(run))
        run = replace(run, error=workers.call(run.folder.name, _train, run.folder, sent, data))
    run = run.checked()
    if run.error:
        log.warning("%s failed. %s", title, run.error)
    else:
        metric = run.settings["valid_metric"].lower()
        log.info(f"{title}: validation {metric_title(metric)} {run.result['valid'][metric]:.4f}.")
    return run.error


def _train(folder: Path, settings: Settings, data: str) -> None:
    fingerprints.check_data_unchanged(settings, data)
    train(folder, **settings)


def _why_again(run: Run) -> str:
    stem = run.folder.name.rpartition("-")[0]
    earlier = run.folder.parent.glob(f"{stem}-*/{run_folder.RESULT}")
    latest = max(earlier, key=lambda path: path.stat().st_mtime, default=None)
    if latest is None or run.variant:  # The others are then mostly other variants.
        return ""
    try:
        old = UNCHANGED | run_folder.RunFolder(latest.parent).settings()
    except UserError:
        return ""
    changed = [key for key in run.settings.keys() - INERT_KEYS if old.get(key) != run.settings[key]]
    return f" again, since {', '.join(sorted(changed)) or 'the data or the code'} changed"

"""Training several models on several seeds under one protocol."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from recbole_rmcen import artifacts
from recbole_rmcen.config.files import ConfigFiles, Settings
from recbole_rmcen.config.resolve import Sources
from recbole_rmcen.config.schema import INERT_KEYS, PROTOCOL_KEYS
from recbole_rmcen.errors import UserError
from recbole_rmcen.experiments import study
from recbole_rmcen.experiments.reports import write_reports
from recbole_rmcen.experiments.results import CONTENDERS, Comparison, Run, tuning_budgets
from recbole_rmcen.experiments.tuning import Tuner
from recbole_rmcen.experiments.workers import Workers, workers_for
from recbole_rmcen.pipeline.run import train

log = logging.getLogger(__name__)

DEFAULT_MODELS = (*CONTENDERS, "KGAT", "KGIN", "KGCN", "RippleNet", "LightGCN", "BPR", "Pop")
_DEFAULT_N_SEEDS = 3
_TUNING_SEED = 0


def compare(
    out: str | Path | None = None,
    config_files: ConfigFiles = (),
    *,
    models: str | Sequence[Any] = DEFAULT_MODELS,
    seeds: int | Sequence[int] | None = None,
    tune: int = 0,
    space: str | Path | Settings | None = None,
    jobs: int = 1,
    cluster: str | None = None,
    **settings: Any,
) -> Comparison:
    """Train each of `models` on some seeds, and write the reports.

    `seeds` is a list, or how many to count from `seed` or else from 1. `tune` first gives each
    model that many trials. Calling it again with the same `out` runs only what is missing, has
    failed or has changed.
    """
    study.check_count("jobs", jobs)
    study.check_count("tune", tune, least=0)
    if "model" in settings:
        raise UserError("A comparison takes --models, not --model.")
    if space is not None and not tune:
        raise UserError("A search space needs --tune, the number of trials.")
    names, sources = study.model_names(models), Sources(config_files, settings)
    sources.check(names)
    defaults = [sources.settings(model, tuned=False) for model in names]
    study.check_same_protocol(defaults)
    seeds = _seed_list(seeds, defaults[0]["seed"] if "seed" in settings else None)
    folder = Path(out or Path("runs", f"compare-{sources.dataset}"))
    tuner = Tuner(sources, names, space, tune, folder, {"seed": _TUNING_SEED}) if tune else None
    tuned = not tune and _tuned_values_are_fair(sources, names)

    # Not even a data set's tuned values may give one model its own limit on epochs.
    protocol = {key: defaults[0][key] for key in PROTOCOL_KEYS}

    def plan(chosen: dict[str, Settings]) -> list[Settings]:
        return [
            sources.settings(model, chosen.get(model, {}) | protocol | {"seed": seed}, tuned)
            for seed in seeds
            for model in names
        ]

    planned = plan({})
    data = study.data_digest(planned[0])
    study.check_data(planned)
    with workers_for(folder, jobs, cluster) as workers:
        errors = {}
        if tuner and tuner.searches:
            tuning = tuner.run(workers)
            planned, errors = plan(tuning.best), tuning.errors
        runs = [
            Run(
                each,
                folder.absolute() / "runs" / study.work_name(each, data),
                errors.get(each["model"]),
            )
            for each in planned
        ]
        tasks = [(run, study.for_worker(run.settings), data) for run in runs]
        comparison = Comparison(folder, workers.map(_attend, tasks))
        write_reports(comparison)
    log.info("Wrote %s.", folder)
    return comparison


def _seed_list(seeds: Any, first: int | None) -> list[int]:
    if seeds is None:
        seeds = _DEFAULT_N_SEEDS if first is None else 1
    if not isinstance(seeds, list | tuple | range):
        study.check_count("seeds", seeds)
        return [(1 if first is None else first) + number for number in range(seeds)]
    if first is not None:
        raise UserError("Give either --seed or a list as --seeds.")
    if not seeds or len(set(seeds)) < len(seeds):
        raise UserError(f"The seeds {list(seeds)} should be one or more different numbers.")
    return list(seeds)


def _tuned_values_are_fair(sources: Sources, models: list[str]) -> bool:
    """They are not where they alone give some models more trials than others."""
    with_them, without = (
        tuning_budgets([sources.settings(model, tuned=tuned) for model in models])
        for tuned in (True, False)
    )
    if len(with_them) > 1 and len(without) == 1:
        log.warning(
            f"Not every model has equally tuned settings for {sources.dataset}, so all start from "
            "their defaults. --tune N gives each of them N trials."
        )
        return False
    return True


def _attend(workers: Workers, task: tuple[Run, Settings, str]) -> Run:
    run, sent, data = task
    title = f"{run.model}, seed {run.seed}"
    if run.error:
        return run
    if (run.folder / artifacts.RESULT).exists():
        log.info("%s: already finished.", title)
    else:
        log.info("%s: training%s.", title, _why_again(run))
        error = workers.call(run.folder.name, _train, run.folder, sent, data)
        run = replace(run, error=error)
    run = run.checked()
    if run.error:
        log.warning("%s failed. %s", title, run.error)
    else:
        log.info("%s: validation AUC %.4f.", title, run.result["valid"]["auc"])
    return run


def _train(folder: Path, settings: Settings, data: str) -> None:
    study.check_data_unchanged(settings, data)
    train(folder, **settings)


def _why_again(run: Run) -> str:
    stem = run.folder.name.rpartition("-")[0]
    earlier = run.folder.parent.glob(f"{stem}-*/{artifacts.RESULT}")
    if (latest := max(earlier, key=lambda path: path.stat().st_mtime, default=None)) is None:
        return ""
    try:
        old = artifacts.RunFolder(latest.parent).settings()
    except UserError:
        return ""
    changed = [key for key in run.settings.keys() - INERT_KEYS if old.get(key) != run.settings[key]]
    return f" again, since {', '.join(sorted(changed)) or 'the data or the code'} changed"

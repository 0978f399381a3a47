"""Tuning some models with one budget, and writing the best settings as a config file."""

import logging
import platform
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from recbole_rmcen.core.errors import UserError
from recbole_rmcen.files import run_folder
from recbole_rmcen.pipeline.record import digest
from recbole_rmcen.plugin.config.files import ConfigFiles, Settings, model_section
from recbole_rmcen.plugin.config.resolve import Sources, check_keys, has_setting, is_by_time
from recbole_rmcen.plugin.config.schema import PROTOCOL_KEYS, TUNABLE_KEYS, RunSettings
from recbole_rmcen.plugin.registry.catalogue import short_name
from recbole_rmcen.studies import checks, fingerprints, output
from recbole_rmcen.studies.running.workers import Workers, for_worker, workers_for
from recbole_rmcen.studies.tuning.search import Search, error_of
from recbole_rmcen.studies.tuning.space import Space, read_space

log = logging.getLogger(__name__)

BEST = "best.yaml"


@dataclass(frozen=True)
class Tuning:
    best: dict[str, Settings]
    """Each model's chosen settings, as best.yaml has them."""
    scores: dict[str, float]
    """The `valid_metric` that each reached with them."""
    searched: dict[str, list[str]]
    """The keys of each model's space."""
    errors: dict[str, str]
    """Why no trial of a model finished."""
    trials: pd.DataFrame
    config_file: Path
    split: str
    """A sentence on the validation rows that the scores are of."""


def tune(
    out: str | Path | None = None,
    config_files: ConfigFiles = (),
    *,
    models: str | Sequence[Any] | None = None,
    trials: int = 20,
    space: str | Path | Settings | None = None,
    jobs: int = 1,
    cluster: str | None = None,
    storage: str | None = None,
    **settings: Any,
) -> Tuning:
    """Search the settings of `model`, or of each of `models`, on validation data.

    Calling it again with the same `out` goes on from the trials that are there. Calls that
    have one `storage`, the URL of a database, share the trials between them.
    """
    checks.check_count("trials", trials)
    checks.check_count("jobs", jobs)
    if models is not None and "model" in settings:
        raise UserError("Give either --model or --models.")
    sources = Sources(config_files, settings)
    names = [sources.model] if models is None else checks.model_names(models)
    sources.check(names)
    title = short_name(names[0]) if len(names) == 1 else "models"
    folder = Path(out or Path("runs", f"tune-{title}-{sources.dataset}"))
    tuner = Tuner(sources, names, space, trials, folder, storage=storage)
    if not tuner.searches:
        raise UserError(f"There is nothing to search for {', '.join(names)}.")
    split = tuner.check_data()
    with workers_for(folder, jobs, cluster) as workers:
        tuning = tuner.run(workers, split)
    if not tuning.best:
        raise UserError("\n".join(f"{model}: {error}" for model, error in tuning.errors.items()))
    return tuning


class Tuner:
    """Making one checks the settings and the spaces, and writes nothing."""

    def __init__(
        self,
        sources: Sources,
        models: list[str],
        space: str | Path | Settings | None,
        n_trials: int,
        folder: Path,
        fixed: Settings | None = None,
        storage: str | None = None,
    ) -> None:
        self._sources, self._folder = sources, folder
        # A data set's tuned values would be a head start that some other model lacks.
        starts = [sources.settings(model, fixed, tuned=False) for model in models]
        checks.check_same_protocol(starts)
        written, data = read_space(space), fingerprints.data_digest(starts[0])
        check_keys((written or {}).keys() - {"models"}, models)
        database = storage or folder.absolute() / "trials.db"
        owner = digest([platform.node(), str(folder.absolute())]) if storage else ""
        self.searches, by_time = [], is_by_time(starts[0])
        for start in starts:
            if (own := self._space(start["model"], written, by_time)).distributions:
                name = fingerprints.work_name(start, data, repr(own.distributions))
                self.searches.append(Search(name, database, start, own, data, n_trials, owner))

    def check_data(self) -> str:
        return checks.check_data([search.settings for search in self.searches])

    def run(self, workers: Workers, split: str) -> Tuning:
        studies = {search.name: search.resume() for search in self.searches}
        sent = [replace(each, settings=for_worker(each.settings)) for each in self.searches]
        best, scores, errors, rows = {}, {}, {}, []
        for search, error in zip(self.searches, workers.map(_attend, sent), strict=True):
            model, record = search.settings["model"], studies[search.name]
            trials, winner = search.trials(record), search.best(record)
            rows += [_row(search, number, trial) for number, trial in enumerate(trials, start=1)]
            if error or winner is None:
                errors[model] = f"Tuning failed. {error or error_of(trials[-1])}"
                log.warning("%s: %s", model, errors[model])
            else:
                best[model], scores[model] = self._chosen(search, winner.params), winner.values[0]
        table = output.table_of(rows).assign(split=split)
        output.write_csv(table, self._folder / "trials.csv")
        if best:
            self._write_best(best)
        searched = {s.settings["model"]: list(s.space.distributions) for s in self.searches}
        return Tuning(best, scores, searched, errors, table, self._folder / BEST, split)

    def _space(self, model: str, written: Settings | None, by_time: bool) -> Space:
        check_keys(model_section(written or {}, model), [model])
        space = Space.of(model, written, by_time)
        for key in list(space.distributions):
            if key in self._sources.given(model):
                log.info("%s: %s stays at the value that you gave.", model, key)
            if key in self._sources.given(model) or not has_setting(model, key):
                del space.distributions[key]
        for extreme in space.extremes():
            self._sources.settings(model, extreme, tuned=False)
        return space

    def _chosen(self, search: Search, params: dict[str, Any]) -> Settings:
        """All that tuning could choose, so that no tuned value of the data set shows through."""
        found = search.space.settings(params)
        settings = self._sources.settings(search.settings["model"], found, tuned=False)
        others = RunSettings.model_fields.keys() - TUNABLE_KEYS
        own = {key: value for key, value in settings.items() if key not in others}
        return own | {"tuning_trials": search.n_trials}

    def _write_best(self, best: dict[str, Settings]) -> None:
        settings = self.searches[0].settings
        given = PROTOCOL_KEYS & self._sources.given(settings["model"]).keys() | {"dataset"}
        content = {"model": next(iter(best))} if len(best) == 1 else {}
        content |= {key: value for key, value in settings.items() if key in given}
        text = yaml.safe_dump(content | {"models": best}, sort_keys=False, allow_unicode=True)
        run_folder.write_whole(self._folder / BEST, text.encode())


def _attend(workers: Workers, search: Search) -> str | None:
    record = search.open()
    while len(search.trials(record)) < search.n_trials:
        error = workers.call(f"tune-{search.name}", Search.run, search)
        # A trial that took its process with it counts, and the search goes on.
        if not search.close_running(record, error) and len(search.trials(record)) < search.n_trials:
            return error or "The search ended early."
    return None


def _row(search: Search, number: int, trial: Any) -> dict[str, Any]:
    return {
        "model": search.settings["model"],
        "trial": number,
        "state": trial.state.name.lower(),
        f"valid_{search.settings['valid_metric'].lower()}": trial.value,
        "epochs": trial.last_step,
        "seconds": trial.duration.total_seconds(),
        "error": error_of(trial),
    } | search.space.settings(trial.params)

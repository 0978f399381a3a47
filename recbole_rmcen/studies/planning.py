"""The runs that an experiment needs on one data set. Planning checks them, and writes nothing."""

import logging
from pathlib import Path
from typing import Any

from recbole_rmcen.core.errors import UserError
from recbole_rmcen.plugin.config.files import Settings
from recbole_rmcen.plugin.config.resolve import Sources, check_keys, has_setting
from recbole_rmcen.plugin.config.schema import PROTOCOL_KEYS
from recbole_rmcen.studies import checks, fingerprints
from recbole_rmcen.studies.experiment import Experiment, Variant
from recbole_rmcen.studies.run import Run
from recbole_rmcen.studies.running.workers import Workers
from recbole_rmcen.studies.tuning.budget import tuning_budgets
from recbole_rmcen.studies.tuning.tuner import Tuner

log = logging.getLogger(__name__)

_TUNING_SEED = 0


class Plan:
    def __init__(
        self,
        experiment: Experiment,
        sources: Sources,
        folder: Path,
        space: str | Path | Settings | None,
        storage: str | None,
    ) -> None:
        self.folder, self._experiment, self._sources = folder, experiment, sources
        self._models = models = experiment.models
        experiment.check_size(sources.dataset)
        sources.check(models)
        check_keys(varied := experiment.varied_keys(), models)
        for key in varied:
            if any(key in sources.given(model) for model in models):
                raise UserError(f"The experiment varies {key}, so it cannot be set as well.")
        defaults = [sources.settings(model, tuned=False) for model in models]
        checks.check_same_protocol(defaults)
        # Not even a data set's tuned values may give one model its own limit on epochs.
        self._protocol = {key: defaults[0][key] for key in PROTOCOL_KEYS}
        first = defaults[0]["seed"] if "seed" in sources.flags else None
        self._seeds = {
            model: _seed_list(experiment.seeds_for(sources.dataset, model), first)
            for model in models
        }
        self._tuner = None
        if experiment.tune:
            seed = {"seed": _TUNING_SEED}
            self._tuner = Tuner(sources, models, space, experiment.tune, folder, seed, storage)
        self._is_tuned = not experiment.tune and _tuned_values_are_fair(sources, models)
        self.data = fingerprints.data_digest(defaults[0])
        self.untuned_runs = self._runs({}, {})
        checks.check_data([run.settings for run in self.untuned_runs])

    @property
    def needs_tuning(self) -> bool:
        return bool(self._tuner and self._tuner.searches)

    def runs(self, workers: Workers) -> list[Run]:
        """This first does the tuning, if there is any."""
        if not (self._tuner and self.needs_tuning):
            return self.untuned_runs
        tuning = self._tuner.run(workers, self._tuner.check_data())
        return self._runs(tuning.best, tuning.errors)

    def _runs(self, chosen: dict[str, Settings], errors: dict[str, str]) -> list[Run]:
        """A seed at a time, so that a study that is stopped early has whole seeds."""
        runs = [
            run
            for model in self._models
            for run in self._runs_of(model, chosen.get(model, {}), errors.get(model))
        ]
        return sorted(runs, key=lambda run: self._seeds[run.model].index(run.seed))

    def _runs_of(self, model: str, chosen: Settings, error: str | None) -> list[Run]:
        def settings(varied: Settings, seed: int) -> Settings:
            last = chosen | self._protocol | varied | {"seed": seed}
            return self._sources.settings(model, last, self._is_tuned)

        runs, seeds = [], self._seeds[model]
        variants: dict[str, Variant] = {}
        for variant in self._experiment.all_variants():
            own = _for_model(variant, model)
            variants.setdefault(own.label, own)
        usual = settings({}, seeds[0])
        for label, variant in variants.items():
            first = settings(variant.settings, seeds[0])
            varied = {key: first[key] for key in variant.settings}
            for seed in seeds:
                each = settings(varied, seed)
                folder = self.folder.absolute() / "runs" / fingerprints.work_name(each, self.data)
                runs.append(Run(each, folder, error, label, varied, is_usual=first == usual))
        return runs


def _for_model(variant: Variant, model: str) -> Variant:
    """Without the settings that the model has not."""
    named, others = (
        {key: value for key, value in part.items() if has_setting(model, key)}
        for part in (variant.named, variant.others)
    )
    return Variant(variant.name if named else "", named, others)


def _seed_list(seeds: Any, first: int | None) -> list[int]:
    if not isinstance(seeds, list | tuple | range):
        return [(1 if first is None else first) + number for number in range(seeds)]
    if first is not None:
        raise UserError("Give either --seed or a list as --seeds.")
    if not seeds or not all(isinstance(s, int) for s in seeds) or len(set(seeds)) < len(seeds):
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

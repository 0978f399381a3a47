"""What an experiment's file says, and the variants that follow from it."""

from itertools import product
from math import prod
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, BeforeValidator, Field, model_validator

from recbole_rmcen.core.errors import UserError, did_you_mean
from recbole_rmcen.plugin.config.checks import validated
from recbole_rmcen.plugin.config.files import Settings, packaged, read_settings
from recbole_rmcen.plugin.config.model_schema import with_numbers
from recbole_rmcen.plugin.config.schema import (
    CHANGE_KEYS,
    INERT_KEYS,
    PROTOCOL_KEYS,
    Listed,
    NoOtherKeys,
)
from recbole_rmcen.plugin.registry.catalogue import check_name
from recbole_rmcen.studies.checks import check_count, model_names
from recbole_rmcen.studies.roles import DEFAULT_MODEL

_FIXED_KEYS = (PROTOCOL_KEYS | INERT_KEYS | {"model", "models"}) - CHANGE_KEYS
_FIXED_KEYS -= {"kg_reverse_r", "epochs", "stopping_step", "eval_step", "valid_metric"}
MAX_RUNS = 10_000
"""Of a study, on one data set."""


def _whole_numbers(seeds: Any) -> Any:
    if isinstance(seeds, list):
        return list(map(_whole_numbers, seeds))
    return int(seeds) if isinstance(seeds, str) and seeds.isdecimal() else with_numbers(seeds)


_Seeds = Annotated[Any, BeforeValidator(_whole_numbers)]
_Grid = dict[str, Annotated[list[Any], Listed, Field(min_length=1)]]


class Variant(NamedTuple):
    name: str
    """From the file, for the settings in `named`."""
    named: Settings
    others: Settings

    @property
    def settings(self) -> Settings:
        return self.named | self.others

    @property
    def label(self) -> str:
        others = (f"{key}={value}" for key, value in self.others.items())
        return ", ".join(filter(None, [self.name, *others]))


class Seeds(NoOtherKeys, BaseModel):
    seeds: _Seeds = 3
    seeds_of: dict[str, _Seeds] = {}

    @model_validator(mode="before")
    @classmethod
    def _without_empty_keys(cls, given: Any) -> Any:
        return _filled(given) if isinstance(given, dict) else given


class Experiment(Seeds, coerce_numbers_to_str=True):
    """docs/experiments.md describes the keys."""

    datasets: Annotated[list[str], Listed] = []
    models: Annotated[list[str], BeforeValidator(model_names)] = [DEFAULT_MODEL]
    per_dataset: dict[str, Seeds] = {}
    tune: int = Field(0, ge=0)
    settings: Settings = {}
    variants: dict[str, Settings] = {}
    grid: Annotated[list[_Grid], Listed] = []
    changes: Annotated[list[Settings], Listed] = []

    def seeds_for(self, dataset: str, model: str) -> Any:
        """A count or a list. A data set's own keys replace the file's."""
        own = self.per_dataset.get(dataset, Seeds())
        chosen = self.model_copy(update=own.model_dump(exclude_unset=True))
        return chosen.seeds_of.get(model, chosen.seeds)

    def check_size(self, dataset: str) -> None:
        """It counts without listing, since a slip can ask for billions."""
        n_points = sum(prod(map(len, grid.values())) for grid in self.grid) or 1
        n_variants = (1 + sum(map(bool, self.changes))) * (1 + len(self.variants)) * n_points
        seeds = (self.seeds_for(dataset, model) for model in self.models)
        n_runs = n_variants * sum(map(_n_seeds, seeds))
        if n_runs > MAX_RUNS:
            raise UserError(
                f"The models, seeds and variants make {n_runs:,} runs on {dataset}, and the limit "
                f"is {MAX_RUNS:,}. `seeds` is how many to run; for one seed, write it as [42]."
            )

    def all_variants(self) -> list[Variant]:
        """Every change of the data, with every named variant, at every point of the grid."""
        points = [
            dict(zip(grid, values, strict=True))
            for grid in self.grid
            for values in product(*grid.values())
        ]
        return [
            Variant(name, named, change | point)
            for change in [{}, *filter(None, self.changes)]
            for name, named in [("", {}), *self.variants.items()]
            for point in points or [{}]
        ]

    def varied_keys(self) -> list[str]:
        varying = [*self.grid, *self.variants.values(), *self.changes]
        return list(dict.fromkeys(key for settings in varying for key in settings))


def read_experiment(source: str | Path | Settings, overrides: Settings) -> Experiment:
    """`source` is a file, its content, or the name of one of the files that we ship."""
    if isinstance(source, dict):
        written = source
    elif not Path(source).is_file():
        written = shipped(str(source))
    elif not (written := read_settings(Path(source))):
        raise UserError(f"{source} is empty: it names no models or settings.")
    experiment = validated(Experiment, written | _filled(overrides))
    for seeds in (experiment, *experiment.per_dataset.values()):
        for model in seeds.seeds_of:
            check_name(model)
    for dataset in experiment.per_dataset:
        if dataset not in experiment.datasets:
            hint = did_you_mean(dataset, experiment.datasets)
            raise UserError(f"per_dataset names {dataset}, which is not among `datasets`.{hint}")
    if fixed := sorted(_FIXED_KEYS.intersection(experiment.varied_keys())):
        raise UserError(
            f"{fixed[0]} cannot be varied: all runs on a data set share their test rows and "
            "metrics. Put it under `settings`, or use the keys `datasets`, `models` and `seeds`."
        )
    for change in experiment.changes:
        if other := sorted(change.keys() - CHANGE_KEYS):
            raise UserError(
                f"{other[0]} is no change of the data. Those are {', '.join(sorted(CHANGE_KEYS))}."
            )
    return experiment


def shipped(name: str) -> Settings:
    files = {path.stem: path for path in packaged("experiments", name).parent.glob("*.yaml")}
    if name not in files:
        raise UserError(
            f"There is no file {name}.{did_you_mean(name, files)} These experiments need none: "
            f"{', '.join(sorted(files))}."
        )
    return read_settings(files[name])


def _n_seeds(seeds: Any) -> int:
    if isinstance(seeds, list | tuple | range):
        return len(seeds)
    check_count("seeds", seeds)
    return seeds


def _filled(settings: Settings) -> Settings:
    return {key: value for key, value in settings.items() if value is not None}

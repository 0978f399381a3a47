"""The settings of one of our runs, from all their sources."""

import logging
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml

from recbole_rmcen.core.errors import UserError, did_you_mean
from recbole_rmcen.files.datasets.atomic import SETTINGS
from recbole_rmcen.files.strict_yaml import parse_yaml
from recbole_rmcen.plugin.config.checks import checked, unknown_key
from recbole_rmcen.plugin.config.files import (
    ConfigFiles,
    Settings,
    listed_files,
    model_section,
    packaged,
    read_settings,
    recbole_default_files,
    tuned_file,
    tuned_values,
)
from recbole_rmcen.plugin.config.model_schema import (
    default_files,
    model_schema,
    takes_any_setting,
    with_numbers,
)
from recbole_rmcen.plugin.config.schema import (
    LABELLED_METRICS,
    OF_IMPORTS,
    PROTOCOL_KEYS,
    RunSettings,
    TrainingSettings,
    ranking_metrics,
)
from recbole_rmcen.plugin.config.stock import recbole_keys
from recbole_rmcen.plugin.config.timing import cut_by_time
from recbole_rmcen.plugin.registry.catalogue import (
    MODELS,
    SCORERS,
    family,
    model_name,
    recbole_folder,
)

log = logging.getLogger(__name__)

_NO_DATASET = "(tables)"
_OF_THE_TOP, _TOP = ("NDCG", "MRR", "MAP", "Recall", "Hit", "Precision"), 10
_OF_DATA_SETS = {"refit"} | PROTOCOL_KEYS - {
    *TrainingSettings.model_fields,
    *("eval_step", "metrics", "topk", "valid_metric"),
}


def resolve(config_files: ConfigFiles, flags: Settings, below: Settings | None = None) -> Settings:
    """properties/, then the data set's own settings, then `config_files`, then `flags`; checked."""
    sources = Sources(config_files, flags, below)
    sources.check([sources.model])
    return sources.settings(sources.model)


def resolve_for_tables(config_files: ConfigFiles, flags: Settings, below: Settings) -> Settings:
    """As `resolve`, for `fit`, which has no data set's files to filter, split or damage."""
    for key in sorted(flags.keys() & _OF_DATA_SETS):
        raise UserError(
            f"The setting {key} is for `train` and its data sets. `fit` learns from all rows of "
            "the tables that it is given."
        )
    own = read_settings(packaged("properties", "fit"))
    sources = Sources(config_files, flags, own | below, has_dataset=False)
    if sources.model not in SCORERS:
        raise UserError(
            f"`fit` takes {' or '.join(SCORERS)}, not {sources.model}. For other models, use "
            "`data import` and then `train --refit`."
        )
    sources.check([sources.model])
    if unused := sorted(sources.given(sources.model).keys() & _OF_DATA_SETS):
        log.warning("`fit` has no use for the settings %s.", ", ".join(unused))
    return sources.settings(sources.model)


class Sources:
    """What the user gave, read once, from which the settings of any model follow."""

    def __init__(
        self,
        config_files: ConfigFiles,
        flags: Settings,
        below: Settings | None = None,
        has_dataset: bool = True,
    ) -> None:
        """`below` counts as a first config file."""
        self._files, self.flags = listed_files(config_files), flags
        self._of_user = [below or {}, *map(read_settings, self._files), flags]
        self._protocol = packaged("properties", "protocol")
        chosen = _merged([read_settings(self._protocol), *self._of_user])
        self.model, self.dataset = model_name(chosen["model"]), _dataset_name(chosen["dataset"])
        parent = Path(str(chosen["data_path"] or "dataset")).expanduser()
        own = parent / self.dataset / f"{self.dataset}.{SETTINGS}"
        self._of_import = [own] if own.is_file() and has_dataset else []
        self._has_dataset, self.dataset = has_dataset, self.dataset if has_dataset else _NO_DATASET

    def given(self, model: str) -> Settings:
        """The user's own values for this model."""
        layers = [part for layer in self._of_user for part in (layer, model_section(layer, model))]
        return {key: value for key, value in _merged(layers).items() if key != "models"}

    def check(self, models: list[str]) -> None:
        """Refuse a key that none of `models` has, or that its section's model has not."""
        files = [self._protocol, *(path for model in models for path in default_files(model))]
        files += [*tuned_file(self.dataset), *self._of_import, *self._files]
        log.info("Settings from %s.", ", ".join(map(str, dict.fromkeys(files))))
        check_keys({key for layer in self._of_user for key in layer} - {"models"}, models)
        for model in models:
            own = {key for layer in self._of_user for key in model_section(layer, model)}
            check_keys(own, [model])

    def settings(self, model: str, last: Settings | None = None, tuned: bool = True) -> Settings:
        """`last` overrides every source. `tuned` is whether the data set's values for the model
        apply even if trials chose them; its other settings always do.
        """
        files = [*recbole_default_files(), self._protocol, *default_files(model)]
        layers = [read_settings(path) for path in files]
        layers += [
            *map(read_settings, tuned_file(self.dataset)),
            tuned_values(self.dataset, model, tuned),
        ]
        layers += map(_of_import, self._of_import)
        given = self.given(model) | (last or {})
        if not self._has_dataset:
            given = {key: value for key, value in given.items() if key not in _OF_DATA_SETS}
        settings: Settings = {"model": model, "dataset": self.dataset}
        merged = _merged([*layers, given, settings])

        settings |= checked(merged, model_schema(model), RunSettings)
        if takes_any_setting(model):
            others = given.keys() - settings.keys() - recbole_keys()
            settings |= {key: with_numbers(merged[key]) for key in sorted(others, key=str)}
        if settings["train_batch_size"] == "auto" and family(model) not in MODELS:
            raise UserError(f"train_batch_size=auto is for our models. {model} needs a number.")
        settings["data_path"] = _absolute_data_path(settings) if self._has_dataset else None
        if settings["valid_metric"] == "auto":
            settings["valid_metric"] = _usual_metric(settings)
        _check_valid_metric(settings)
        return settings


def has_setting(model: str, key: str) -> bool:
    return takes_any_setting(model) or key in _known_keys([model])


def _known_keys(models: list[str]) -> set[str]:
    return set(RunSettings.model_fields).union(*(model_schema(m).model_fields for m in models))


def check_keys(keys: Iterable[str], models: list[str]) -> None:
    known = _known_keys(models)
    for key in sorted(set(keys) - known, key=str):
        if key in recbole_keys():
            log.warning("The setting %r has an effect under run_recbole, but none here.", key)
        elif takers := list(filter(takes_any_setting, models)):
            log.info("The setting %r goes unchecked to %s.", key, ", ".join(takers))
        else:
            own = ", ".join(sorted(known - RunSettings.model_fields.keys())) or "none"
            whose = ", ".join(models)
            raise UserError(
                f"{unknown_key(key, known)} The settings special to {whose} are: {own}."
            )


def data_folder(settings: Settings) -> Path:
    parent = settings["data_path"] or recbole_folder("dataset_example")
    return Path(parent, settings["dataset"])


def is_by_time(settings: Settings) -> bool:
    """Whether the split is, so that the models get events."""
    return cut_by_time(settings, data_folder(settings)) is not None


def _of_import(path: Path) -> Settings:
    settings = read_settings(path)
    if others := sorted(settings.keys() - OF_IMPORTS, key=str):
        raise UserError(
            f"{path} may set only {', '.join(sorted(OF_IMPORTS))}. Put {others[0]} in a file "
            "of your own, for --config_files."
        )
    return settings


def _dataset_name(given: Any) -> str:
    if not isinstance(given, str) and isinstance(given, Iterable):
        raise UserError(
            f"dataset is the name of a folder of atomic files, not a {type(given).__name__}. "
            "Make that folder first, as in import_data('mine', interactions, kg), and then pass "
            "dataset='mine'."
        )
    return str(given)


def _merged(layers: list[Settings]) -> Settings:
    merged: Settings = {}
    for layer in layers:
        for key, written in layer.items():
            value = _parsed(key, written)
            if key == "eval_args" and isinstance(value, dict) and isinstance(merged.get(key), dict):
                value = merged[key] | value
            merged[key] = value
    return merged


def _parsed(key: str, value: Any) -> Any:
    """Text becomes a list, a mapping or None here. The schema converts all other text."""
    if not isinstance(value, str) or key in ("dataset", "model"):
        return value
    if value in ("None", "null", "~"):
        return None
    if key == "field_separator":
        return value.replace("\\t", "\t")
    if not value.startswith(("[", "{")) or str(key).endswith(("_num_interval", "_path")):
        return value
    try:
        return parse_yaml(value)
    except yaml.YAMLError as error:
        raise UserError(
            f"Bad setting {key}={value[:200]!r}: it is no valid list or mapping: {error}"
        ) from error


def _usual_metric(settings: Settings) -> str:
    """A split by time asks what comes next, which is a matter of the top of a list."""
    able = [name for name in _OF_THE_TOP if name in settings["metrics"]]
    if not (able and is_by_time(settings)):
        return "AUC"
    return f"{able[0]}@{min(settings['topk'], key=lambda k: abs(k - _TOP))}"


def _check_valid_metric(settings: Settings) -> None:
    ranking = ranking_metrics(settings["metrics"])
    names = [*LABELLED_METRICS, *(f"{metric}@{k}" for metric in ranking for k in settings["topk"])]
    if (chosen := settings["valid_metric"]).lower() not in map(str.lower, names):
        raise UserError(
            f"Bad setting valid_metric={chosen!r}: it should be AUC, GAUC, F1, or one of `metrics` "
            f"at one of `topk`.{did_you_mean(chosen, names)}"
        )


def _absolute_data_path(settings: Settings) -> str | None:
    """None stands for the data sets that ship with RecBole, wherever it is installed."""
    name, given = settings["dataset"], settings["data_path"]
    parent = Path(given or "dataset").expanduser()
    if (parent / name).is_dir():
        return str(parent.absolute())
    if given is None and data_folder(settings).is_dir():
        return None
    folders = [*parent.glob("*/"), *([] if given else recbole_folder("dataset_example").glob("*/"))]
    raise UserError(
        f"Data set {name!r} not found: there is no folder {parent / name}. Set data_path to the "
        "folder that holds it, or run `rmcen data import` or `rmcen data prepare`."
        + did_you_mean(name, (folder.name for folder in folders))
    )

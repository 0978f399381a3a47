"""The settings of one of our runs, from all their sources."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel

from recbole_rmcen.config.checks import unknown_key, validated
from recbole_rmcen.config.files import (
    Settings,
    model_section,
    packaged,
    read_settings,
    recbole_default_files,
    recbole_folder,
)
from recbole_rmcen.config.schema import LABELLED_METRICS, RunSettings, ranking_metrics
from recbole_rmcen.config.stock import recbole_keys
from recbole_rmcen.errors import UserError, did_you_mean
from recbole_rmcen.registry import model_class

log = logging.getLogger(__name__)


def resolve(config_files: Sequence[Path], flags: Settings) -> Settings:
    """properties/, then dataset_configs/NAME.yaml, then `config_files`, then `flags`; checked."""
    protocol = packaged("properties", "protocol")
    of_protocol, of_user = read_settings(protocol), [*map(read_settings, config_files), flags]
    chosen = _merged([of_protocol, *of_user])
    model, dataset = str(chosen["model"]), str(chosen["dataset"])
    own_schema: type[BaseModel] = model_class(model).settings_class

    tuned = packaged("dataset_configs", dataset)
    of_model = [packaged("properties", model), *[tuned] * tuned.is_file()]
    log.info("Settings from %s.", ", ".join(map(str, [protocol, *of_model, *config_files])))
    layers = []
    for layer in [of_protocol, *map(read_settings, of_model), *of_user]:
        layers += [layer, model_section(layer, model)]
    given = _merged(layers)

    known = RunSettings.model_fields.keys() | own_schema.model_fields.keys()
    for key in sorted(given.keys() - known - {"models"}, key=str):
        if key not in recbole_keys():
            raise unknown_key(key, known)
        log.warning("The setting %r has an effect under run_recbole, but none here.", key)
    merged = _merged([*map(read_settings, recbole_default_files()), given])
    merged |= {"model": model, "dataset": dataset}
    settings: Settings = {"model": model, "dataset": dataset}
    for schema in (own_schema, RunSettings):
        settings |= validated(schema, merged).model_dump(mode="json")
    _check_valid_metric(settings)
    settings["data_path"] = _absolute_data_path(settings)
    return settings


def data_folder(settings: Settings) -> Path:
    parent = settings["data_path"] or recbole_folder("dataset_example")
    return Path(parent, settings["dataset"])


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
        return yaml.safe_load(value)
    except yaml.YAMLError as error:
        raise UserError(f"Bad setting {key}={value!r}: it is no valid list or mapping.") from error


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
        "folder that holds it, or run `rmcen data prepare`."
        + did_you_mean(name, (folder.name for folder in folders))
    )

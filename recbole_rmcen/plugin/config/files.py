"""The YAML files that settings come from."""

import copy
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import yaml

from recbole_rmcen.core.errors import UserError
from recbole_rmcen.files.strict_yaml import MAX_BYTES, parse_yaml
from recbole_rmcen.files.text import read_text
from recbole_rmcen.plugin.registry.catalogue import check_name, recbole_folder

Settings = dict[str, Any]
ConfigFiles = str | Path | Sequence[str | Path]


def packaged(folder: str, name: str) -> Path:
    """A file of a top-level folder: in the package if that is installed, else beside it."""
    package = Path(__file__).parents[2]
    root = package if (package / "properties").is_dir() else package.parent
    return root / folder / f"{name}.yaml"


def recbole_default_files() -> list[Path]:
    properties = recbole_folder("properties")
    return [properties / "overall.yaml", properties / "dataset" / "sample.yaml"]


@lru_cache(maxsize=256)
def _parsed(text: str) -> Any:
    """A study reads the same defaults for each of its runs."""
    return parse_yaml(text)


def read_settings(path: Path) -> Settings:
    text = read_text(path, limit=MAX_BYTES)
    try:
        settings = copy.deepcopy(_parsed(text))
    except yaml.YAMLError as error:
        raise UserError(f"{path} is not valid YAML: {error}") from error
    if settings is not None and not isinstance(settings, dict):
        raise UserError(f"{path} must hold lines of the form `key: value`.")
    return settings or {}


def tuned_file(dataset: str) -> list[Path]:
    """dataset_configs/NAME.yaml, if the data set has one."""
    path = packaged("dataset_configs", dataset)
    return [path] if path.is_file() else []


def tuned_values(dataset: str, model: str, of_trials: bool = True) -> Settings:
    """What that file says for one model. Without `of_trials`, nothing if trials chose it."""
    own = next((model_section(read_settings(path), model) for path in tuned_file(dataset)), {})
    return own if of_trials or not own.get("tuning_trials") else {}


def model_section(settings: Settings, model: str) -> Settings:
    """What a file says, under `models`, for one model alone."""
    sections = settings.get("models") or {}
    if not isinstance(sections, dict) or not all(isinstance(s, dict) for s in sections.values()):
        raise UserError("`models` must map each model's name to its settings.")
    for name in sections:
        check_name(str(name))
    return sections.get(model, {})


def listed_files(config_files: ConfigFiles) -> list[Path]:
    listed = [config_files] if isinstance(config_files, str | Path) else config_files
    return [Path(file) for file in listed]

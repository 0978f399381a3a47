"""Our defaults and checks inside RecBole's own Config, as `run_recbole` builds it."""

import logging
from typing import Any

from recbole.utils import argument_list

from recbole_rmcen.core.errors import nearest
from recbole_rmcen.plugin.config.checks import checked, unknown_key
from recbole_rmcen.plugin.config.files import (
    model_section,
    packaged,
    read_settings,
    recbole_default_files,
    tuned_values,
)
from recbole_rmcen.plugin.config.model_schema import model_schema
from recbole_rmcen.plugin.config.schema import TrainingSettings, for_recbole
from recbole_rmcen.plugin.registry.catalogue import MODELS, recbole_folder

log = logging.getLogger(__name__)

# RecBole reads these too, but lists them in no file of defaults.
_UNLISTED = "model dataset config_files encoding tail_ratio nproc ip port world_size offset"
_TYPO_LIKENESS = 0.8


def recbole_keys() -> set[str]:
    """The settings of RecBole itself, as opposed to those of its models."""
    keys = {*_UNLISTED.split(), "group_offset", "local_rank", *argument_list.general_arguments}
    return keys.union(*map(read_settings, recbole_default_files()))


def apply_defaults(config: Any) -> None:
    """Add the model's defaults and tuned values. RecBole's protocol stays as it is."""
    defaults, given = config.internal_config_dict, config.external_config_dict
    defaults.update(read_settings(packaged("properties", config.model)))
    defaults.update(tuned_values(str(config.dataset), config.model))
    for key, value in model_section(given, config.model).items():
        given.setdefault(key, value)

    known = recbole_keys() | defaults.keys() | {"models", "tuning_trials"}
    for key in sorted(given.keys() - known, key=str):
        # RecBole reads all of sys.argv, which may be another program's, and its users share one
        # file among models. Neither is a mistake, unless the key looks like one of ours.
        foreign = key in config.cmd_config_dict or _of_another_model(key)
        if not foreign or nearest(key, known, _TYPO_LIKENESS):
            raise unknown_key(key, known)
        log.warning("%s does not use the setting %r.", config.model, key)
    given.update(checked(defaults | given, TrainingSettings, model_schema(config.model)))
    given.update(for_recbole(given))


def _of_another_model(key: str) -> bool:
    ours = (packaged("properties", name) for name in MODELS)
    files = [*ours, *recbole_folder("properties").glob("model/*")]
    return any(key in read_settings(path) for path in files)

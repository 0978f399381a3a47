"""What a study checks before it trains anything."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from recbole_rmcen.core.errors import UserError
from recbole_rmcen.evaluation.split_summary import sentence
from recbole_rmcen.pipeline.building import load_data, split_summary
from recbole_rmcen.plugin.config.files import Settings
from recbole_rmcen.plugin.config.model_schema import model_schema
from recbole_rmcen.plugin.config.run_config import RunConfig
from recbole_rmcen.plugin.config.schema import PROTOCOL_KEYS
from recbole_rmcen.plugin.registry.catalogue import (
    model_name,
)


def model_names(models: str | Sequence[Any]) -> list[str]:
    """From names or classes, or from one text such as `A,B` or `[A, B]`."""
    if isinstance(models, str):
        models = models.strip("[]").split(",")
    if not isinstance(models, Iterable):
        raise UserError("Give the models as a list of names.")
    names = [name for model in models if (name := model_name(model).strip())]
    if not names:
        raise UserError("Name at least one model.")
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise UserError(f"The model {repeated[0]} is named twice.")
    return names


def check_count(name: str, value: Any, least: int = 1) -> None:
    if not isinstance(value, int) or value < least:
        raise UserError(f"{name} is {value!r}; it should be a whole number of {least} or more.")


def check_same_protocol(of_models: Sequence[Settings]) -> None:
    first, *others = of_models
    for other in others:
        for key in sorted(PROTOCOL_KEYS):
            if first[key] != other[key]:
                raise UserError(
                    f"{key} is {first[key]!r} for {first['model']} and {other[key]!r} for "
                    f"{other['model']}. Compared models share their rows, stopping and metrics, "
                    "so set it for all of them."
                )


def check_data(of_runs: Sequence[Settings]) -> str:
    """Bad data is one mistake, not a failure of every model. Returns a sentence on validation."""
    dataset, splits = load_data(RunConfig(max(of_runs, key=uses_friends)))
    return sentence([split_summary(dataset, splits, "validation")], "validation")


def uses_friends(settings: Settings) -> bool:
    """A user's class may be handed settings that it does not read."""
    asked = bool(settings.get("use_social"))
    return asked and "use_social" in model_schema(settings["model"]).model_fields

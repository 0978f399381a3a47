"""RMCEN for RecBole. Importing this package registers the model and imports nothing heavy."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from recbole_rmcen import compat, registry
from recbole_rmcen.errors import UserError

if TYPE_CHECKING:
    from recbole_rmcen.data.prepare import prepare_data
    from recbole_rmcen.models.rmcen import RMCEN
    from recbole_rmcen.pipeline.run import evaluate, train
    from recbole_rmcen.serving.saved_run import load, predict

__version__ = "0.1.0"
__all__ = ["RMCEN", "UserError", "evaluate", "load", "predict", "prepare_data", "train"]

_HOMES = {
    "RMCEN": "models.rmcen",
    "evaluate": "pipeline.run",
    "load": "serving.saved_run",
    "predict": "serving.saved_run",
    "prepare_data": "data.prepare",
    "train": "pipeline.run",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


compat.install()
registry.install()

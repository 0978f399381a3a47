"""RMCEN for RecBole. Importing this package registers its models and imports nothing heavy."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from recbole_rmcen import compat, registry
from recbole_rmcen.errors import UserError

if TYPE_CHECKING:
    from recbole_rmcen.data.benchmarks.prepare import prepare_data
    from recbole_rmcen.data.tables.importing import import_data
    from recbole_rmcen.experiments.comparison import ablate, compare, sweep
    from recbole_rmcen.experiments.engine import run_experiment
    from recbole_rmcen.experiments.tuning import tune
    from recbole_rmcen.models.cgkgr import CGKGR
    from recbole_rmcen.models.ckan import CKAN
    from recbole_rmcen.models.coat import COAT
    from recbole_rmcen.models.kgic import KGIC
    from recbole_rmcen.models.lkgr import LKGR
    from recbole_rmcen.models.per import PER
    from recbole_rmcen.models.rmcen import RMCEN
    from recbole_rmcen.models.rmcenplus import RMCENPlus
    from recbole_rmcen.pipeline.checking import check_data
    from recbole_rmcen.pipeline.rebuilding import evaluate
    from recbole_rmcen.pipeline.run import train
    from recbole_rmcen.serving.commands import explain, export, load, predict, recommend

__version__ = "0.7.0"
__all__ = [
    "CGKGR",
    "CKAN",
    "COAT",
    "KGIC",
    "LKGR",
    "PER",
    "RMCEN",
    "RMCENPlus",
    "UserError",
    "ablate",
    "check_data",
    "compare",
    "evaluate",
    "explain",
    "export",
    "import_data",
    "load",
    "predict",
    "prepare_data",
    "recommend",
    "run_experiment",
    "sweep",
    "train",
    "tune",
]

_HOMES = {name: f"models.{name.lower()}" for name in registry.MODELS} | {
    "check_data": "pipeline.checking",
    **dict.fromkeys(("ablate", "compare", "sweep"), "experiments.comparison"),
    "run_experiment": "experiments.engine",
    "evaluate": "pipeline.rebuilding",
    "import_data": "data.tables.importing",
    "prepare_data": "data.benchmarks.prepare",
    "train": "pipeline.run",
    "tune": "experiments.tuning",
    **dict.fromkeys(("explain", "export", "load", "predict", "recommend"), "serving.commands"),
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


compat.install()
registry.install()

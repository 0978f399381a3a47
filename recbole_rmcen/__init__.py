"""RMCEN for RecBole. Importing this package registers its models and imports nothing heavy."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from recbole_rmcen.core.errors import UserError
from recbole_rmcen.plugin import registry, repairs

if TYPE_CHECKING:
    from recbole_rmcen.files.benchmarks.prepare import prepare_data
    from recbole_rmcen.files.tables.importing import import_data
    from recbole_rmcen.pipeline.checking import check_data
    from recbole_rmcen.pipeline.fitting import fit
    from recbole_rmcen.pipeline.loading import explain, export, load, predict, recommend
    from recbole_rmcen.pipeline.rebuilding import evaluate
    from recbole_rmcen.pipeline.run import train
    from recbole_rmcen.plugin.baselines.cgkgr import CGKGR
    from recbole_rmcen.plugin.baselines.ckan import CKAN
    from recbole_rmcen.plugin.baselines.coat import COAT
    from recbole_rmcen.plugin.baselines.kgic import KGIC
    from recbole_rmcen.plugin.baselines.lkgr import LKGR
    from recbole_rmcen.plugin.baselines.per import PER
    from recbole_rmcen.plus.model import RMCENPlus
    from recbole_rmcen.recommender.recommender import Recommender
    from recbole_rmcen.rmcen.model import RMCEN
    from recbole_rmcen.studies.engine import run_experiment
    from recbole_rmcen.studies.short_forms import ablate, compare, sweep
    from recbole_rmcen.studies.tuning.tuner import tune

__version__ = "0.9.0"
__all__ = [
    "CGKGR",
    "CKAN",
    "COAT",
    "KGIC",
    "LKGR",
    "PER",
    "RMCEN",
    "RMCENPlus",
    "Recommender",
    "UserError",
    "ablate",
    "check_data",
    "compare",
    "evaluate",
    "explain",
    "export",
    "fit",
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

_HOMES = {name: home.partition(":")[0] for name, home in registry.MODELS.items()} | {
    name: f"{__name__}.{module}"
    for module, names in {
        "files.benchmarks.prepare": ["prepare_data"],
        "files.tables.importing": ["import_data"],
        "pipeline.checking": ["check_data"],
        "pipeline.fitting": ["fit"],
        "pipeline.rebuilding": ["evaluate"],
        "pipeline.run": ["train"],
        "pipeline.loading": ["explain", "export", "load", "predict", "recommend"],
        "recommender.recommender": ["Recommender"],
        "studies.short_forms": ["ablate", "compare", "sweep"],
        "studies.engine": ["run_experiment"],
        "studies.tuning.tuner": ["tune"],
    }.items()
    for name in names
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


repairs.install()
registry.install()

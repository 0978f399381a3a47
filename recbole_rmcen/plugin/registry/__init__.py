"""Makes our models known to RecBole by name, without importing either."""

from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from wrapt import register_post_import_hook, wrap_function_wrapper

from recbole_rmcen.plugin.registry import old_pickles
from recbole_rmcen.plugin.registry.catalogue import MODELS

_DATASET = "recbole_rmcen.plugin.data.dataset:KnowledgeDataset"
_TRAINER = "recbole_rmcen.plugin.training.trainer:RMCENTrainer"
_APPLY_DEFAULTS = "recbole_rmcen.plugin.config.stock:apply_defaults"
_REGISTER_F1 = "recbole_rmcen.plugin.scoring.f1_metric:register"


def install() -> None:
    register_post_import_hook(_add_models, "recbole.model.knowledge_aware_recommender")
    register_post_import_hook(_add_defaults, "recbole.config.configurator")
    _add_companion("recbole.data.dataset", "Dataset", _DATASET)
    _add_companion("recbole.trainer", "Trainer", _TRAINER)
    old_pickles.install(_DATASET)


def _add_models(package: Any) -> None:
    package.__path__.append(str(Path(__file__).with_name("by_name")))


def _add_companion(package_name: str, suffix: str, target: str) -> None:
    """RecBole looks for a class named after the model, such as RMCENTrainer, in a package."""
    names = {model + suffix for model in MODELS}

    def lookup(name: str) -> Any:
        if name not in names:
            raise AttributeError(f"module {package_name!r} has no attribute {name!r}")
        return resolve_name(target)

    register_post_import_hook(lambda package: setattr(package, "__getattr__", lookup), package_name)


def _add_defaults(configurator: Any) -> None:
    def load_defaults(wrapped: Any, config: Any, args: Any, kwargs: Any) -> None:
        wrapped(*args, **kwargs)
        if config.model in MODELS:
            resolve_name(_REGISTER_F1)()
            resolve_name(_APPLY_DEFAULTS)(config)

    wrap_function_wrapper(configurator.Config, "_load_internal_config_dict", load_defaults)

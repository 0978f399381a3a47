"""Which class a model's name stands for: ours, RecBole's, or the user's own."""

import hashlib
import sys
from functools import cache
from importlib import import_module
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

from recbole_rmcen.core.errors import UserError, did_you_mean

MODELS = {
    "RMCEN": "recbole_rmcen.rmcen.model:RMCEN",
    "RMCENPlus": "recbole_rmcen.plus.model:RMCENPlus",
} | {
    name: f"recbole_rmcen.plugin.baselines.{name.lower()}:{name}"
    for name in ("CKAN", "KGIC", "COAT", "CGKGR", "LKGR", "PER")
}
RIVALS = {
    name: f"recbole_rmcen.plugin.baselines.{name.lower()}:{name}"
    for name in ("RecentPop", "OwnMostBought", "RP3beta", "ALS", "EASE")
}
"""They are fitted without gradients, under RecBole's own trainer, and can score any history."""
SCORERS = {
    "RMCEN": "recbole_rmcen.rmcen.scorer:RMCENScorer",
    "RMCENPlus": "recbole_rmcen.plus.scorer:RMCENPlusScorer",
}
"""For the models that are served without torch, whatever is asked of them."""
_RECBOLE_FAMILIES = ("general_recommender", "knowledge_aware_recommender", "sequential_recommender")
_ADAPTED = "recbole_rmcen.plugin.baselines.sequential:adapted"
_given_as_classes: dict[str, type] = {}


def recbole_folder(name: str) -> Path:
    spec = find_spec("recbole")
    assert spec is not None
    return Path(str(spec.origin)).with_name(name)


def named_models() -> dict[str, str]:
    """Ours, and RecBole's general, knowledge and sequential models, with their `module:Class`."""
    return MODELS | _recboles_models() | RIVALS


@cache
def _recboles_models() -> dict[str, str]:
    # A module's name is in lower case; the file of defaults has the model's spelling.
    names = ["Random", *(path.stem for path in recbole_folder("properties").glob("model/*.yaml"))]
    return {
        name: f"recbole.model.{family}.{name.lower()}:{name}"
        for name in sorted(names)
        for family in _RECBOLE_FAMILIES
        if (recbole_folder("model") / family / f"{name.lower()}.py").is_file()
    }


def is_users_own(name: str) -> bool:
    return ":" in name


def short_name(name: str) -> str:
    return name.rpartition(":")[2].rpartition(".")[2]


def check_name(name: str) -> None:
    if not is_users_own(name) and name not in named_models():
        raise UserError(
            f"Unknown model {name!r}.{did_you_mean(name, named_models())} Choose from "
            f"{', '.join(MODELS | RIVALS)} and RecBole's general, knowledge and sequential models, "
            "or name a class of your own as module:Class or file.py:Class."
        )


def model_name(model: Any) -> str:
    """The name to pass to `model_class`, for a name or a class."""
    if not isinstance(model, type):
        return str(model)
    if _is_named(model):
        return model.__name__
    name = f"{model.__module__}:{model.__qualname__}"
    _given_as_classes[name] = model
    return name


def model_class(name: str) -> Any:
    """The class to train. That of a sequential model is an adapter around it."""
    found = _written_class(name)
    return resolve_name(_ADAPTED)(found) if is_sequential(name) else found


def is_sequential(name: str) -> bool:
    return _written_class(name).type.name == "SEQUENTIAL"


def _written_class(name: str) -> Any:
    check_name(name)
    if not is_users_own(name):
        return resolve_name(named_models()[name])
    from recbole.utils import ModelType

    found = _given_as_classes.get(name) or _imported(name)
    kinds = (ModelType.GENERAL, ModelType.KNOWLEDGE, ModelType.TRADITIONAL, ModelType.SEQUENTIAL)
    if not isinstance(found, type) or getattr(found, "type", None) not in kinds:
        raise UserError(
            f"{name} is no subclass of GeneralRecommender, KnowledgeRecommender or "
            "SequentialRecommender."
        )
    return found


def portable(name: str) -> Any:
    """What another process needs to find the same class: the name, or the class if given so."""
    return _given_as_classes.get(name, name)


def family(name: str) -> str | None:
    """The named model that this one is, or derives from. It lends its defaults and its trainer."""
    if not is_users_own(name):
        return name
    return next((base.__name__ for base in _written_class(name).__mro__ if _is_named(base)), None)


def _is_named(model: type) -> bool:
    homes = (models.get(model.__name__) for models in (named_models(), _recboles_models()))
    return f"{model.__module__}:{model.__name__}" in homes


def _imported(name: str) -> Any:
    home, _, attribute = name.rpartition(":")
    if home.endswith(".py"):
        module = _module_in_file(Path(home).expanduser().absolute())
    else:
        _search_also(Path.cwd())
        try:
            module = import_module(home)
        except (ImportError, ValueError, TypeError) as error:
            raise UserError(f"Cannot import the model {name}: {error}.") from error
    if not hasattr(module, attribute):
        raise UserError(f"{home} has no class {attribute!r}.{did_you_mean(attribute, dir(module))}")
    return getattr(module, attribute)


@cache
def _module_in_file(path: Path) -> ModuleType:
    if not path.is_file():
        raise UserError(f"There is no file {path} to take the model from.")
    _search_also(path.parent)
    # The file's own name, such as models.py, may be taken.
    name = f"{path.stem}_{hashlib.sha256(bytes(path)).hexdigest()[:8]}"
    spec = spec_from_file_location(name, path)
    assert spec is not None
    assert spec.loader is not None
    sys.modules[name] = module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _search_also(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.append(str(folder))

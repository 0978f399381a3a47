"""RecBole's checkpoints and saved data sets are pickles, which name the modules of our classes."""

import sys
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

from recbole_rmcen.plugin.registry.catalogue import MODELS


def install(dataset_class: str) -> None:
    """Let those that were saved before 0.8.0 find the classes where they are now."""
    moved = {f"models.{name.lower()}": home for name, home in MODELS.items()}
    for old_name, home in (moved | {"data.dataset": dataset_class}).items():
        module = _forwarding(f"recbole_rmcen.{old_name}", home)
        sys.modules[module.__name__] = module


def _forwarding(old_name: str, home: str) -> ModuleType:
    def lookup(name: str) -> Any:
        if name != home.partition(":")[2]:
            raise AttributeError(f"module {old_name!r} has no attribute {name!r}")
        return resolve_name(home)

    module = ModuleType(old_name)
    vars(module)["__getattr__"] = lookup
    return module

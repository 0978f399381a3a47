"""Repairs for the other processes that RecBole's work is sent to."""

from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

from wrapt import wrap_function_wrapper


class _Preamble:
    """Unpickling this imports the package, from where the parent found it."""

    def __init__(self, path: list[str]) -> None:
        self.path = path

    def __reduce__(self) -> tuple[Any, ...]:
        return exec, ("import sys; sys.path[:] = path; import recbole_rmcen", {"path": self.path})


def _take_the_package_along(quick_start: Any) -> None:
    def preparation(wrapped: Any, instance: Any, args: Any, kwargs: Any) -> dict[str, Any]:
        # A spawned child unpickles this first. Next it runs the script, which imports RecBole.
        data = wrapped(*args, **kwargs)
        return data | {"recbole_rmcen": _Preamble(data["sys_path"])}

    wrap_function_wrapper("multiprocessing.spawn", "get_preparation_data", preparation)
    # A Ray worker imports only the module that the pickle of its function names.
    quick_start.objective_function.__module__ = __name__


def _share_folders(module: Any) -> None:
    """The processes of `nproc` all find log/ missing at once, and only one can create it."""
    module.ensure_dir = lambda dir_path: Path(dir_path).mkdir(parents=True, exist_ok=True)


def _share_the_checkpoint(module: Any) -> None:
    """Each process names it by its own clock, and would load it before the first has saved it."""

    def fit(wrapped: Any, trainer: Any, args: Any, kwargs: Any) -> Any:
        result, config = wrapped(*args, **kwargs), trainer.config
        if not config["single_spec"]:
            names = [None] * config["world_size"]
            module.torch.distributed.all_gather_object(names, trainer.saved_model_file)
            trainer.saved_model_file = names[config["offset"]]  # The first on this machine.
        return result

    wrap_function_wrapper(module.Trainer, "fit", fit)


def __getattr__(name: str) -> Any:
    if name != "objective_function":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return import_module("recbole.quick_start").objective_function


REPAIRS: dict[str, Callable[[Any], None]] = {
    "recbole.quick_start": _take_the_package_along,
    "recbole.trainer.trainer": _share_the_checkpoint,
    "recbole.utils.utils": _share_folders,
}

"""Repairs that let RecBole 1.2 run on current NumPy, SciPy, pandas and torch."""

import inspect
import pkgutil
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from types import ModuleType, SimpleNamespace
from typing import Any

from wrapt import wrap_function_wrapper

from recbole_rmcen.plugin.repairs.patching import (
    GuardedImports,
    during,
    if_absent,
    replaced,
    stand_in,
)

_QUICK_START = "recbole.quick_start.quick_start"
_SINE = "recbole.model.sequential_recommender.sine"
_KG_ARGUMENTS = ["kg_reverse_r", "entity_kg_num_interval", "relation_kg_num_interval"]


def guard_imports() -> None:
    if _SINE in sys.modules:
        sys.modules["torch"].autograd.set_detect_anomaly(False)
    guards: dict[str, Callable[[], Any]] = {
        _QUICK_START: _no_ray,
        _SINE: _same_anomaly_mode,
        # hyperopt before 0.3 imports pkg_resources, which setuptools has dropped.
        "hyperopt.atpe": partial(if_absent, "pkg_resources", resource_string=pkgutil.get_data),
    }
    sys.meta_path.insert(0, GuardedImports(guards))


@contextmanager
def without_tensorboard() -> Iterator[None]:
    """Trainers made in this block create no log_tensorboard/ in the working folder."""
    from recbole.trainer import trainer

    def ignore(*args: object) -> None:
        return None

    writer = SimpleNamespace(add_scalar=ignore, add_hparams=ignore)
    with replaced(trainer, "get_tensorboard", lambda logger: writer):
        yield


def _no_ray() -> Any:
    """quick_start imports Ray for one call. The Ray that RecBole pins fails on NumPy 2."""
    return stand_in("ray", SimpleNamespace(tune=SimpleNamespace(report=_report_to_ray)))


def _report_to_ray(**metrics: float) -> None:
    # Only a Ray Tune worker has anyone to report to, and it has imported Ray.
    if (tune := sys.modules.get("ray.tune")) is None:
        return
    # Newer releases take a dict: some in ray.train alone, the latest in ray.tune again.
    for home in (tune, sys.modules.get("ray.train")):
        report = getattr(home, "report", None)
        if report and "metrics" in inspect.signature(report).parameters:
            report(metrics)
            return
    tune.report(**metrics)


def _same_anomaly_mode() -> Any:
    """Looking up any knowledge model imports SINE, which turns on torch's slow debugging mode."""
    import torch

    return torch.autograd.set_detect_anomaly(torch.is_anomaly_enabled())


def _restore_removed_names(_: ModuleType) -> None:
    import numpy as np
    from scipy.sparse import dok_matrix

    removed = {"float": np.float64, "bool": np.bool_, "long": np.int64, "str": str}
    for name, scalar in removed.items():
        vars(np).setdefault(name, scalar)
    if not hasattr(dok_matrix, "_update"):
        dok_matrix._update = lambda matrix, entries: matrix._dict.update(entries)


def _skip_numpy_aliasing(configurator: Any) -> None:
    import numpy as np

    if "float_" not in vars(np):
        configurator.Config.compatibility_settings = lambda config: None


def _repair_pandas_calls(module: Any) -> None:
    import pandas as pd

    if int(pd.__version__.split(".")[0]) < 3:
        return
    read_csv = pd.read_csv

    def read_with_empty_sequences(*args: Any, **kwargs: Any) -> pd.DataFrame:
        table = read_csv(*args, **kwargs)
        return table.fillna({name: "" for name in table if str(name).endswith("_seq")})

    def aggregate_sequences(column: pd.Series, function: Callable[..., Any]) -> Any:
        return column.map(len) if function is len else function(column.tolist())

    @contextmanager
    def old_pandas() -> Iterator[None]:
        with (
            replaced(pd, "read_csv", read_with_empty_sequences),
            replaced(pd.Series, "agg", aggregate_sequences),
            warnings.catch_warnings(action="ignore", category=pd.errors.ChainedAssignmentError),
        ):
            yield

    def fill_nan(wrapped: Any, dataset: Any, args: Any, kwargs: Any) -> None:
        for name in dataset.feat_name_list:
            table = getattr(dataset, name)
            for field in table.columns[table.isna().any()]:
                if dataset.field2type[field] == module.FeatureType.TOKEN:
                    table[field] = table[field].fillna(0)
                elif dataset.field2type[field] == module.FeatureType.FLOAT:
                    table[field] = table[field].fillna(table[field].mean())
        wrapped(*args, **kwargs)

    wrap_function_wrapper(module.Dataset, "_fill_nan", fill_nan)
    during(module.Dataset, "_from_scratch", old_pandas)
    # torch warns that pandas's arrays are read-only; RecBole only reads them.
    warnings.filterwarnings("ignore", "The given NumPy array is not writable", module="recbole[.]")


def _repair_collector(module: Any) -> None:
    """1.2.1 calls `.cpu()` on all that it collected, counts included."""
    import torch

    def get_data_struct(wrapped: Any, collector: Any, args: Any, kwargs: Any) -> Any:
        collected = collector.data_struct._data_dict
        counts = {
            key: collected.pop(key)
            for key in list(collected)
            if not torch.is_tensor(collected[key])
        }
        struct = wrapped(*args, **kwargs)
        collected.update(counts)
        struct._data_dict.update(counts)
        return struct

    wrap_function_wrapper(module.Collector, "get_data_struct", get_data_struct)


def _pickled_checkpoints() -> Any:
    """RecBole's checkpoints pickle its Config, which `torch.load` now refuses by default."""
    import torch

    return replaced(torch, "load", partial(torch.load, weights_only=False))


def _repair_trainer(module: Any) -> None:
    during(module.Trainer, "evaluate", _pickled_checkpoints)
    during(module.Trainer, "resume_checkpoint", _pickled_checkpoints)
    current = {name: getattr(module.torch.amp, name) for name in ("GradScaler", "autocast")}
    module.amp = SimpleNamespace(**{name: partial(new, "cuda") for name, new in current.items()})


def _repair_quick_start(package: Any) -> None:
    during(package.quick_start, "load_data_and_model", _pickled_checkpoints)
    package.load_data_and_model = package.quick_start.load_data_and_model


def _hide_harmless_warnings(_: ModuleType) -> None:
    """Of an old constructor, and of the inverse degree of a padding row, which is then zeroed."""
    for message in ("torch.sparse.SparseTensor", "divide by zero encountered in power"):
        warnings.filterwarnings("ignore", message, module="recbole[.]")


def _complete_kg_loader(module: Any) -> None:
    """ItemCoverage and `save_dataloaders` ask a training loader for what this one lacks."""

    def of_the_rows(name: str) -> property:
        return property(
            lambda loader: getattr(loader.general_dataloader, name),
            lambda loader, value: setattr(loader.general_dataloader, name, value),
        )

    module.KnowledgeBasedDataLoader.dataset = property(lambda loader: loader._dataset)
    for name in ("config", "generator", "sampler"):
        setattr(module.KnowledgeBasedDataLoader, name, of_the_rows(name))


def _repair_saved_loaders(package: Any) -> None:
    def save(wrapped: Any, instance: Any, args: Any, kwargs: Any) -> None:
        # RecBole takes the generators away, so this run would shuffle unlike one that loads them.
        loaders = inspect.signature(wrapped).bind(*args, **kwargs).arguments["dataloaders"]
        generators = [loader.generator for loader in loaders]
        wrapped(*args, **kwargs)
        for loader, generator in zip(loaders, generators, strict=True):
            loader.generator = loader.sampler.generator = generator

    wrap_function_wrapper(package.utils, "save_split_dataloaders", save)
    package.save_split_dataloaders = package.utils.save_split_dataloaders
    # What was saved is used again unless one of these settings has changed.
    package.utils.dataset_arguments = package.utils.dataset_arguments + _KG_ARGUMENTS


def _repair_exhaustive_search(module: Any) -> None:
    """It hands hyperopt a RandomState, whose `randint` hyperopt calls `integers` from 0.2.6."""
    import numpy as np

    class RandomState(np.random.RandomState):
        integers = np.random.RandomState.randint

    numpy = SimpleNamespace(random=SimpleNamespace(RandomState=RandomState))
    during(module, "exhaustive_search", partial(replaced, module, "np", numpy))


REPAIRS: dict[str, Callable[[Any], None]] = {
    "recbole": _restore_removed_names,
    "recbole.config.configurator": _skip_numpy_aliasing,
    "recbole.data": _repair_saved_loaders,
    "recbole.data.dataloader.knowledge_dataloader": _complete_kg_loader,
    "recbole.data.dataset.dataset": _repair_pandas_calls,
    "recbole.evaluator.collector": _repair_collector,
    "recbole.model": _hide_harmless_warnings,
    "recbole.trainer.hyper_tuning": _repair_exhaustive_search,
    "recbole.trainer.trainer": _repair_trainer,
    "recbole.quick_start": _repair_quick_start,
}

"""What comparing and tuning share: their models, their folder, and knowing finished work."""

import hashlib
import inspect
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import NoneType
from typing import Any

import cloudpickle
import pandas as pd

from recbole_rmcen.core.errors import UserError
from recbole_rmcen.evaluation.split_summary import sentence, summarise
from recbole_rmcen.files import run_folder
from recbole_rmcen.files.spreadsheets import csv_text
from recbole_rmcen.pipeline.building import load_data
from recbole_rmcen.pipeline.record import digest
from recbole_rmcen.plugin.config.files import Settings
from recbole_rmcen.plugin.config.model_schema import model_schema
from recbole_rmcen.plugin.config.resolve import data_folder
from recbole_rmcen.plugin.config.run_config import RunConfig
from recbole_rmcen.plugin.config.schema import INERT_KEYS, PROTOCOL_KEYS, UNCHANGED
from recbole_rmcen.plugin.registry.catalogue import (
    is_users_own,
    model_class,
    model_name,
    portable,
    short_name,
)

REPORTS = (
    *("results.csv", "significance.csv", "table.md", "table.tex", "report.html"),
    *("recall_at_k.png", "recall_at_k.pdf", "accuracy_vs_time.png", "accuracy_vs_time.pdf"),
)
OF_VARIANTS = ("effects.png", "effects.pdf")
_OUTPUTS = ("runs", "logs", "best.yaml", "trials.db", "trials.csv", *REPORTS, *OF_VARIANTS)
_MARKER = ".rmcen-study"
_LIBRARIES = ("builtins", "torch", "recbole", "recbole_rmcen")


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
    summary = summarise(dataset.config, splits.valid.users, dataset.shares_left_out["validation"])
    return sentence([summary], "validation")


def uses_friends(settings: Settings) -> bool:
    """A user's class may be handed settings that it does not read."""
    asked = bool(settings.get("use_social"))
    return asked and "use_social" in model_schema(settings["model"]).model_fields


def data_digest(settings: Settings) -> str:
    """Of the content of the data set's atomic files."""
    kinds = (".inter", ".kg", ".link", ".net", ".user", ".item")
    files = sorted(path for path in data_folder(settings).iterdir() if path.suffix in kinds)
    return digest({path.name: _file_digest(path) for path in files})


def check_data_unchanged(settings: Settings, expected: str) -> None:
    if data_digest(settings) != expected:
        raise UserError("The data changed after the command began. Run it again.")


def work_name(settings: Settings, data: str, *more: object) -> str:
    """It ends in a hash of all that decides the outcome, so changed work gets a new name."""
    idle = INERT_KEYS | {key for key, value in UNCHANGED.items() if settings[key] == value}
    deciding = {key: value for key, value in settings.items() if key not in idle}
    summary = digest([deciding, data, _code_digests(settings["model"]), *more])
    return f"{short_name(settings['model'])}-seed{settings['seed']}-{summary[:10]}"


def for_worker(settings: Settings) -> Settings:
    return settings | {"model": portable(settings["model"]), "show_progress": False}


@contextmanager
def study_folder(folder: Path) -> Iterator[None]:
    """Keep other commands out of the folder, and refuse one in which files would be lost."""
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder} is a file, not a folder. Choose another --out.")
    taken = [folder / name for name in _OUTPUTS if (folder / name).exists()]
    if taken and not (folder / _MARKER).exists():
        raise UserError(f"{taken[0]} is not from an earlier study. Choose another --out.")
    with run_folder.locked(folder):
        (folder / _MARKER).touch()
        yield


def table_of(rows: list[dict[str, Any]]) -> pd.DataFrame:
    """Whole numbers stay whole in a column that some rows lack."""
    table = pd.DataFrame(rows)
    whole = [key for key in table if {type(row.get(key)) for row in rows} - {NoneType} == {int}]
    return table.astype(dict.fromkeys(whole, "Int64"))


def write_csv(table: pd.DataFrame, path: Path) -> None:
    path.write_text(csv_text(table), encoding="utf-8")


def _code_digests(model: str) -> list[str]:
    """Of the files that define a user's class and its bases."""
    bases = model_class(model).__mro__ if is_users_own(model) else ()
    digests = []
    for base in bases:
        if base.__module__.partition(".")[0] not in _LIBRARIES:
            file = Path(getattr(inspect.getmodule(base), "__file__", None) or "")
            code = file.read_bytes() if file.is_file() else cloudpickle.dumps(base)
            digests.append(hashlib.sha256(code).hexdigest())
    return digests


def _file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()

"""Hashes of settings, data and code, by which a study knows its finished work."""

import hashlib
import inspect
from pathlib import Path

import cloudpickle

from recbole_rmcen.core.errors import UserError
from recbole_rmcen.pipeline.record import digest
from recbole_rmcen.plugin.config.files import Settings
from recbole_rmcen.plugin.config.resolve import data_folder, is_by_time
from recbole_rmcen.plugin.config.schema import INERT_KEYS, UNCHANGED
from recbole_rmcen.plugin.registry.catalogue import (
    is_users_own,
    model_class,
    short_name,
)

_LIBRARIES = ("builtins", "torch", "recbole", "recbole_rmcen")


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
    idle |= set() if is_by_time(settings) else {"repeatable"}
    deciding = {key: value for key, value in settings.items() if key not in idle}
    summary = digest([deciding, data, _code_digests(settings["model"]), *more])
    return f"{short_name(settings['model'])}-seed{settings['seed']}-{summary[:10]}"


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

"""What a run may take over from an earlier one in its folder."""

from pathlib import Path

from recbole_rmcen.core.errors import UserError
from recbole_rmcen.files import run_folder
from recbole_rmcen.plugin.config.files import ConfigFiles, Settings, listed_files
from recbole_rmcen.plugin.config.model_schema import model_schema
from recbole_rmcen.plugin.config.resolve import resolve
from recbole_rmcen.plugin.config.schema import (
    INERT_KEYS,
    MACHINE_KEYS,
    UNCHANGED,
    RunSettings,
)
from recbole_rmcen.plugin.registry.catalogue import is_users_own, model_name


def _has_begun(folder: Path) -> bool:
    is_ours = any((folder / name).exists() for name in (run_folder.LOG, run_folder.RESULT))
    return is_ours and (folder / run_folder.CONFIG).exists()


def resumed_settings(folder: Path, config_files: ConfigFiles, flags: Settings) -> Settings:
    """The folder's settings lie below those that are given, so none has to be given again."""
    files, unsaved = listed_files(config_files), {}
    if _has_begun(folder):
        saved = str(run_folder.read_settings(folder).get("model"))
        # A run folder may not choose code to import.
        assumed = None if is_users_own(saved) else saved
        if model_name(flags.get("model", assumed)) == saved:
            files.insert(0, folder / run_folder.CONFIG)
            keys = RunSettings.model_fields | model_schema(saved).model_fields
            unsaved = {key: value for key, value in run_folder.OF_OLDER_RUNS.items() if key in keys}
    return resolve(files, flags, unsaved)


def check_same_settings(folder: Path, settings: Settings, is_finished: bool) -> None:
    saved = {"refit": False} | UNCHANGED | run_folder.read_settings(folder)
    free = (INERT_KEYS | MACHINE_KEYS) - ({"refit"} if is_finished else set())
    for key, value in saved.items():
        if key not in free and settings.get(key, value) != value:
            what, remedy = (
                ("a finished run", "")
                if is_finished
                else ("a stopped run", f", or delete {run_folder.CHECKPOINT} to start afresh")
            )
            raise UserError(
                f"{folder} holds {what} with {key}={value!r}, not {settings[key]!r}. "
                f"Pass --resume with no other settings to keep it, choose another --out{remedy}."
            )

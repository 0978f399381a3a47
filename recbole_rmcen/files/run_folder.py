"""Reading and writing run folders. They hold no pickle; docs/run-folder.md has the format."""

import hashlib
import json
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
import yaml
from safetensors import SafetensorError

from recbole_rmcen.core.errors import UserError
from recbole_rmcen.core.escaping import json_text
from recbole_rmcen.files.strict_yaml import parse_yaml
from recbole_rmcen.files.writing import contiguous, partial_path, write_whole

FORMAT = 3
OF_OLDER_RUNS: dict[str, Any] = {
    "use_social": False,
    "social_weight": 1.0,
    "auto_temperature": False,
    "exact_channels_up_to": None,
    "rank_all_items_up_to": None,
    "candidates": 600,
    "back_neighbours": 256,
    "scale_reg_weight": False,
    "rating_scale": None,
    "item_knowledge": None,
    "item_name": None,
    "signals": [],
}
"""The settings that earlier releases did not save, with the values that those runs had."""

RESULT = "result.json"
CONFIG = "config.yaml"
IDS = "ids.json"
NAMES = "names.json"
CALIBRATION = "calibration.json"
WEIGHTS = "weights.safetensors"
VECTORS = "vectors.safetensors"
DATA = "data.safetensors"
SCORES = "scores.safetensors"
EVENTS = "events.safetensors"
TABLES = "tables.safetensors"
CHANNELS = "channels.json"
ID_TYPES = "id_types.json"
CHECKPOINT = "checkpoint.safetensors"
LOG = "rmcen.log"
REFIT = "refit."
"""What the names of a refitted model's files start with."""
CALIBRATING = "calibration."
"""Likewise for the checkpoint of the model that a refitted one's calibration comes from."""
VALIDATED = "validated."
"""Likewise, under a split by date, for the model that chose the epoch and was then replaced."""
RETRAINED = "retrained."
"""Likewise for the checkpoint of the model that replaces it."""

_LOCK = ".rmcen.lock"
_OF_A_SCORER = (WEIGHTS, VECTORS, TABLES, CHANNELS)
_OF_A_MODEL = [
    stage + name for stage in ("", VALIDATED, REFIT) for name in (*_OF_A_SCORER, CALIBRATION)
]
_CHECKPOINTS = [stage + CHECKPOINT for stage in ("", RETRAINED, CALIBRATING, REFIT)]
_CONTENT = (IDS, NAMES, DATA, SCORES, EVENTS, ID_TYPES, *_OF_A_MODEL)

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class Calibration:
    """probability = sigmoid(slope · score + intercept)."""

    slope: float
    intercept: float
    f1_threshold: float

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        return np.exp(-np.logaddexp(0, -(self.slope * scores + self.intercept)))

    def carried_over(self, own: np.ndarray, other: np.ndarray) -> "Calibration":
        """For another model, given both models' scores of rows that neither was trained on."""
        own, other = own.astype(float), other.astype(float)
        ratio = float(own.std() / other.std()) if own.std() and other.std() else 1.0
        shift = float(own.mean() - ratio * other.mean())
        intercept, threshold = self.intercept + self.slope * shift, self.f1_threshold - shift
        return Calibration(self.slope * ratio, intercept, threshold / ratio)


def check_free(folder: Path) -> None:
    """Refuse a folder with a finished run, or with someone else's files of the same names."""
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder} is a file, not a folder. Choose another --out.")
    if (folder / RESULT).exists():
        raise UserError(f"{folder} already holds a finished run. Choose another --out.")
    if not (folder / LOG).exists():
        for name in (CONFIG, *_CONTENT, *_CHECKPOINTS):
            if (folder / name).exists():
                raise UserError(f"A run would overwrite {folder / name}. Choose another --out.")


def check_unused(folder: Path) -> None:
    """Refuse a folder in which a saved model would meet a file of a run, or of another model."""
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder} is a file, not a folder. Choose another folder.")
    for name in (RESULT, CONFIG, LOG, *_CONTENT):
        if (folder / name).exists():
            raise UserError(f"{folder / name} exists, and stays. Choose another folder.")


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Create the folder, and keep other commands out of it for the length of the block."""
    from filelock import FileLock, Timeout  # It would slow the start of serving.

    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(folder / _LOCK).acquire(blocking=False)
    except Timeout:
        raise UserError(f"Another run is writing to {folder}. Choose another --out.") from None
    with held:
        yield


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Lock a folder that is free for a run."""
    with locked(folder):
        check_free(folder)
        yield
    (folder / _LOCK).unlink(missing_ok=True)  # Safe now: result.json keeps others out.


def write_settings(folder: Path, settings: dict[str, Any]) -> None:
    config = yaml.safe_dump(settings, sort_keys=False, allow_unicode=True, default_flow_style=None)
    write_whole(folder / CONFIG, config.encode())


def write_run(
    folder: Path, contents: dict[str, Any], result: dict[str, Any], n_settings: int
) -> dict[str, Any]:
    """result.json appears last, so a folder that has it is whole. Returns its content."""
    for name in set(_CONTENT) - contents.keys():  # An unfinished run may have left it.
        (folder / name).unlink(missing_ok=True)
    files: dict[str, Any] = {CONFIG: {"settings": n_settings}}
    for name, value in contents.items():
        content = _as_json(value) if name.endswith(".json") else as_safetensors(value)
        write_whole(folder / name, content)
        files[name] = {"bytes": len(content), "sha256": hashlib.sha256(content).hexdigest()}
    result = result | {"files": files}
    write_whole(folder / RESULT, json.dumps(result, indent=2, allow_nan=False).encode() + b"\n")
    remove_checkpoints(folder)
    return result


def remove_checkpoints(folder: Path) -> None:
    for name in _CHECKPOINTS:
        for path in (folder / name, partial_path(folder / name)):
            path.unlink(missing_ok=True)


def as_safetensors(arrays: Arrays) -> bytes:
    return safetensors.numpy.save(contiguous(arrays))


def _as_json(value: Any) -> bytes:
    plain = asdict(value) if isinstance(value, Calibration) else value
    return json_text(plain).encode()


def read_file(path: Path, parse: Callable[[bytes], Any]) -> Any:
    with _reading(path):
        return parse(path.read_bytes())


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror or error}.") from error
    except (ValueError, TypeError, KeyError, yaml.YAMLError, SafetensorError) as error:
        raise UserError(f"{path} is damaged: {error}") from error


def _with_format(content: bytes) -> tuple[object, dict[str, Any]]:
    result = json.loads(content)
    return result["format"], result


def check_format(path: Path, written: object) -> None:
    if written not in range(1, FORMAT + 1):
        raise UserError(
            f"{path} has format {written}, and this release reads up to format {FORMAT}. "
            "Upgrade recbole-rmcen."
        )


def read_settings(folder: Path) -> dict[str, Any]:
    return read_file(folder / CONFIG, lambda content: dict(parse_yaml(content.decode())))


class RunFolder:
    """A finished run. Each method reads one file, and checks it against result.json."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        if not (self.path / RESULT).is_file():
            remedy = " `rmcen train --resume` finishes it." * (self.path / CHECKPOINT).exists()
            raise UserError(
                f"{self.path} is not a finished run: there is no {RESULT} in it.{remedy}"
            )
        written, result = read_file(self.path / RESULT, _with_format)
        check_format(self.path, written)
        self._files: dict[str, Any] = result.get("files", {})
        self._checked: set[str] = set()

    def check(self) -> None:
        """Find a damaged file among those that have not been read."""
        for name in _CONTENT:
            self._check(name)

    def check_sizes(self) -> None:
        """Find a copy that was cut short, before a file is needed."""
        self.settings()
        for name in filter(self._files.__contains__, _CONTENT):
            path = self.path / name
            if not path.exists() or path.stat().st_size != self._files[name].get("bytes"):
                self._check(name)

    def has(self, name: str) -> bool:
        return name in self._files or (self.path / name).exists()

    @property
    def stage(self) -> str:
        """What the files of the model to serve start with."""
        return REFIT if self.has(REFIT + WEIGHTS) else ""

    def result(self) -> dict[str, Any]:
        return read_file(self.path / RESULT, json.loads)

    def settings(self) -> dict[str, Any]:
        # YAML that is cut short is still YAML. It has no checksum, since people do edit it.
        settings = read_settings(self.path)
        if len(settings) < self._files.get(CONFIG, {}).get("settings", 0):
            raise UserError(f"{self.path / CONFIG} is damaged: some of its settings are gone.")
        return settings

    def ids(self) -> dict[str, list[str]]:
        return self._read(IDS, json.loads)

    def names(self) -> dict[str, dict[str, str]]:
        return self._read(NAMES, json.loads) if self.has(NAMES) else {}

    def calibration(self, stage: str = "") -> Calibration:
        return self._read(stage + CALIBRATION, lambda content: Calibration(**json.loads(content)))

    def json(self, name: str) -> Any:
        return self._read(name, json.loads)

    def of_model(self, *names: str) -> dict[str, Any]:
        """The files of the model to serve, or those of `names`, by their names without a stage."""
        return {
            name: (self.json if name.endswith(".json") else self.arrays)(self.stage + name)
            for name in names or _OF_A_SCORER
            if self.has(self.stage + name)
        }

    def arrays(self, name: str) -> Arrays:
        """They are copied from the file once, while another thread takes its checksum."""
        with ThreadPoolExecutor(1) as pool:
            checking = pool.submit(self._check, name)
            try:
                with _reading(self.path / name):
                    return safetensors.numpy.load_file(self.path / name)
            finally:
                checking.result()

    def _read(self, name: str, parse: Callable[[bytes], Any]) -> Any:
        self._check(name)
        return read_file(self.path / name, parse)

    def _check(self, name: str) -> None:
        if name in self._checked or not (saved := self._files.get(name)):
            return
        with _reading(path := self.path / name), path.open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() != saved["sha256"]:
                raise ValueError(
                    f"it is cut short, changed, or from another run or data set. It has "
                    f"{file.tell():,} bytes; this run saved {saved['bytes']:,}, with another "
                    "checksum."
                )
        self._checked.add(name)

"""All that an unbroken run carries from one epoch into the next, in one file."""

import json
import random
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
import torch

from recbole_rmcen.core.errors import UserError
from recbole_rmcen.files import run_folder
from recbole_rmcen.ops import distributed
from recbole_rmcen.plugin.training.state import from_arrays, live_state, load_state, to_arrays

_PROGRESS = (
    *("history", "epoch_seconds", "train_seconds", "has_finished"),
    *("best_epoch", "best_valid_score", "cur_step"),
)
"""The trainer's attributes."""
_RECORD = "record"


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    data_sha256: str

    def save(self, trainer: Any) -> None:
        moments = trainer.optimizer.state_dict()["state"]
        parts = {
            "current": live_state(trainer.model),
            "best": trainer.best_state,
            "generators": {name: each.get_state() for name, each in _generators(trainer).items()},
            **{f"optimizer{place}": state for place, state in moments.items()},
        }
        arrays = {
            f"{part}/{name}": array
            for part, state in parts.items()
            for name, array in to_arrays(state).items()
        }
        record = {name: getattr(trainer, name) for name in _PROGRESS} | {
            "format": run_folder.FORMAT,
            "data_sha256": self.data_sha256,
            "python": random.getstate()[1],
            "numpy": np.random.get_state(legacy=False),
        }
        text = json.dumps(record, default=lambda array: array.tolist())
        arrays[_RECORD] = np.frombuffer(text.encode(), np.uint8)
        run_folder.write_whole(self.path, arrays)

    def restore(self, trainer: Any) -> None:
        record, arrays = distributed.of_first(self._read)
        if record["data_sha256"] != self.data_sha256:
            raise UserError(
                f"The data set in {trainer.config['data_path']} is not the one that {self.path} "
                "was trained on. Put that data back, or delete the checkpoint to start afresh."
            )
        try:
            self._load(trainer, record, arrays)
        except (KeyError, ValueError, RuntimeError) as error:
            raise UserError(
                f"{self.path} is of another model. Delete it to start afresh. {error}"
            ) from error

    def _load(self, trainer: Any, record: dict[str, Any], arrays: run_folder.Arrays) -> None:
        def part(prefix: str, device: torch.device = trainer.device) -> dict[str, Any]:
            own = (name for name in arrays if name.startswith(prefix))
            return from_arrays({name.removeprefix(prefix): arrays[name] for name in own}, device)

        load_state(trainer.model, part("current/"))
        trainer.best_state = part("best/")
        optimizer = trainer.optimizer.state_dict()
        places = [place for group in optimizer["param_groups"] for place in group["params"]]
        moments = {place: part(f"optimizer{place}/", torch.device("cpu")) for place in places}
        trainer.optimizer.load_state_dict(optimizer | {"state": moments})
        for name in _PROGRESS:
            setattr(trainer, name, record[name])

        states = part("generators/", torch.device("cpu"))
        for name, generator in _generators(trainer).items():
            if name in states:
                generator.set_state(states[name])
        random.setstate((random.getstate()[0], tuple(record["python"]), None))
        np.random.set_state(record["numpy"])

    def _read(self) -> tuple[dict[str, Any], run_folder.Arrays]:
        def parse(content: bytes) -> Any:
            arrays = safetensors.numpy.load(content)
            return json.loads(arrays.pop(_RECORD).tobytes()), arrays

        try:
            record, arrays = run_folder.read_file(self.path, parse)
        except UserError as error:
            raise UserError(f"{error}. Delete it to start afresh.") from error
        run_folder.check_format(self.path, record["format"])
        return record, arrays


def _generators(trainer: Any) -> dict[str, torch.Generator]:
    generators = {"cpu": torch.default_generator, "loader": trainer.loader.generator}
    if trainer.device.type == "cuda":
        generators["cuda"] = torch.cuda.default_generators[trainer.device.index]
    return generators

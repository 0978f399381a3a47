"""Set-up, epochs and memory on generated data of several sizes, with the default settings.

    python benchmarks/growth.py small large ml-20m catalogue [--models A,B] [--keep DIR]

Each run has a new process. Memory is its peak, less what it held after the imports. Validation is
timed once, and ranking is scaled up from a sample of the test users.
"""

import argparse
import multiprocessing
import tempfile
import time
from pathlib import Path
from typing import Any

import generated
import numpy as np
import torch
from speed import alone, row

from recbole_rmcen.cli.flags import parse_settings
from recbole_rmcen.core.ragged import Ragged
from recbole_rmcen.pipeline.building import set_up
from recbole_rmcen.pipeline.record import peak_rss_mb
from recbole_rmcen.plugin.config.resolve import resolve
from recbole_rmcen.plugin.scoring import lists
from recbole_rmcen.plugin.training.checkpoint import Checkpoint
from recbole_rmcen.plugin.training.memory import reusing_memory

_USERS_TO_RANK = 256


@reusing_memory()  # As in the command.
def measure(settings: dict[str, Any]) -> list[str]:
    torch.optim.SGD([torch.zeros(1)])  # It imports much of torch.
    idle, start = peak_rss_mb(), time.perf_counter()
    trainer = set_up(resolve([], settings | {"epochs": 1, "show_progress": False}))
    setup = time.perf_counter() - start
    with tempfile.TemporaryDirectory() as folder:
        trainer.use(Checkpoint(Path(folder, "checkpoint"), ""))
        begin, began = trainer.model.begin_epoch, []

        def timed_beginning(*arguments: Any, **options: Any) -> None:
            began.append(time.perf_counter())
            begin(*arguments, **options)
            began.append(time.perf_counter())

        def note_the_end(*_: Any) -> None:
            began.append(time.perf_counter())

        trainer.model.begin_epoch = timed_beginning
        trainer.run(note_the_end)
    fitting, epoch = began[1] - began[0], trainer.epoch_seconds[0]
    validation = began[2] - began[0] - epoch

    scorer, answers = trainer.scorer, trainer.scorer.splits.test.positives()
    users = np.unique(answers.users)
    sample = answers[np.isin(answers.users, users[:: len(users) // _USERS_TO_RANK])]
    own = (sample, scorer.splits.train)
    right, seen = (Ragged.of_pairs(each.users, each.items, scorer.shape[0]) for each in own)
    trainer.model.tables()  # All users share them.
    start = time.perf_counter()
    (ranked,), _ = lists.rank(trainer.model, scorer.score_tensor, [lists.Task(right, seen)], 100)
    n_ranked = len(ranked.users)
    ranking = (time.perf_counter() - start) * len(users) / n_ranked
    seconds = [setup, fitting, epoch - fitting, validation, ranking]
    cells = [f"{round(each, 2):.3g} s" if each < 100 else f"{each:.0f} s" for each in seconds]
    return [
        *cells,
        f"{(peak_rss_mb() - idle) * 2**20 / 1e9:.2f} GB",
        f"{trainer.best_valid_score:.4f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("sizes", nargs="+", choices=generated.SIZES)
    parser.add_argument("--models", default="RMCEN,RMCENPlus")
    parser.add_argument("--keep", type=Path, help="Write the data here, or find it here.")
    arguments, flags = parser.parse_known_args()
    multiprocessing.set_forkserver_preload(["recbole_rmcen.pipeline.run"])
    row("size", "model", "set-up", "head", "epoch", "validation", "ranking", "memory", "AUC")
    row(*["---"] * 9)
    with tempfile.TemporaryDirectory() as scratch:
        for size in arguments.sizes:
            folder = Path(arguments.keep or scratch, f"generated-{size}")
            if not folder.exists():
                alone(generated.write_dataset, folder, generated.SIZES[size])
            data = {"dataset": folder.name, "data_path": folder.parent} | parse_settings(flags)
            for model in arguments.models.split(","):
                row(size, model, *alone(measure, data | {"model": model}))


if __name__ == "__main__":
    main()

"""Time one user's top 20, and a whole `rmcen recommend`, beside RecBole's tools with KGCN.

    python benchmarks/serving_speed.py book-crossing [--data_path dataset] [--keep FOLDER]

Each model trains for one epoch, since its weights do not change these times. --keep leaves the
trained models in a folder, where the next call finds them.
"""

import argparse
import contextlib
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import recbole_rmcen
from recbole_rmcen.files.datasets.atomic import LINKS, PAIRS, TRIPLES

MODELS = ("RMCEN", "RMCENPlus")
_USERS, _ROUNDS = 100, 5
_RECBOLES_START = """
import sys, recbole_rmcen
from recbole.quick_start import load_data_and_model
load_data_and_model(sys.argv.pop())
"""


def train_kgcn(dataset: str, data_path: Path) -> Path:
    """With RecBole's own trainer and checkpoint, in the current folder."""
    from recbole.quick_start import run_recbole

    settings = {
        "data_path": str(data_path),
        "load_col": {"inter": PAIRS, "kg": TRIPLES, "link": LINKS},
        "eval_args": {"mode": "uni1"},
        "epochs": 1,
        "use_gpu": False,
        "show_progress": False,
        "state": "error",
    }
    if not Path("saved").exists():
        run_recbole("KGCN", dataset, config_dict=settings)
    return max(Path("saved").absolute().iterdir())


def medians(calls: dict[str, list[Callable[[], object]]]) -> dict[str, float]:
    """The contestants take turns, a round of their calls at a time."""
    times: dict[str, list[float]] = {name: [] for name in calls}
    for first in range(_ROUNDS):
        for name, own in calls.items():
            for call in own[first::_ROUNDS]:
                start = time.perf_counter()
                call()
                times[name].append(time.perf_counter() - start)
    return {name: statistics.median(own) for name, own in times.items()}


def top_20(checkpoint: Path) -> dict[str, float]:
    from recbole.data.dataloader import FullSortEvalDataLoader
    from recbole.quick_start import load_data_and_model
    from recbole.utils.case_study import full_sort_topk

    config, model, dataset, _, _, test = load_data_and_model(str(checkpoint))
    everything = FullSortEvalDataLoader(config, test.dataset, test._sampler)
    rows = everything.uid_list[:_USERS].tolist()
    calls = {"KGCN": [partial(full_sort_topk, [row], model, everything, 20) for row in rows]}
    for name in MODELS:
        run, users = recbole_rmcen.load(name), dataset.id2token(dataset.uid_field, rows)
        calls[name] = [partial(run.recommend, user, 20) for user in users]
    return medians({name: list(own) for name, own in calls.items()})


def starts(checkpoint: Path) -> dict[str, float]:
    user = next(recbole_rmcen.load(MODELS[0]).stream(k=1))["user_id"][0]
    commands = {"KGCN": ["-c", _RECBOLES_START, str(checkpoint)]} | {
        name: ["-m", "recbole_rmcen", "recommend", name, "--user", user] for name in MODELS
    }
    run = partial(subprocess.run, check=True, capture_output=True)
    return medians({n: [partial(run, [sys.executable, *c])] * _ROUNDS for n, c in commands.items()})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("--data_path", type=Path, default="dataset")
    parser.add_argument("--keep", type=Path)
    arguments = parser.parse_args()
    del sys.argv[1:]  # RecBole's Config would read them.
    data = {"dataset": arguments.dataset, "data_path": arguments.data_path.absolute()}
    with tempfile.TemporaryDirectory() as scratch:
        (folder := arguments.keep or Path(scratch)).mkdir(parents=True, exist_ok=True)
        with contextlib.chdir(folder):
            for name in MODELS:
                recbole_rmcen.train(name, resume=True, model=name, epochs=1, use_gpu=False, **data)
            checkpoint = train_kgcn(**data)
            answer, start = top_20(checkpoint), starts(checkpoint)
    print("| model | one user's top 20 | starting a process |\n| --- | --- | --- |")
    for name in answer:
        gains = [f", {own['KGCN'] / own[name]:.1f}×" * (name != "KGCN") for own in (answer, start)]
        print(f"| {name} | {1e3 * answer[name]:.2f} ms{gains[0]} | {start[name]:.2f} s{gains[1]} |")


if __name__ == "__main__":
    main()

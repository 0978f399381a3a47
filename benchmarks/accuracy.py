"""Train with each data set's tuned settings on several seeds, and print the test means.

    python benchmarks/accuracy.py lastfm book-crossing ml-1m [--seeds 5] [--KEY=VALUE ...]

Each run is a process of its own, so that its memory and its time are a user's.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

METRICS = ["auc", "gauc", "f1", "f1_at_half", "recall@20", "ndcg@20"]


def run(dataset: str, seed: int, flags: list[str]) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        arguments = [f"--dataset={dataset}", f"--seed={seed}", f"--out={folder}", *flags]
        start = time.perf_counter()
        done = subprocess.run(
            [sys.executable, "-m", "recbole_rmcen", *arguments], capture_output=True, text=True
        )
        whole = time.perf_counter() - start
        if done.returncode:
            sys.exit(done.stderr)
        result = json.loads(Path(folder, "result.json").read_text())
    costs = {"whole": whole, "train": result["seconds"]["train"], "mb": result["peak_rss_mb"]}
    return result["test"] | costs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("datasets", nargs="+")
    parser.add_argument("--seeds", type=int, default=5)
    arguments, flags = parser.parse_known_args()
    titles = ["data set", *METRICS, "training, mean (most)", "whole command", "most memory"]
    print(f"| {' | '.join(titles)} |\n{'| --- ' * len(titles)}|")
    for dataset in arguments.datasets:
        runs = pd.DataFrame(run(dataset, seed, flags) for seed in range(1, arguments.seeds + 1))
        cells = [dataset, *(f"{runs[m].mean():.4f} ± {runs[m].std():.4f}" for m in METRICS)]
        cells += [f"{runs.train.mean():.0f} s ({runs.train.max():.0f} s)"]
        cells += [f"{runs.whole.mean():.0f} s", f"{runs.mb.max():.0f} MB"]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()

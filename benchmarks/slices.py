"""Test AUC for users with few training positives and for items with none, from saved runs.

    python benchmarks/slices.py runs/compare-lastfm/runs/*

Each figure is the mean ± standard deviation over a model's runs.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from recbole_rmcen.core.rows import Rows
from recbole_rmcen.evaluation.metrics import auc
from recbole_rmcen.files import run_folder

FEW = 3


def measure(path: Path) -> dict[str, Any]:
    folder = run_folder.RunFolder(path)
    data, settings = folder.arrays(run_folder.DATA), folder.settings()
    train, test = (Rows.from_array(data[name]) for name in ("train", "test"))
    scores = folder.arrays(run_folder.SCORES)["test"]
    cold = ~np.isin(test.items, train.items)
    chosen = {
        f"users with 1 to {FEW}": np.bincount(train.users)[test.users] <= FEW,
        "new items, among themselves": cold,
        "new items' positives, against all negatives": cold | (test.labels == 0),
    }
    model = settings["model"] + " with friends" * settings.get("use_social", False)
    return {"dataset": settings["dataset"], "model": model} | {
        name: auc(test.labels[rows], scores[rows]) for name, rows in chosen.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+", type=Path)
    runs = pd.DataFrame(map(measure, parser.parse_args().runs)).groupby(["dataset", "model"])
    print(runs.agg(lambda aucs: f"{aucs.mean():.3f} ± {aucs.std():.3f}").to_csv(sep="\t"))


if __name__ == "__main__":
    main()

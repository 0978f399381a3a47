"""Whether `probability` is true of a refitted model, on rows that the run never had.

    python benchmarks/calibration.py lastfm [--seeds 1,2,3] [--models RMCEN,BPR] [--KEY=VALUE]

A tenth of the rows are kept from the run. If they have no labels, each positive among them gets a
drawn negative. The error is the mean gap between probability and rate, over ten equal bins.
"""

import shutil
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from arguments import seeds_and_models
from scipy.special import expit

import recbole_rmcen
from recbole_rmcen.core.rows import Rows, draw_negatives
from recbole_rmcen.evaluation.calibration import calibrate
from recbole_rmcen.files import run_folder
from recbole_rmcen.files.datasets.atomic import PAIRS, read_atomic, write_dataset
from recbole_rmcen.files.problems import Origin
from recbole_rmcen.plugin.config.resolve import data_folder, resolve

_HELD_OUT, _BINS = 0.1, 10


def error(probabilities: np.ndarray, labels: np.ndarray) -> float:
    bins = np.array_split(np.argsort(probabilities), _BINS)
    return float(np.mean([abs(probabilities[own].mean() - labels[own].mean()) for own in bins]))


def labelled(rows: pd.DataFrame, held: pd.DataFrame, settings: dict[str, Any]) -> pd.DataFrame:
    if "label" in held:
        return held
    for column, least in (settings["threshold"] or {}).items():
        held = held[held[column] >= least]
    (users, user_ids), (items, item_ids) = (pd.factorize(rows[name]) for name in PAIRS)
    touched = Rows(users, items, np.ones_like(users))
    liked = touched[rows.index.isin(held.index)]
    generator = np.random.default_rng(settings["seed"])
    both = liked + draw_negatives(liked, touched, range(len(item_ids)), generator)
    columns = {"user_id": user_ids[both.users], "item_id": item_ids[both.items]}
    return pd.DataFrame(columns | {"label": both.labels})


def measure(given: dict[str, Any], scratch: Path) -> dict[str, Any]:
    settings = resolve([], given)
    source = data_folder(settings)
    file = source / f"{source.name}.inter"
    rows = read_atomic(Origin(file), PAIRS, wanted=lambda name: True)
    held = rows.sample(frac=_HELD_OUT, random_state=settings["seed"])
    shutil.copytree(source, scratch / source.name, ignore=shutil.ignore_patterns(file.name))
    write_dataset({"inter": rows.drop(held.index)}, scratch / source.name)
    own: dict[str, Any] = given | {"data_path": scratch, "refit": True, "show_progress": False}
    folder = run_folder.RunFolder(recbole_rmcen.train(scratch / "run", **own)["run"])

    pairs, ids = labelled(rows, held, settings), folder.ids()
    users = np.take(ids["users"], np.unique(folder.arrays(run_folder.DATA)["refit"][:, 0]))
    pairs = pairs[pairs["user_id"].isin(users) & pairs["item_id"].isin(ids["items"])]
    scored, labels = recbole_rmcen.predict(folder.path, pairs), pairs["label"].to_numpy(int)
    scores = scored["score"].to_numpy()
    curves = {"the first model's": folder.calibration(), "best": calibrate(labels, scores)}
    return {"model": given["model"], "served": error(scored["probability"].to_numpy(), labels)} | {
        name: error(expit(curve.slope * scores + curve.intercept), labels)
        for name, curve in curves.items()
    }


def main() -> None:
    (of_seeds, models), rows = seeds_and_models(__doc__), []
    for model in models:
        for settings in of_seeds:
            with tempfile.TemporaryDirectory() as scratch:
                rows.append(measure(settings | {"model": model}, Path(scratch)))
    print(pd.DataFrame(rows).groupby("model", sort=False).mean().round(3).to_csv(sep="\t"))


if __name__ == "__main__":
    main()

"""A visitor's top 20, a new process, and fitting with lists for everyone, beside implicit's ALS.

    python benchmarks/against_als.py visitor book-crossing 50k 1m [--data_path dataset] [--keep DIR]
    python benchmarks/against_als.py whole 5k 50k

A name that is no generated size is a prepared data set. Both sides take the same ids and give the
same data frame. For `visitor`, each trains briefly, since its weights do not change these times.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import generated
import numpy as np
import pandas as pd
import scipy.sparse as sp
from implicit.als import AlternatingLeastSquares
from serving_speed import medians
from speed import alone, row
from threadpoolctl import threadpool_limits

import recbole_rmcen

SIZES = {
    "5k": generated.Size(5_000, 5_000, 60_000, 15_000),
    "50k": generated.Size(50_000, 50_000, 600_000, 150_000),
    "1m": generated.Size(200_000, 1_000_000, 4_000_000, 3_000_000),
}
_K, _FACTORS, _VISITORS, _STARTS = 20, 64, 1000, 5
_BRIEF: dict[str, Any] = {"epochs": 1, "head_examples": 1000}


def tables(name: str, data_path: Path, scratch: Path) -> dict[str, pd.DataFrame]:
    folder = (scratch if name in SIZES else data_path) / name
    if name in SIZES and not folder.exists():
        generated.write_dataset(folder, SIZES[name])
    ends = {"interactions": "inter", "kg": "kg", "link": "link"}
    found = {key: pd.read_csv(folder / f"{name}.{end}", sep="\t") for key, end in ends.items()}
    rows = found["interactions"]
    return found | {
        "interactions": rows[rows["label:float"] == 1] if "label:float" in rows else rows
    }


class ALS:
    def __init__(self, given: dict[str, pd.DataFrame], iterations: int = 15) -> None:
        rows = given["interactions"]
        users, self.users = pd.factorize(rows["user_id:token"])
        self.items = given["link"]["item_id:token"].to_numpy()
        self.rows = {item: at for at, item in enumerate(self.items.tolist())}
        places = users, pd.Index(self.items).get_indexer(rows["item_id:token"])
        shape = len(self.users), len(self.items)
        self.matrix = sp.csr_matrix((np.ones(len(rows), np.float32), places), shape)
        threadpool_limits(1, "blas")  # As implicit advises; two pools of threads would fight.
        self.model = AlternatingLeastSquares(_FACTORS, iterations=iterations, random_state=0)
        self.model.fit(self.matrix, show_progress=False)

    def visitor(self, items: list[int]) -> pd.DataFrame:
        own = np.ones(len(items), np.float32), [self.rows[item] for item in items], [0, len(items)]
        history = sp.csr_matrix(own, (1, len(self.items)))
        best, scores = self.model.recommend(0, history, _K, recalculate_user=True)
        return self._frame(np.full(_K, None), best, scores)

    def everyone(self) -> pd.DataFrame:
        best, scores = self.model.recommend(np.arange(len(self.users)), self.matrix, _K)
        return self._frame(self.users.to_numpy().repeat(_K), best.ravel(), scores.ravel())

    def _frame(self, users: np.ndarray, best: np.ndarray, scores: np.ndarray) -> pd.DataFrame:
        ranks = np.arange(len(best)) % _K + 1
        columns = {"user_id": users, "item_id": self.items[best], "rank": ranks}
        return pd.DataFrame(columns | {"score": scores.astype(float)}, copy=False)


def fit_briefly(given: dict[str, Any], folder: Path) -> None:
    recbole_rmcen.fit(**given, **_BRIEF, show_progress=False).save(folder, histories=False)


def visitor(given: dict[str, pd.DataFrame], folder: Path) -> list[str]:
    if not folder.exists():
        alone(fit_briefly, given, folder)
    model, als = recbole_rmcen.load(folder), ALS(given, iterations=1)
    als.model.num_threads = 1  # Its best for one request, on two cores.
    by_user = given["interactions"].groupby("user_id:token")["item_id:token"].agg(list)
    histories = by_user.sample(_VISITORS, random_state=0).tolist()
    calls: dict[str, list[Callable[[], object]]] = {
        "ours": [partial(model.recommend, items=items, k=_K) for items in histories],
        "als": [partial(als.visitor, items) for items in histories],
    }
    ours, theirs = medians(calls).values()
    command = ["recommend", str(folder), "--items", ",".join(map(str, histories[0]))]
    run = partial(subprocess.run, check=True, capture_output=True)
    programs = {"ours": ["-m", "recbole_rmcen", *command], "pandas": ["-c", "import pandas"]}
    starts = medians(
        {n: [partial(run, [sys.executable, *p])] * _STARTS for n, p in programs.items()}
    )
    cells = [f"{1e3 * ours:.2f} ms", f"{1e3 * theirs:.2f} ms, {theirs / ours:.1f}×"]
    return cells + [f"{seconds:.2f} s" for seconds in starts.values()]


def whole(given: dict[str, Any]) -> list[str]:
    """The imports are not timed."""
    fit, marks = recbole_rmcen.fit, [time.perf_counter()]
    model = fit(**given, show_progress=False)
    marks.append(time.perf_counter())
    model.recommend(k=_K)
    marks.append(time.perf_counter())
    ALS(given).everyone()
    marks.append(time.perf_counter())
    fitting, lists, als = np.diff(marks)
    return [f"{seconds:.1f} s" for seconds in (fitting, lists, fitting + lists, als)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=["visitor", "whole"])
    parser.add_argument("names", nargs="+")
    parser.add_argument("--data_path", type=Path, default="dataset")
    parser.add_argument("--keep", type=Path, help="Write data and models here, or find them here.")
    arguments = parser.parse_args()
    is_whole = arguments.job == "whole"
    titles = (
        ["fit", "lists", "both", "ALS"]
        if is_whole
        else ["ours", "ALS", "a new process", "import pandas"]
    )
    row("data", *titles)
    row(*["---"] * (len(titles) + 1))
    with tempfile.TemporaryDirectory() as scratch:
        kept = arguments.keep or Path(scratch)
        for name in arguments.names:
            given = tables(name, arguments.data_path, kept)
            row(
                name, *(alone(whole, given) if is_whole else visitor(given, kept / f"{name}-model"))
            )


if __name__ == "__main__":
    main()

"""Time `rmcen data import` on generated tables, in each form that it reads.

    python benchmarks/import_speed.py [--rows 10000000] [--triples 1000000] [--keep DATA_PATH]

--keep leaves the data set `generated` there, for benchmarks/load_speed.py.
"""

import argparse
import csv
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pandas as pd
from generated import tables

FORMS = ("plain.csv", "quoted.csv", "dates.csv", "plain.csv.gz", "typed.parquet")


def write(folder: Path, n_rows: int, n_triples: int) -> None:
    rows, triples = tables(n_rows, n_triples)
    triples.to_csv(folder / "kg.csv", index=False)
    rows.to_csv(folder / "plain.csv", index=False)
    rows.to_csv(folder / "quoted.csv", index=False, quoting=csv.QUOTE_ALL)
    dated = rows.assign(timestamp=pd.to_datetime(rows["timestamp"], unit="s"))
    dated.to_csv(folder / "dates.csv", index=False)
    packing = {"method": "gzip", "compresslevel": 1}
    rows.to_csv(folder / "plain.csv.gz", index=False, compression=packing)
    dated.to_parquet(folder / "typed.parquet")


def measure(interactions: Path, data_path: Path) -> str:
    flags = {
        "interactions": interactions,
        "kg": interactions.with_name("kg.csv"),
        "dataset": "generated",
        "data_path": data_path,
    }
    command = [sys.executable, "-m", "recbole_rmcen", "data", "import"]
    command += [f"--{name}={value}" for name, value in flags.items()]
    start = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=sys.stderr).pid, 0)
    if status:
        sys.exit(f"The import of {interactions.name} failed.")
    seconds, peak = time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9
    return f"| {interactions.name} | {seconds:.1f} s | {peak:.2f} GB |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--triples", type=int, default=1_000_000)
    parser.add_argument("--keep", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        # A child's peak memory starts at its parent's, so this process stays small.
        with ProcessPoolExecutor(1) as writer:
            writer.submit(write, Path(scratch), arguments.rows, arguments.triples).result()
        print("| interactions | time | peak memory |\n| --- | --- | --- |")
        for form in FORMS:
            kept = arguments.keep if form == FORMS[0] else None
            print(measure(Path(scratch, form), kept or Path(scratch, f"{form}.out")), flush=True)


if __name__ == "__main__":
    main()

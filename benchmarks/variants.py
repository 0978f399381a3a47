"""Validation metrics for variants of a model's settings. The test rows are never scored.

    python benchmarks/variants.py readings lastfm book-crossing --seeds 0
    python benchmarks/variants.py ablation lastfm [--seeds 1,2,3] [--jobs 2]
    python benchmarks/variants.py exact lastfm book-crossing ml-1m
    python benchmarks/variants.py minor-channels book-crossing ml-1m
    python benchmarks/variants.py temperature lastfm --cl_weight=10 [--KEY=VALUE ...]

A study's first line is its mean over the seeds. Each other line is the mean ± standard deviation
of its difference from the first, on the same splits.
"""

import argparse
import sys
from typing import Any

import pandas as pd
from joblib import Parallel, delayed

from recbole_rmcen.cli.flags import parse_settings
from recbole_rmcen.pipeline.building import set_up
from recbole_rmcen.plugin.config.files import Settings, packaged, read_settings
from recbole_rmcen.plugin.config.resolve import resolve

GROUPS = read_settings(packaged("properties", "RMCENPlus"))["channels"]


def without(*groups: str) -> list[Settings]:
    return [{"channels": [kept for kept in GROUPS if kept != gone]} for gone in groups]


STUDIES: dict[str, tuple[str, list[Settings]]] = {
    "readings": (
        "RMCEN",
        [
            {"neighbourhood": "sets"},
            {"neighbourhood": "sets", "item_hop0": "seeds"},
            *({"item_hop0": choice} for choice in ("own", "seeds", "sum")),
            *({"n_layers": depth} for depth in (1, 2)),
            {"attention_size": 64},
            {"use_attention": False},
            {"contrast": "none"},
        ],
    ),
    "ablation": (
        "RMCENPlus",
        [
            {"latent_weight": 0},
            {"latent_weight": 1},
            *without(*GROUPS),
            {"use_attention": True},
            {"contrast": "both"},
        ],
    ),
    "exact": ("RMCENPlus", [{"rank_all_items_up_to": None}, {"exact_channels_up_to": None}]),
    "minor-channels": ("RMCENPlus", without("traits", "lift", "spectrum", "communities")),
    "temperature": (
        "RMCEN",
        [
            *({"temperature": tau} for tau in (0.05, 0.1, 0.15, 0.2, 0.25, 1.0)),
            {"temperature": 1.0, "auto_temperature": True},
        ],
    ),
}


def measure(settings: Settings, title: str) -> dict[str, Any]:
    trainer = set_up(settings)
    trainer.run()
    found = trainer.scorer.stopping_metrics("gauc") | trainer.scorer.stopping_metrics("recall@20")
    row = {"dataset": settings["dataset"], "change": title, "seed": settings["seed"]} | found
    print(row | {"best_epoch": trainer.best_epoch}, file=sys.stderr, flush=True)
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("study", choices=STUDIES)
    parser.add_argument("datasets", nargs="+")
    parser.add_argument("--seeds", default="1,2,3")
    parser.add_argument("--jobs", type=int, default=1)
    arguments, flags = parser.parse_known_args()
    model, changes = STUDIES[arguments.study]
    given = {"model": model, "show_progress": False} | parse_settings(flags)
    runs = [
        (start | change, str(change or "none"))
        for dataset in arguments.datasets
        for seed in arguments.seeds.split(",")
        for start in [resolve([], given | {"dataset": dataset, "seed": seed})]
        for change in [{}, *(change for change in changes if start | change != start)]
    ]
    rows = pd.DataFrame(Parallel(arguments.jobs)(delayed(measure)(*run) for run in runs))
    for dataset, own in rows.groupby("dataset", sort=False):
        figures = own.drop(columns="dataset").set_index(["change", "seed"])
        for change, found in figures.groupby("change", sort=False):
            gaps = found - figures.loc["none"] * (change != "none")
            cells = [f"{name} {gaps[name].mean():+.4f} ± {gaps[name].std():.4f}" for name in gaps]
            print(dataset, *cells, change, sep="\t")


if __name__ == "__main__":
    main()

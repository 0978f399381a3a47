"""Time a training epoch of our CKAN or KGIC beside its authors' code, on Last.FM.

    python benchmarks/authors_speed.py CKAN CLONE [--epochs 3] [--KEY=VALUE ...]

CLONE is a clone of the authors' repository, with ratings_final.txt and kg_final.txt in data/music.
Their program runs with its defaults, which are ours. Where it would evaluate, our model takes its
turn instead, so both meet the same machine load and neither time includes evaluation.
"""

import argparse
import os
import runpy
import statistics
import sys
import time
from importlib import import_module
from itertools import cycle
from pathlib import Path

from recbole_rmcen.cli.flags import parse_settings
from recbole_rmcen.pipeline.building import set_up
from recbole_rmcen.plugin.config.resolve import Sources
from recbole_rmcen.plugin.training.memory import reusing_memory


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("model", choices=["CKAN", "KGIC"])
    parser.add_argument("clone", type=Path)
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--no_contrast", action="store_true", help="Skip KGIC's authors' InfoNCE.")
    arguments, flags = parser.parse_known_args()
    same = {"dataset": "lastfm", "use_gpu": False, "kg_reverse_r": arguments.model == "KGIC"}
    sources = Sources((), parse_settings(flags) | same | {"show_progress": False})
    ours = set_up(sources.settings(arguments.model, tuned=False))

    os.chdir(arguments.clone / "src")
    sys.path.insert(0, str(Path.cwd()))
    sys.argv = ["main.py", "--use_cuda=", f"--n_epoch={arguments.epochs + 1}"]
    ends: list[float] = []
    starts: list[float] = []
    is_first_of_epoch = cycle([True, False])

    def our_turn(*_: object) -> tuple[float, float]:
        if next(is_first_of_epoch):
            ends.append(time.perf_counter())
            ours._train_epoch(ours.loader, 0)
            starts.append(time.perf_counter())
        return float("nan"), float("nan")

    vars(import_module("train"))["ctr_eval"] = our_turn
    if arguments.no_contrast:
        their_class = import_module("model").KGIC
        their_class.ssl_layer_loss = their_class.ssl_layer_loss_inter = lambda *_: 0
    with reusing_memory():  # Our command does this for itself; here theirs gains from it too.
        runpy.run_path("main.py")

    # The first epoch of each warms up.
    own = statistics.median(ours.epoch_seconds[1:])
    theirs = statistics.median(end - start for start, end in zip(starts, ends[1:], strict=False))
    print(f"{arguments.model}: ours {own:.2f} s, the authors' {theirs:.2f} s, {theirs / own:.1f}×")


if __name__ == "__main__":
    main()

"""What each signal adds to RMCENPlus on a log with times. The test rows are never scored.

    python benchmarks/signals.py beauty all order knowledge [--KEY=VALUE ...]
    python benchmarks/signals.py online-retail all repeats quantities --both

Each word after the data set is a signal to leave out, or `knowledge`; `all` leaves out none. A line
has validation's NDCG@10; and after the first, its difference from the first, with the standard
error of that over the users. `--both` adds a column for the other value of `repeatable`.
"""

import argparse
import logging
import sys

import numpy as np

from recbole_rmcen.cli.flags import parse_settings
from recbole_rmcen.pipeline.building import set_up
from recbole_rmcen.plugin.config.files import Settings
from recbole_rmcen.plugin.config.resolve import resolve

METRIC = "ndcg@10"


def by_user(settings: Settings, are_both: bool) -> list[np.ndarray]:
    trainer = set_up(settings)
    trainer.run()
    evaluators = [trainer.scorer]
    if are_both:
        other = set_up(settings | {"repeatable": not settings["repeatable"]})
        other.model.load_state_dict(trainer.model.state_dict())
        other.scorer.stopping_metrics(METRIC)
        evaluators.append(other.scorer)
    found = [each.ranking_by_user[METRIC] for each in evaluators]
    return [values[~np.isnan(values)] for values in found]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("dataset")
    parser.add_argument("without", nargs="+")
    parser.add_argument("--both", action="store_true")
    # argparse would take a setting that has a space for a signal.
    flags = [each for each in sys.argv[1:] if "=" in each]
    arguments = parser.parse_args([each for each in sys.argv[1:] if each not in flags])
    logging.disable(logging.WARNING)
    given = {"model": "RMCENPlus", "dataset": arguments.dataset, "show_progress": False}
    start = resolve([], given | parse_settings(flags) | {"valid_metric": "NDCG@10"})
    first = None
    for gone in arguments.without:
        kept = {key: [e for e in start[key] if e != gone] for key in ("signals", "channels")}
        if gone != "all" and all(start[key] == kept[key] for key in kept):
            parser.error(f"{gone} is no signal")
        found, cells = by_user(start | kept, arguments.both), []
        for own, base in zip(found, first or found, strict=True):
            gaps = own - base
            error = gaps.std() / np.sqrt(len(gaps))
            cells.append(f"{own.mean():.4f}" + f" ({gaps.mean():+.4f} ± {error:.4f})" * bool(first))
        print(arguments.dataset, gone, *cells, sep="\t", flush=True)
        first = first or found


if __name__ == "__main__":
    main()

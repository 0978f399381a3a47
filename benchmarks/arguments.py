"""The command line of the benchmarks that train some models on some seeds of one data set."""

import argparse
import logging
from typing import Any

from recbole_rmcen.cli.flags import parse_settings


def seeds_and_models(description: str | None) -> tuple[list[dict[str, Any]], list[str]]:
    """The settings for each seed, and the models. It also silences the log."""
    parser = argparse.ArgumentParser(description=description, allow_abbrev=False)
    parser.add_argument("dataset")
    parser.add_argument("--seeds", default="1,2,3")
    parser.add_argument("--models", default="RMCEN,RMCENPlus")
    arguments, flags = parser.parse_known_args()
    logging.disable(logging.WARNING)
    settings = parse_settings(flags) | {"dataset": arguments.dataset}
    of_seeds = [settings | {"seed": seed} for seed in arguments.seeds.split(",")]
    return of_seeds, arguments.models.split(",")

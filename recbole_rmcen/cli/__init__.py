"""The `rmcen` command: parse, call one library function, print. Heavy imports wait for need."""

import logging
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from recbole_rmcen import __version__
from recbole_rmcen.cli.data import data
from recbole_rmcen.cli.flags import OWN_CLASS, PATH, parse_seeds, with_settings
from recbole_rmcen.cli.output import StderrHandler, print_metrics, print_tuning
from recbole_rmcen.cli.serving import explain, export, predict, recommend
from recbole_rmcen.errors import UserError

_MODEL = click.option("--model", help="A model's name, or module:Class.  [default: RMCEN]")
_JOBS = click.option("--jobs", default=1, show_default=True, help="Models to train at once.")
_CLUSTER = click.option(
    "--cluster", help="Train on Dask (tcp://HOST:PORT) or Ray (ray://HOST:PORT)."
)
_SPACE = click.option("--space", type=PATH, help="A YAML search space, in place of the default.")


@click.group(
    commands=[data, predict, recommend, explain, export],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__)
def commands() -> None:
    """Train, compare and use RMCEN and its baselines. With no command, `train` runs."""


@with_settings(commands)
@_MODEL
@click.option("--out", type=PATH, help="The run folder.  [default: a new one in ./runs]")
@click.option("--resume", is_flag=True, help="Go on with the run in --out, if there is one.")
@click.option(
    "--refit", is_flag=False, flag_value="true", metavar="", help="Then train again on all rows."
)
def train(**given: Any) -> None:
    """Train and evaluate a model, and write its run folder.

    Any setting is a flag, such as --data_path=DIR, --seed=1, --epochs=5 or --n_layers=2.
    """
    from recbole_rmcen.pipeline import run

    print_metrics(run.train(**given))


@with_settings(commands)
@click.option("--models", help="Names, separated by commas.  [default: ours and seven baselines]")
@click.option(
    "--seeds", type=parse_seeds, metavar="N", help="Seeds 1 to N, or a list: 4,7.  [default: 3]"
)
@click.option("--tune", type=int, help="First give each model this many tuning trials.")
@_SPACE
@_JOBS
@_CLUSTER
@click.option("--out", type=PATH, help="The folder.  [default: runs/compare-DATASET]")
def compare(**given: Any) -> None:
    """Train several models on the same rows, and report on them.

    A setting such as --embedding_size=32 goes to every model that has it. Running the command
    again trains only what is missing, has failed or has changed.
    """
    from recbole_rmcen.experiments import comparison, reports

    click.echo(reports.as_text(comparison.compare(**given)), nl=False)


@with_settings(commands)
@_MODEL
@click.option("--models", help="Several models, separated by commas.")
@click.option(
    "--trials", default=20, show_default=True, help="For each model, earlier ones included."
)
@_SPACE
@_JOBS
@_CLUSTER
@click.option("--storage", metavar="URL", help="An Optuna database to share with other commands.")
@click.option("--out", type=PATH, help="The folder.  [default: runs/tune-MODEL-DATASET]")
def tune(**given: Any) -> None:
    """Search a model's settings on validation data, and write the best as a config file.

    A setting that you give stays fixed. Running the command again goes on where it stopped.
    """
    from recbole_rmcen.experiments import tuning

    print_tuning(tuning.tune(**given))


@commands.command()
@click.argument("folder", type=PATH, metavar="RUN")
@OWN_CLASS
def evaluate(folder: Path, model: str | None) -> None:
    """Score a saved run again."""
    from recbole_rmcen.pipeline import rebuilding

    print_metrics(rebuilding.evaluate(folder, model))


def main(arguments: Sequence[str] | None = None) -> None:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    first = arguments[0] if arguments else "--"
    if first.startswith("-") and first not in ("-h", "--help", "--version"):
        arguments.insert(0, "train")
    logger, handler = logging.getLogger("recbole_rmcen"), StderrHandler()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        commands.main(arguments, prog_name="rmcen")
    except (UserError, OSError) as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(2)
    finally:
        logger.removeHandler(handler)

"""The `rmcen` command: parse, call one library function, print. Heavy imports wait for need."""

import logging
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from recbole_rmcen import __version__
from recbole_rmcen.cli.data import data
from recbole_rmcen.cli.fitting import fit
from recbole_rmcen.cli.flags import MODEL, OWN_CLASS, PATH, with_settings
from recbole_rmcen.cli.output import StderrHandler, print_metrics
from recbole_rmcen.cli.serving import explain, export, predict, recommend
from recbole_rmcen.cli.studies import ablate, compare, run, sweep, tune
from recbole_rmcen.core.errors import UserError


@click.group(
    commands=[fit, data, predict, recommend, explain, export, compare, ablate, sweep, run, tune],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__)
def commands() -> None:
    """Train, compare and use RMCEN and its baselines. With no command, `train` runs."""


@commands.add_command
@with_settings
@MODEL
@click.option("--out", type=PATH, help="The run folder.  [default: a new one in ./runs]")
@click.option("--resume", is_flag=True, help="Go on with the run in --out, if there is one.")
@click.option(
    "--refit", is_flag=False, flag_value="true", metavar="", help="Then train again on all rows."
)
def train(**given: Any) -> None:
    """Train and evaluate a model, and write its run folder.

    Any setting is a flag, such as --data_path=DIR, --seed=1, --epochs=5 or --n_layers=2.
    """
    from recbole_rmcen.pipeline.run import train
    from recbole_rmcen.plugin.training.memory import reusing_memory

    with reusing_memory():
        print_metrics(train(**given))


@commands.command()
@click.argument("folder", type=PATH, metavar="RUN")
@OWN_CLASS
def evaluate(folder: Path, model: str | None) -> None:
    """Score a saved run again."""
    from recbole_rmcen.evaluation.split_summary import saved_summary
    from recbole_rmcen.files.run_folder import RunFolder
    from recbole_rmcen.pipeline import rebuilding

    metrics = rebuilding.evaluate(folder, model)
    print_metrics({**metrics, "split": saved_summary(RunFolder(folder))})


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

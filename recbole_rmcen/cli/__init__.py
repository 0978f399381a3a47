"""The `rmcen` command: parse, call one library function, print. Heavy imports wait for need."""

import logging
import sys
from collections.abc import Sequence
from pathlib import Path

import click

from recbole_rmcen import __version__
from recbole_rmcen.cli.flags import parse_settings
from recbole_rmcen.cli.output import StderrHandler, print_metrics
from recbole_rmcen.errors import UserError

_PATH = click.Path(path_type=Path)


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def commands() -> None:
    """Train, evaluate and use RMCEN. With no command, `train` runs."""


@commands.command(context_settings={"ignore_unknown_options": True})
@click.option("--model", help="The model.  [default: RMCEN]")
@click.option("--dataset", help="The data set: a folder in --data_path.  [default: ml-100k]")
@click.option(
    "--config_files", multiple=True, help="YAML files, separated by spaces. Later ones win."
)
@click.option("--out", type=_PATH, help="The run folder.  [default: a new one in ./runs]")
@click.argument("flags", nargs=-1, type=click.UNPROCESSED, metavar="[--KEY=VALUE]...")
def train(
    model: str | None,
    dataset: str | None,
    config_files: tuple[str, ...],
    out: Path | None,
    flags: tuple[str, ...],
) -> None:
    """Train and evaluate a model, and write its run folder.

    Any setting is a flag, such as --data_path=DIR, --seed=1, --epochs=5 or --n_layers=2.
    """
    named = {"model": model, "dataset": dataset}
    settings = parse_settings(flags) | {
        key: name for key, name in named.items() if name is not None
    }
    files = [
        file
        for given in config_files
        for file in ([given] if Path(given).exists() else given.split())
    ]
    from recbole_rmcen.pipeline import run

    print_metrics(run.train(out, files, **settings))


@commands.command()
@click.argument("folder", type=_PATH, metavar="RUN")
def evaluate(folder: Path) -> None:
    """Score a saved run again."""
    from recbole_rmcen.pipeline import run

    print_metrics(run.evaluate(folder))


@commands.command()
@click.argument("run", type=_PATH)
@click.argument("pairs", type=_PATH)
@click.option("--encoding", default="utf-8", show_default=True, help="The encoding of PAIRS.")
def predict(run: Path, pairs: Path, encoding: str) -> None:
    """Score the user_id and item_id pairs of a CSV or TSV file."""
    from recbole_rmcen.serving import saved_run

    scored = saved_run.predict(run, pairs, encoding)
    scored.to_csv(sys.stdout.buffer, sep="\t", index=False, lineterminator="\n", encoding="utf-8")


@commands.group()
def data() -> None:
    """Make data sets."""


@data.command()
@click.argument("name")
@click.option("--source", type=_PATH, required=True, help="The folder of published files.")
@click.option("--data_path", type=_PATH, default="dataset", show_default=True)
def prepare(name: str, source: Path, data_path: Path) -> None:
    """Convert lastfm, book-crossing or ml-1m to atomic files in DATA_PATH/NAME."""
    from recbole_rmcen.data.prepare import prepare_data

    for what, count in prepare_data(name, source, data_path).items():
        click.echo(f"{what:<10}{count:>9,}")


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

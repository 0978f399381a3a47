"""The commands that make and check data sets."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from recbole_rmcen.cli.flags import EITHER_SPELLING, PATH, with_settings
from recbole_rmcen.cli.output import print_counts, print_report
from recbole_rmcen.files.tables.headings import KINDS, ROLES

_DATA_PATH = click.option("--data_path", type=PATH, default="dataset", show_default=True)
_TABLES = [
    click.option(
        "--interactions",
        type=PATH,
        required=True,
        help="user, item; label, rating, time, weight, kind.",
    ),
    click.option("--kg", type=PATH, help="head, relation, tail."),
    click.option("--item-attributes", type=PATH, help="item, and a column for each attribute."),
    click.option("--link", type=PATH, help="item, entity.  [default: equal ids]"),
    click.option("--social", type=PATH, help="user, friend."),
    click.option("--names", type=PATH, help="item, name."),
    click.option(
        "--threshold", type=float, help="Lower ratings are dislikes.  [default: the scale's middle]"
    ),
    click.option("--time-format", help="Such as %d/%m/%Y, where dates are ambiguous."),
    click.option("--attributes", help="The columns that become triples.  [default: all]"),
    click.option("--list-separator", default="|", show_default=True, help="Within an attribute."),
]
_FORMAT = {
    "header": "The header that a file lacks, such as user,item,rating or kg=head,relation,tail.",
    "encoding": "Of the files that are not UTF-8, such as cp1252.",
    "separator": "Needed if it is none of tab, comma, semicolon, bar, :: and space.",
    "escape": "The character that escapes quotes, such as a backslash.",
    "quoting": "false, if quotes are ordinary characters.",
    "sheet": "The sheet of a workbook.",
}


@click.group()
def data() -> None:
    """Make and check data sets."""


def _by_table(_: Any, option: click.Parameter, values: tuple[str, ...]) -> dict[str, str] | None:
    found: dict[str, str] = {}
    for written in values:
        table, _, value = written.partition("=")
        if (table := table.replace("-", "_")) not in KINDS or "=" not in written:
            table, value = "*", written
        if found.setdefault(table, value) != value:
            raise click.BadParameter("it is given twice. Write TABLE=VALUE for each file.")
    return found or None


def table_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the flags that name tables and say how to read them.

    Args:
        command: A function that takes `**given`, and hands that to `table_keywords`.

    Returns:
        The function, for `click.command`.

    Example:
        @click.command(context_settings=EITHER_SPELLING)
        @table_options
        def count(**given):
            print(len(read_data(**table_keywords(given)).events))
    """
    by_table: dict[str, Any] = {"multiple": True, "callback": _by_table, "metavar": "[TABLE=]VALUE"}
    options = [
        *_TABLES,
        *(click.option(f"--{name}", help=text, **by_table) for name, text in _FORMAT.items()),
        *(click.option(f"--{role}-column", multiple=True, metavar="HEADING") for role in ROLES),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def table_keywords(given: dict[str, Any]) -> dict[str, Any]:
    """Take the values of `table_options` out of a command's arguments.

    Args:
        given: What click parsed. The command's other arguments stay in it.

    Returns:
        The keywords for `read_data` or `import_data`, with `interactions` and `kg`.

    Example:
        tables = table_keywords(given)
        import_data(**tables, **given)
    """
    from recbole_rmcen.files.tables.options import TABLE_OPTIONS

    given["columns"] = {role: names for role in ROLES if (names := given.pop(f"{role}_column"))}
    names = ("interactions", "kg", *TABLE_OPTIONS)
    return {name: given.pop(name) for name in names if name in given}


@data.command("import", context_settings=EITHER_SPELLING)
@click.option("--dataset", required=True, help="The name of the new data set.")
@_DATA_PATH
@table_options
def import_tables(**given: Any) -> None:
    """Turn your own tables into atomic files in DATA_PATH/DATASET.

    Each table is delimited text, Parquet or a workbook, compressed or not. Usual headings are
    recognised; --ROLE-column names another, or `none`. TABLE= limits a flag to one file, as in
    --encoding kg=cp1252.
    """
    from recbole_rmcen.files.tables.importing import import_data

    tables = table_keywords(given)
    print_counts(import_data(**tables, **given))


@data.command()
@click.argument("name")
@click.option("--source", type=PATH, help="A folder of the published files.  [default: download]")
@_DATA_PATH
def prepare(name: str, source: Path | None, data_path: Path) -> None:
    """Convert a benchmark to atomic files in DATA_PATH/NAME.

    NAME is lastfm, book-crossing, ml-1m, ml-20m, amazon-book, beauty, sports, toys, online-retail
    or ml-latest-small; or kgat, for any data set in KGAT's format, which takes the name of its
    folder.
    """
    from recbole_rmcen.files.benchmarks.prepare import prepare_data

    print_counts(prepare_data(name, source, data_path))


@data.add_command
@with_settings
@click.option("--model", help="The model whose settings apply.  [default: RMCEN]")
def check(**given: Any) -> None:
    """Report on a data set as `train` would load it: sizes, knowledge, splits and problems."""
    from recbole_rmcen.pipeline.checking import check_data

    print_report(check_data(**given))

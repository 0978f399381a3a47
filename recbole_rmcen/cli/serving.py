"""The commands that use a saved run."""

import atexit
import csv
import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from recbole_rmcen.cli.flags import EITHER_SPELLING, OWN_CLASS, PATH
from recbole_rmcen.cli.output import print_explanation, print_records
from recbole_rmcen.core.errors import UserError
from recbole_rmcen.files.tables.list_file import ListFile


@contextmanager
def _little_garbage_collection() -> Iterator[None]:
    """Combing through torch's modules, as they load and at exit, takes a fifth of a short job."""
    thresholds = gc.get_threshold()
    gc.set_threshold(100_000)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
        atexit.register(gc.freeze)


def _with_a_run(function: Callable[..., None]) -> Callable[..., None]:
    function = _little_garbage_collection()(function)
    for option in (
        OWN_CLASS,
        click.option("--encoding", default="utf-8", help="Of the files that are not UTF-8."),
        click.option("--new-items", type=PATH, help="Triples of items to add for this command."),
        click.argument("run", type=PATH),
    ):
        function = option(function)
    return function


def _ids(value: str) -> list[str]:
    """An id with a comma goes in double quotes, as in CSV."""
    rows = csv.reader([" ".join(value.splitlines())], skipinitialspace=True)
    return [id_.strip() for row in rows for id_ in row if id_.strip()]


def _listed(_: Any, __: Any, values: tuple[str, ...]) -> list[str] | None:
    return [id_ for value in values for id_ in _ids(value)] if values else None


def _list_option(name: str, text: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    return click.option(name, multiple=True, callback=_listed, metavar="A,B", help=text)


class _WithHistory(click.Command):
    """Joins --items and --items-file into `items`, in the order of the command line."""

    def parse_args(self, context: click.Context, arguments: list[str]) -> list[str]:
        *_, flags = self.make_parser(context).parse_args(list(arguments))
        rest, given = super().parse_args(context, arguments), context.params
        texts, paths = iter(given.pop("items") or ()), iter(given.pop("items_file") or ())
        parts = [
            _ids(next(texts))
            if flag.name == "items"
            else [ListFile(next(paths), given["encoding"])]
            for flag in flags
            if flag.name in ("items", "items_file")
        ]
        given["items"] = [each for part in parts for each in part] if parts else None
        return rest


def _history_options(function: Callable[..., None]) -> Callable[..., None]:
    of_ids = "The history of someone who was not in training, oldest first."
    of_file = "A history in a file, perhaps with times, weights, kinds and ratings."
    function = click.option("--items-file", type=PATH, multiple=True, help=of_file)(function)
    return click.option("--items", multiple=True, metavar="A,B", help=of_ids)(function)


@click.command(context_settings=EITHER_SPELLING)
@_with_a_run
@click.argument("pairs", type=PATH)
def predict(**given: Any) -> None:
    """Score the user_id and item_id pairs of a table."""
    from recbole_rmcen.pipeline import loading

    print_records([loading.predict(**given)], "tsv")


@click.command(context_settings=EITHER_SPELLING, cls=_WithHistory)
@click.option("--user", multiple=True, help="A user's id. Repeat it for several.")
@click.option("--users-file", type=PATH, multiple=True, help="A file of users' ids.")
@click.option("--all", "everyone", is_flag=True, help="Every user.")
@_history_options
@click.option("-k", "--k", default=20, show_default=True, help="Items for each user.")
@click.option("--include-seen", is_flag=True, help="Also give items that the user has a row for.")
@_list_option("--allow", "Give only these items.")
@click.option("--allow-file", type=PATH, multiple=True, help="Allowed items, for all or by user.")
@_list_option("--ban", "Never give these items.")
@click.option("--ban-file", type=PATH, multiple=True, help="Banned items, for all or by user.")
@click.option("--format", "form", type=click.Choice(["csv", "json"]), default="csv")
@_with_a_run
def recommend(
    run: Path, model: str | None, new_items: Path | None, encoding: str, **given: Any
) -> None:
    """Print the top items for some users, for all of them, or for someone new."""
    choices = [given["user"] or given["users_file"], given["everyone"], given["items"] is not None]
    if sum(map(bool, choices)) != 1:
        raise UserError(
            "Say whom to recommend for, with one of --user, --users-file, --all and --items "
            "(or --items-file)."
        )
    from recbole_rmcen.pipeline.loading import load

    def joined(ids: Any, paths: tuple[Path, ...]) -> Any:
        return [*(ids or ()), *(ListFile(path, encoding) for path in paths)] if paths else ids

    users = joined(given["user"] or None, given["users_file"])
    options = {name: joined(given[name], given[f"{name}_file"]) for name in ("allow", "ban")}
    options |= {name: given[name] for name in ("k", "include_seen")}
    saved = load(run, model, new_items, encoding)
    if given["items"] is None:
        print_records(saved.stream(users, **options), given["form"])
    else:
        print_records([saved.recommend(items=given["items"], **options)], given["form"])


@click.command(context_settings=EITHER_SPELLING, cls=_WithHistory)
@click.option("--user", help="A user's id.")
@_history_options
@click.option("--item", required=True, help="The item whose score to explain.")
@click.option("--top", type=click.IntRange(1), default=10, help="Parts to show.  [default: 10]")
@click.option("--format", "form", type=click.Choice(["text", "json"]), default="text")
@click.option(
    "--plot",
    type=PATH,
    is_flag=False,
    flag_value="explanation.png",
    help="Also draw them, as PNG, PDF or SVG.  [default: explanation.png]",
)
@_with_a_run
def explain(
    user: str | None, items: Any, item: str, top: int, form: str, plot: Path | None, **opening: Any
) -> None:
    """Split a score into parts that sum to it."""
    from recbole_rmcen.pipeline.loading import load

    parts = load(**opening).explain(user, item, items=items, plot=plot, top=top)
    print_explanation(parts, top, form)


@click.command(context_settings=EITHER_SPELLING)
@click.option("--out", type=PATH, required=True, help="The folder to write to.")
@_with_a_run
def export(out: Path, **opening: Any) -> None:
    """Write the vectors of users and items, with their ids, for a vector index."""
    from recbole_rmcen.pipeline.loading import load

    load(**opening).export(out)

"""The reading that `import_data` and `read_data` share."""

from functools import partial
from typing import Any

import pandas as pd

from recbole_rmcen.core.errors import UserError, did_you_mean
from recbole_rmcen.files.datasets import atomic
from recbole_rmcen.files.datasets.friends import among
from recbole_rmcen.files.problems import each_of
from recbole_rmcen.files.rules.ratings import Scale
from recbole_rmcen.files.tables.cleaning import Cleaner
from recbole_rmcen.files.tables.knowledge import knowledge
from recbole_rmcen.files.tables.names import display_names
from recbole_rmcen.files.tables.options import (
    TABLE_OPTIONS,
    TableOptions,
    chosen_columns,
    formats,
    listed,
)
from recbole_rmcen.files.tables.reading import Source, Table

_TABLES = ("kg", "item_attributes", "link", "social", "names")


def read_tables(
    interactions: Source, kg: Source | None, options: TableOptions
) -> tuple[dict[str, Table], Scale | None]:
    """The checked tables by name, with every row of the interactions; and the ratings' scale."""
    for name in options.keys() - set(TABLE_OPTIONS):
        raise TypeError(f"Unexpected keyword argument {name!r}.{did_you_mean(name, TABLE_OPTIONS)}")
    if kg is None and options.get("link") is not None:
        raise UserError("--link ties items to the entities of --kg, which is not given.")
    given: dict[str, Any] = {"kg": kg, **options}
    sources = {"interactions": interactions}
    sources |= {name: given[name] for name in _TABLES if given.get(name) is not None}
    cleaner = Cleaner(
        sources,
        formats(sources, given),
        chosen_columns(options.get("columns")),
        options.get("threshold"),
        options.get("time_format"),
    )
    read = dict(zip(sources, each_of(*(partial(cleaner.table, n) for n in sources)), strict=True))
    cleaner.check_columns_were_found()
    return read, cleaner.scale


def catalogue_tables(read: dict[str, Table], options: TableOptions, harm: str) -> atomic.Tables:
    """`kg` and `link`; and `net`, `names` and the leaks, if there are any.

    `harm` is what the log says of a relation that repeats the interactions.
    """
    chosen = None if (names := options.get("attributes")) is None else listed(names)
    tables = knowledge(read, chosen, options.get("list_separator", "|"), harm)
    if friends := read.get("social"):
        users = pd.Index(read["interactions"].rows["user"].unique())
        tables["net"] = among(friends.origin, friends.rows.set_axis(atomic.FRIENDS, axis=1), users)
    if len(named := display_names(read, tables)):
        tables["names"] = named
    return tables

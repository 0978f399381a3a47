"""A user's own tables, turned into the atomic files of a data set."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd
import yaml

from recbole_rmcen.core.errors import UserError
from recbole_rmcen.files.datasets import atomic
from recbole_rmcen.files.rules.leaks import SHOWS_THE_TEST
from recbole_rmcen.files.rules.ratings import Scale
from recbole_rmcen.files.rules.repeats import are_repeats
from recbole_rmcen.files.tables import feedback
from recbole_rmcen.files.tables.inputs import catalogue_tables, read_tables
from recbole_rmcen.files.tables.options import TableOptions
from recbole_rmcen.files.tables.reading import Source, Table

log = logging.getLogger(__name__)

_ABOUT_SETTINGS = "# Written by `rmcen data import`. Config files and flags override it.\n"


def import_data(
    dataset: str,
    interactions: Source,
    kg: Source | None = None,
    *,
    data_path: str | Path = "dataset",
    **options: Unpack[TableOptions],
) -> dict[str, int]:
    """Write `data_path/dataset/` from data frames or files. docs/import.md has the rules.

    Args:
        dataset: The name of the new data set.
        interactions: A data frame or the path of a file, with users and items.
        kg: Likewise, with heads, relations and tails. Without it, `item_attributes` is needed.
        data_path: The folder of data sets.
        **options: The tables `item_attributes`, `link`, `social` and `names`; and `threshold`,
            `columns`, `time_format`, `attributes`, `list_separator`, `header`, `encoding`,
            `separator`, `escape`, `quoting` and `sheet`. `TableOptions` describes each.

    Returns:
        The counts of users, items, rows, entities, relations and triples.

    Example:
        import_data("shop", "orders.csv", item_attributes="products.csv", columns={"user": "who"})
    """
    folder = atomic.dataset_folder(data_path, dataset)
    if kg is None and options.get("item_attributes") is None:
        raise UserError("The items need some knowledge: give --kg, --item-attributes or both.")
    read, scale = read_tables(interactions, kg, options)
    threshold = options.get("threshold")
    read["interactions"], repeats = _one_row_each(read["interactions"], scale, threshold)
    tables, settings = _interactions(read["interactions"], scale, threshold)
    tables |= repeats | catalogue_tables(read, options, SHOWS_THE_TEST)
    text = _ABOUT_SETTINGS + yaml.safe_dump(settings, default_flow_style=None)
    atomic.write_dataset(tables, folder, text if settings else None)
    log.info("Wrote %s.", folder)
    return atomic.sizes(tables)


def _one_row_each(
    table: Table, scale: Scale | None, threshold: float | None
) -> tuple[Table, atomic.Tables]:
    """A row for each pair, since RecBole would split a pair's rows; and the file of the others.

    Rows that undo are among the others, since RecBole would take them for positives.
    """
    rows, undoes = table.rows, feedback.undoing(table)
    # The highest rating stays, so the positives are the same for any later threshold.
    order = [-rows[role] for role in ("label", "rating") if role in rows]
    if scale:
        order[-1] = order[-1].where(scale.holds(rows["rating"]))
    order += [rows["time"]] if "time" in rows else []
    is_repeat = are_repeats(rows, ["user", "item"], [pd.Series(undoes), *order]) & ~undoes
    if not (is_other := is_repeat | undoes).any():
        return table, {}
    repeats = rows[is_other].rename(columns=atomic.FIELDS)
    if threshold is not None and "label" in rows:
        repeats["label"] = np.where(repeats["rating"] < threshold, 0.0, repeats["label"])
    text = f"merged {{}} of a user and an item. They are kept, in the .{atomic.REPEATS} file."
    table.origin.note(rows.index[is_repeat], text, noun="repeat", loss=False)
    return replace(table, rows=rows[~is_other]), {atomic.REPEATS: repeats}


def _interactions(
    table: Table, scale: Scale | None, threshold: float | None
) -> tuple[atomic.Tables, dict[str, Any]]:
    """The files of rows, and the settings that say how to train on them."""
    rows, is_low = (
        table.rows.rename(columns=atomic.FIELDS),
        feedback.dislikes(table, scale, threshold),
    )
    tables, settings = {"inter": rows}, dict[str, Any]()
    if "rating" in rows:
        settings["rating_scale"] = list(scale) if scale else None
    if threshold is not None and "label" not in rows:
        settings["threshold"] = {"rating": float(threshold)}
    if threshold is not None and is_low.any():
        # Under run_recbole every row of NAME.inter is a positive, and the user said otherwise.
        low = rows[is_low].assign(label=0.0) if "label" in rows else rows[is_low]
        tables = {"inter": rows[~is_low], atomic.DISLIKES: low}
    if how := feedback.split_by_time(table, table.rows[~is_low]):
        settings["eval_args"] = how
    return tables, settings

"""A user's own tables, turned into the atomic files of a data set."""

import logging
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml

from recbole_rmcen.core.errors import UserError, counted
from recbole_rmcen.files.datasets import atomic
from recbole_rmcen.files.datasets.friends import among
from recbole_rmcen.files.fields import TEXT
from recbole_rmcen.files.problems import Origin, each_of, note
from recbole_rmcen.files.rules.leaks import repeated_interactions, without_leaks
from recbole_rmcen.files.rules.linking import unlinked_error
from recbole_rmcen.files.rules.ratings import Scale
from recbole_rmcen.files.rules.repeats import merge_repeats
from recbole_rmcen.files.tables import feedback, options
from recbole_rmcen.files.tables.attributes import attribute_triples
from recbole_rmcen.files.tables.cleaning import Cleaner
from recbole_rmcen.files.tables.names import display_names
from recbole_rmcen.files.tables.options import ByTable
from recbole_rmcen.files.tables.reading import Source, Table

log = logging.getLogger(__name__)

_FIELDS = {"user": "user_id", "item": "item_id", "time": "timestamp"}
_ABOUT_SETTINGS = "# Written by `rmcen data import`. Config files and flags override it.\n"


def import_data(
    dataset: str,
    interactions: Source,
    kg: Source | None = None,
    *,
    item_attributes: Source | None = None,
    link: Source | None = None,
    social: Source | None = None,
    names: Source | None = None,
    data_path: str | Path = "dataset",
    threshold: float | None = None,
    columns: Mapping[str, str | Sequence[str]] | None = None,
    time_format: str | None = None,
    attributes: str | Sequence[str] | None = None,
    list_separator: str = "|",
    header: ByTable[str | Sequence[str]] = None,
    encoding: ByTable[str] = None,
    separator: ByTable[str] = None,
    escape: ByTable[str] = None,
    quoting: ByTable[bool] = None,
    sheet: ByTable[str] = None,
) -> dict[str, int]:
    """Write `data_path/dataset/` from data frames or files, and return the data set's counts.

    `columns` maps a role, such as `user`, to its heading. docs/import.md has the rest.
    """
    folder = atomic.dataset_folder(data_path, dataset)
    if kg is None and item_attributes is None:
        raise UserError("The items need some knowledge: give --kg, --item-attributes or both.")
    if kg is None and link is not None:
        raise UserError("--link ties items to the entities of --kg, which is not given.")
    given = {
        "interactions": interactions,
        "kg": kg,
        "item_attributes": item_attributes,
        "link": link,
        "social": social,
        "names": names,
    }
    sources = {name: source for name, source in given.items() if source is not None}
    formats = options.formats(
        sources,
        header=header,
        encoding=encoding,
        separator=separator,
        escape=escape,
        quoting=quoting,
        sheet=sheet,
    )
    cleaner = Cleaner(sources, formats, options.chosen_columns(columns), threshold, time_format)
    read = dict(zip(sources, each_of(*(partial(cleaner.table, n) for n in sources)), strict=True))
    cleaner.check_columns_were_found()

    tables, settings = _interactions(read["interactions"], cleaner.scale, threshold)
    chosen = None if attributes is None else options.listed(attributes)
    tables |= _knowledge(read, chosen, list_separator)
    if friends := read.get("social"):
        users = pd.Index(read["interactions"].rows["user"].unique())
        tables["net"] = among(friends.origin, friends.rows.set_axis(atomic.FRIENDS, axis=1), users)
    if len(named := display_names(read, tables)):
        tables["names"] = named
    text = _ABOUT_SETTINGS + yaml.safe_dump(settings, default_flow_style=None)
    atomic.write_dataset(tables, folder, text if settings else None)
    log.info("Wrote %s.", folder)
    return atomic.sizes(tables)


def _interactions(
    table: Table, scale: Scale | None, threshold: float | None
) -> tuple[atomic.Tables, dict[str, Any]]:
    """The files of rows, and the settings that say how to train on them."""
    rows, is_low = table.rows.rename(columns=_FIELDS), feedback.dislikes(table, scale, threshold)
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


def _knowledge(
    read: dict[str, Table], attributes: list[str] | None, list_separator: str
) -> atomic.Tables:
    kg, link, described = (read.get(name) for name in ("kg", "link", "item_attributes"))
    used = read["interactions"].rows["item"].drop_duplicates()
    listed = [table.rows["item"] for table in (link, described) if table]
    items = pd.Index(pd.concat([used, *listed]).unique())
    # Without links, an item is the entity of its own id. With them, that id may be another's.
    # pandas 2 cannot add a str to TEXT.
    entities = pd.Series("item:" + items.astype(object) if link else items, items, TEXT)
    if link:
        entities.loc[link.rows["item"]] = link.rows["entity"].array

    parts = [kg.rows.set_axis(atomic.TRIPLES, axis=1)] if kg else []
    if described:
        made = attribute_triples(described, attributes, list_separator)
        made = merge_repeats(described.origin, made, list(made), "a value")
        heads = entities.loc[made.pop("item_id")].array
        parts.append(made.assign(head_id=heads)[atomic.TRIPLES])
    triples = pd.concat(parts, ignore_index=True)
    if kg and described:
        triples = triples.drop_duplicates()
    leaks = repeated_interactions(read["interactions"].rows[["user", "item"]], triples, entities)
    set_aside = {atomic.LEAKS: triples[leaks]} if leaks.any() else {}
    origin = Origin(" with ".join(str(table.origin) for table in (kg, described) if table))
    triples = without_leaks(origin, triples, leaks)

    in_triples = pd.Index(pd.concat([triples["head_id"], triples["tail_id"]]).unique())
    informed = pd.Series(in_triples.get_indexer(entities) >= 0, items)
    lacking = used[~informed.loc[used].to_numpy()]
    if len(lacking) == len(used):
        remedy = f"Check {link.origin}." if link else "Ids must be equal, or be tied by --link."
        raise unlinked_error(used, in_triples, remedy)
    read["interactions"].origin.note(
        lacking.index, f"no knowledge of {{}} of {len(used):,}. The rows stay.", "item", loss=False
    )
    if n_new := len(items) - len(used):
        note(f"The catalogue also has {counted(n_new, 'item')} with no rows.", loss=False)
    # An item with no rows is in the catalogue only through its link.
    kept = entities[informed | (np.arange(len(items)) >= len(used))]
    links = kept.rename_axis("item_id").reset_index(name="entity_id")
    return {"kg": triples, "link": links} | set_aside

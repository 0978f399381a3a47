"""A user's own tables, turned into a catalogue and events. No file is written."""

from dataclasses import dataclass
from typing import Unpack

import numpy as np
import pandas as pd

from recbole_rmcen.core.catalogue import Catalogue
from recbole_rmcen.core.events import Events
from recbole_rmcen.files.cells import column_text
from recbole_rmcen.files.datasets import atomic
from recbole_rmcen.files.datasets.events import as_events
from recbole_rmcen.files.datasets.friends import in_both_directions
from recbole_rmcen.files.datasets.names import names_by_kind
from recbole_rmcen.files.rules.linking import place_entities, share_triples
from recbole_rmcen.files.tables import feedback
from recbole_rmcen.files.tables.headings import NO_COLUMN
from recbole_rmcen.files.tables.inputs import catalogue_tables, read_tables
from recbole_rmcen.files.tables.layout import Layout
from recbole_rmcen.files.tables.options import TABLE_OPTIONS, TableOptions, chosen_columns
from recbole_rmcen.files.tables.reading import Source, Table
from recbole_rmcen.files.tables.typed_ids import typed_ids
from recbole_rmcen.files.values import PADDING

__all__ = ["TABLE_OPTIONS", "Data", "TableOptions", "read_data"]

_USER_ITEM_RELATION, _INVERSE = "[UI-Relation]", "_r"  # As RecBole names them.
_HARM_OF_A_LEAK = "is no knowledge about the items"


@dataclass(frozen=True)
class Data:
    """What a model is fitted on."""

    catalogue: Catalogue
    events: Events
    """Every row of the interactions, in their order."""
    rating_scale: tuple[float, float] | None
    threshold: float | None
    typed_ids: dict[str, pd.Series]
    """For `users` and `items`, the caller's own values, indexed by row number from 1 on. Empty
    unless the interactions were a data frame or Parquet."""
    layout: Layout
    """For reading histories that are laid out as the interactions were."""


def read_data(
    interactions: Source,
    kg: Source | None = None,
    *,
    inverses: bool = True,
    **options: Unpack[TableOptions],
) -> Data:
    """Read tables by the rules of `import_data`, and number them as a loaded data set is.

    Args:
        interactions: A data frame or the path of a file, with users and items.
        kg: Likewise, with heads, relations and tails. Knowledge is optional.
        inverses: Whether each triple is also there from its tail to its head.
        **options: The other tables and how to read them all; see `TableOptions`.

    Returns:
        The catalogue, the events and what the ratings mean.

    Example:
        data = read_data("ratings.csv", item_attributes="films.csv", threshold=4)
        liked = data.events[data.events.is_positive]
    """
    read, scale = read_tables(interactions, kg, options)
    table, threshold = read["interactions"], options.get("threshold")
    is_positive = ~feedback.dislikes(table, scale, threshold) & ~feedback.undoing(table)
    if "label" in table.rows:
        is_positive &= table.rows["label"].to_numpy() == 1
    (users, user_ids), (items, item_ids) = (_numbered(table.rows[r]) for r in ("user", "item"))
    tables = catalogue_tables(read, options, _HARM_OF_A_LEAK)
    catalogue = _catalogue(user_ids, item_ids, tables, inverses)
    return Data(
        catalogue,
        as_events(table.rows.assign(user=users, item=items, is_positive=is_positive)),
        (scale.low, scale.high) if scale else None,
        None if threshold is None else float(threshold),
        typed_ids(read, catalogue.ids),
        _layout(table, options),
    )


def _layout(table: Table, options: TableOptions) -> Layout:
    chosen = chosen_columns(options.get("columns"))
    columns = {role: names for role, names in chosen.items() if NO_COLUMN in names}
    columns |= {role: [table.headings[place]] for role, place in table.places.items()}
    return Layout(columns=columns, time_format=table.time_format)


def _numbered(ids: pd.Series) -> tuple[np.ndarray, list[str]]:
    codes, distinct = pd.factorize(ids)
    return codes + 1, [PADDING, *distinct.to_numpy(dtype=object)]


def _catalogue(
    users: list[str], items: list[str], tables: atomic.Tables, inverses: bool
) -> Catalogue:
    kg = tables["kg"]
    linked, entities = (tables["link"][name].to_numpy(dtype=object) for name in atomic.LINKS)
    links = dict(zip(linked, entities, strict=True))
    items = [*items, *sorted(links.keys() - set(items))]
    ends, entities = _numbered(pd.concat([kg["head_id"], kg["tail_id"]]))
    placing = place_entities(pd.Index(items, dtype=object), links, np.array(entities, dtype=object))
    heads, tails = np.split(placing.new_ids[ends], 2)
    kinds, relations = _numbered(kg["relation_id"])
    numbered = pd.DataFrame({"head": heads, "relation": kinds, "tail": tails})
    triples = share_triples(numbered, ["head", "tail"], placing.sharers).to_numpy(dtype=np.int64)
    if inverses:
        triples = np.r_[triples, triples[:, ::-1] + [0, len(relations) - 1, 0]]
        relations += [name + _INVERSE for name in relations[1:]]
    ids = {
        "users": users,
        "items": items,
        "entities": placing.tokens.tolist(),
        "relations": [*relations, _USER_ITEM_RELATION],
    }
    names = tables.get("names", pd.DataFrame(columns=["kind", "id", "name"]))
    return Catalogue(
        ids,
        np.array(triples, order="C"),
        names_by_kind(names.assign(name=column_text(names["name"])), ids),
        in_both_directions(tables["net"], users) if "net" in tables else None,
    )

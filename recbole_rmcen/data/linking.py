"""Giving each item the place of the entity that it is linked to."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from recbole_rmcen.errors import UserError


class Placing(NamedTuple):
    tokens: pd.Index
    """The entities' names: one for each item, then those of the entities that are no item."""
    new_ids: np.ndarray
    """The place in `tokens` of each entity of the KG."""
    sharers: pd.Series
    """Items whose entity an earlier item already has, indexed by that earlier item."""
    n_informed: int
    """The number of items whose entity is in the KG."""


def read_links(path: Path, items: pd.Series, entities: pd.Series) -> dict[str, str]:
    links: dict[str, str] = {}
    for item, entity in zip(items.tolist(), entities.tolist(), strict=True):
        if links.setdefault(item, entity) != entity:
            raise UserError(
                f"{path}: item {item!r} is linked to both {links[item]!r} and {entity!r}."
            )
    return links


def place_entities(items: pd.Index, links: dict[str, str], entities: np.ndarray) -> Placing:
    """Position 0 of `items` and of `entities` is RecBole's padding."""
    names = pd.Index(entities.tolist(), dtype=object)
    entity_of_item = names.get_indexer([names[0], *(links.get(item) for item in items[1:])])
    informed = np.flatnonzero(entity_of_item >= 0)
    linked, first = np.unique(entity_of_item[informed], return_index=True)

    new_ids = np.full(len(names), -1)
    new_ids[linked] = informed[first]
    rest = np.flatnonzero(new_ids < 0)
    new_ids[rest] = len(items) + np.arange(len(rest))
    sharers = np.setdiff1d(informed, informed[first])
    return Placing(
        tokens=pd.Index([*(links.get(item, item) for item in items), *names[rest]], dtype=object),
        new_ids=new_ids,
        sharers=pd.Series(sharers, index=new_ids[entity_of_item[sharers]]),
        n_informed=len(informed) - 1,
    )


def share_triples(triples: pd.DataFrame, ends: list[str], sharers: pd.Series) -> pd.DataFrame:
    """Add, for each item that shares an entity, a copy of the triples of the item that holds it."""
    for end in ends:
        copies = triples.merge(sharers.rename("[sharer]"), left_on=end, right_index=True)
        copies[end] = copies.pop("[sharer]")
        triples = pd.concat([triples, copies], ignore_index=True)
    return triples

"""Giving each item the place of the entity that it is linked to."""

from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd

from recbole_rmcen.core.errors import UserError
from recbole_rmcen.files.problems import Origin
from recbole_rmcen.files.rules.repeats import merge_repeats


class Placing(NamedTuple):
    tokens: pd.Index
    """The entities' names: one for each item, then those of the entities that are no item."""
    new_ids: np.ndarray
    """The place in `tokens` of each entity of the KG."""
    sharers: pd.Series
    """Items whose entity an earlier item already has, indexed by that earlier item."""
    uninformed: pd.Index
    """The items whose entity is not in the KG, or that have none."""


def one_entity_each(origin: Origin, links: pd.DataFrame, item: str, entity: str) -> pd.DataFrame:
    links = merge_repeats(origin, links.dropna(subset=[item, entity]), [item, entity], "a link")
    if (again := links.duplicated(item)).any():
        firsts = links[~again].set_index(item)[entity]
        later = links[again]
        clashes = zip(later[item], later[item].map(firsts), later[entity], strict=True)
        origin.fault(
            pd.Series(list(clashes), later.index),
            lambda ids: "item {!r} is linked to both {!r} and {!r}.".format(*ids),
        )
    return links


def unlinked_error(items: Iterable[str], entities: Iterable[str], remedy: str) -> UserError:
    """Some ids from each side usually show why they do not match."""
    shown = (", ".join(map(repr, islice(ids, 3))) for ids in (items, entities))
    return UserError(
        "No item is linked to an entity of the KG. The items are such as {}, and the entities "
        "such as {}. ".format(*shown)
        + remedy
    )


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
        uninformed=items[entity_of_item < 0],
    )


def share_triples(triples: pd.DataFrame, ends: list[str], sharers: pd.Series) -> pd.DataFrame:
    """Add, for each item that shares an entity, a copy of the triples of the item that holds it."""
    for end in ends if len(sharers) else ():
        copies = triples.merge(sharers.rename("[sharer]"), left_on=end, right_index=True)
        copies[end] = copies.pop("[sharer]")
        triples = pd.concat([triples, copies], ignore_index=True)
    return triples

"""The triples and links that a user's KG, links and item attributes come to."""

import numpy as np
import pandas as pd

from recbole_rmcen.core.errors import counted
from recbole_rmcen.files.datasets import atomic
from recbole_rmcen.files.fields import TEXT
from recbole_rmcen.files.problems import Origin, note
from recbole_rmcen.files.rules.leaks import repeated_interactions, without_leaks
from recbole_rmcen.files.rules.linking import unlinked_error
from recbole_rmcen.files.rules.repeats import merge_repeats
from recbole_rmcen.files.tables.attributes import attribute_triples
from recbole_rmcen.files.tables.reading import Table


def knowledge(
    read: dict[str, Table], attributes: list[str] | None, list_separator: str, harm: str
) -> atomic.Tables:
    """`kg`, `link`, and the leaks if there are any."""
    kg, link, described = (read.get(name) for name in ("kg", "link", "item_attributes"))
    if not kg and not described:
        columns = {"kg": atomic.TRIPLES, "link": atomic.LINKS}
        return {name: pd.DataFrame(columns=own, dtype=TEXT) for name, own in columns.items()}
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
    triples = without_leaks(origin, triples, leaks, harm)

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

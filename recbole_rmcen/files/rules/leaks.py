"""Relations of a KG that repeat the interactions, and so would show a model its test rows."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp
from scipy.special import bdtrc

from recbole_rmcen.core.errors import UserError, counted
from recbole_rmcen.core.rows import pair_matrix
from recbole_rmcen.files.problems import Origin, note

SHOWS_THE_TEST = "would show a model its test rows"

_BY_CHANCE = 1e-6
_PREFIXES = (r"^.*[:/#]", r"^(?i:user|u)[_.-]?", r"^\D+")
"""What may stand before a user's id in an entity's, as in user:ann, user_ann or C17."""
_FEWEST_ITEMS, _FEWEST_COPIES, _MANY_USERS = 3, 5, 30


def repeated_interactions(
    rows: pd.DataFrame, triples: pd.DataFrame, links: pd.Series
) -> np.ndarray:
    """For each triple, whether it must be kept from the models.

    `rows` has users and items, `triples` heads, relations and tails, and `links` each item's
    entity. A relation goes whole, unless most of its triples are of other things.
    """
    heads, relations, tails = (triples[name] for name in triples)
    ends, entities = _numbered(pd.concat([heads, tails]))
    (users, user_ids), (items, item_ids) = (_numbered(rows[name]) for name in rows)
    linked = _places(_texts(links), entities)
    own = np.append(linked, -1)[_places(item_ids, _texts(links.index))][items]
    history = pair_matrix(users[own >= 0], own[own >= 0], (len(user_ids), len(entities)))
    is_item = np.bincount(linked[linked >= 0], minlength=len(entities)) > 0
    namesakes = _namesakes(entities, user_ids)
    are_numbers = pc.all(pc.utf8_is_digit(user_ids)).as_py()

    kinds, names = _numbered(relations)
    leaks = np.zeros(len(triples), dtype=bool)
    for nodes, others in (np.split(ends, 2), np.split(ends, 2)[::-1]):
        at = np.flatnonzero(is_item[others])
        leaks[at] |= _copy_histories(history, nodes[at], others[at], kinds[at])
        at = at[namesakes[nodes[at]] >= 0]
        leaks[at] |= _hold_rows(history, namesakes[nodes[at]], others[at], kinds[at], are_numbers)
    return leaks | (np.bincount(kinds, leaks, len(names)) > np.bincount(kinds) / 2)[kinds]


def note_leak(origin: object, relations: pd.Series, harm: str = SHOWS_THE_TEST) -> None:
    """`relations` has the relation of each triple that repeats the interactions."""
    for name, count in relations.astype(object).value_counts(sort=False).items():
        note(
            f"{origin}: the relation {name!r} repeats the interactions, and {harm}. "
            f"No model gets these {counted(count, 'triple')}."
        )


def without_leaks(
    origin: Origin, triples: pd.DataFrame, leaks: np.ndarray, harm: str = SHOWS_THE_TEST
) -> pd.DataFrame:
    if leaks.all():
        names = ", ".join(map(repr, triples.iloc[:, 1].unique()))
        raise UserError(
            f"{origin} only repeats the interactions, in {names}, and {harm}. "
            "Give it some knowledge about the items."
        )
    note_leak(origin, triples.iloc[:, 1][leaks], harm)
    return triples[~leaks] if leaks.any() else triples


def _texts(ids: pd.Series | pd.Index) -> pa.Array:
    return pa.array(ids.to_numpy(dtype=object), pa.large_string())


def _numbered(ids: pd.Series) -> tuple[np.ndarray, pa.Array]:
    numbers, distinct = pd.factorize(ids)
    return numbers, _texts(distinct)


def _places(ids: pa.Array, among: pa.Array) -> np.ndarray:
    """-1 for an id that is not there."""
    return pc.index_in(ids, among).fill_null(-1).to_numpy().astype(np.int64)


def _namesakes(entities: pa.Array, users: pa.Array) -> np.ndarray:
    """For each entity, the user whose id it has, or -1."""
    found = _places(entities, users)
    has_letters = ~pc.utf8_is_digit(entities).to_numpy(zero_copy_only=False)
    for prefix in _PREFIXES:
        at = np.flatnonzero(has_letters & (found < 0))
        found[at] = _places(pc.replace_substring_regex(entities.take(at), prefix, ""), users)
    return found


def _hold_rows(
    history: sp.csr_array,
    users: np.ndarray,
    items: np.ndarray,
    kinds: np.ndarray,
    are_numbers: bool,
) -> np.ndarray:
    """For each pair, whether far more of its relation's pairs are rows than chance would have."""
    if not len(users) or not history.nnz:
        return np.zeros(len(users), dtype=bool)
    is_row = np.asarray(history[users, items]).ravel()
    chances = np.minimum(history.sum(1)[users] * history.sum(0)[items] / history.nnz, 1)
    _, kinds = np.unique(kinds, return_inverse=True)
    n_pairs, hits, expected = (
        np.bincount(kinds),
        *(np.bincount(kinds, w) for w in (is_row, chances)),
    )
    is_unlikely = bdtrc(hits - 1, n_pairs, expected / n_pairs) < _BY_CHANCE
    of_pairs = (hits - expected) / np.maximum(n_pairs - expected, 1)
    of_rows = (hits - expected) / history.nnz
    if are_numbers:
        # User 3 may well like the items of genre 3, so equal numbers need more proof.
        matched = pair_matrix(kinds[is_row], users[is_row], (len(hits), history.shape[0]))
        are_many = np.diff(matched.indptr) >= min(_MANY_USERS, history.shape[0] / 3)
        is_much = are_many & ((of_pairs >= 0.9) | (of_rows >= 0.4))
    else:
        is_much = np.maximum(of_pairs, of_rows) >= 0.1
    is_exact = (hits == n_pairs) & (hits == history.nnz)
    return (is_unlikely & is_much | is_exact)[kinds]


def _copy_histories(
    history: sp.csr_array, nodes: np.ndarray, items: np.ndarray, kinds: np.ndarray
) -> np.ndarray:
    """For each pair, whether most nodes of its relation have exactly the items of one user each.

    That finds users under ids of the KG's own. Equal sets have equal sums of random numbers.
    """
    weights = np.random.default_rng(0).integers(1 << 62, size=history.shape[1])
    sums, n_users = np.unique(history.astype(np.int64) @ weights, return_counts=True)
    groups, keys = pd.factorize(kinds * history.shape[1] + nodes)
    totals = np.zeros(len(keys), dtype=np.int64)
    np.add.at(totals, groups, weights[items])
    is_long = np.bincount(groups, minlength=len(keys)) >= _FEWEST_ITEMS
    of_long, are_copies = (
        keys[is_long] // history.shape[1],
        np.isin(totals[is_long], sums[n_users == 1]),
    )
    n_copies = np.bincount(of_long, are_copies)
    return np.isin(
        kinds, np.flatnonzero(n_copies >= np.maximum(_FEWEST_COPIES, np.bincount(of_long) / 2))
    )

"""Last.FM, Book-Crossing and MovieLens, in the forms that Hongwei Wang et al. gave them."""

import logging
from pathlib import Path

import numpy as np
import pandas as pd

from recbole_rmcen.core.errors import UserError
from recbole_rmcen.core.rows import Rows, draw_negatives
from recbole_rmcen.files.benchmarks.columns import SKIPPED, read_columns, read_triples
from recbole_rmcen.files.datasets.atomic import FRIENDS, LINKS, PAIRS, Tables
from recbole_rmcen.files.fields import Dialect
from recbole_rmcen.files.problems import Origin
from recbole_rmcen.files.rules.repeats import merge_repeats
from recbole_rmcen.files.tables.names import names_of
from recbole_rmcen.files.values import to_numbers

log = logging.getLogger(__name__)

_ROWS = [*PAIRS, "label"]


def read_labelled(source: Path) -> Tables:
    """The rows and triples that published results use. An item's index is its entity's."""
    folder = _part(source, "final")
    text, binary = folder / "ratings_final.txt", folder / "ratings_final.npy"
    if text.exists():
        inter = read_columns(text, _ROWS, _ROWS)
    elif binary.exists():
        try:
            inter = pd.DataFrame(np.load(binary).astype(np.int64, casting="safe"), columns=_ROWS)
        except (ValueError, TypeError, EOFError) as error:
            raise UserError(f"{binary} is not an array of rows (user, item, label).") from error
    else:
        raise UserError(
            f"{folder} has neither {text.name} nor {binary.name}. "
            "Leave out --source to download them."
        )
    items = np.unique(inter["item_id"])
    link = pd.DataFrame(dict.fromkeys(LINKS, items))
    return {"inter": inter, "kg": read_triples(folder / "kg_final.txt"), "link": link}


def read_lastfm(source: Path) -> Tables:
    """The published rows if they are there, else new ones from HetRec's files, with its ids."""
    raw = _part(source, "raw")
    of_plays, of_friends = raw / "user_artists.dat", raw / "user_friends.dat"
    is_labelled = any(_part(source, "final").glob("ratings_final.*")) or not of_plays.exists()
    tables = read_labelled(source) if is_labelled else {}
    if is_labelled and not of_plays.exists():
        log.info("There is no %s, so no friendships or names are written.", of_plays)
        return tables
    plays, link = read_columns(of_plays, [*PAIRS, SKIPPED], PAIRS, header=True), _read_map(raw)
    artists = pd.Index(link["item_id"])
    mapped = plays[plays["item_id"].isin(artists)]
    # The labelled rows number the users by their first play of an artist who has an entity.
    numbers, users = pd.factorize(mapped["user_id"])
    if is_labelled:
        liked = tables["inter"].query("label == 1")[PAIRS].to_numpy()
        played = zip(numbers, artists.get_indexer(mapped["item_id"]), strict=True)
        if set(map(tuple, liked)) != set(played):
            raise UserError(
                f"{of_plays} does not give the positives of the labelled rows, so HetRec's users "
                "and artists cannot be matched to them."
            )
    else:
        inter = _labelled(of_plays, plays.assign(label=1), artists)
        tables = {"inter": inter, "kg": read_triples(raw / "kg.txt"), "link": link}

    if of_friends.exists():
        friends = read_columns(of_friends, FRIENDS, FRIENDS, header=True)
        known = friends[friends.isin(users).all(axis=1)]
        log.info(f"Of {len(friends):,} friendships, {len(known):,} join two of these users.")
        tables["net"] = known.apply(users.get_indexer) if is_labelled else known
    if (path := raw / "artists.dat").exists():
        named = _read_names(path, artists, 2, Dialect("\t"), header=True)
        tables["names"] = (
            named.assign(id=artists.get_indexer(named["id"])) if is_labelled else named
        )
    return tables


def read_ml_1m(source: Path) -> Tables:
    return _read_movielens(source, "dat", Dialect("::"), header=False, encoding="latin-1")


def read_ml_20m(source: Path) -> Tables:
    return _read_movielens(source, "csv", Dialect(",", True), header=True, encoding="utf-8")


def _read_movielens(
    source: Path, end: str, dialect: Dialect, header: bool, encoding: str
) -> Tables:
    """A rating of 4 or more is a positive."""
    link, kg, path = _read_map(source), read_triples(source / "kg.txt"), source / f"ratings.{end}"
    ratings = read_columns(path, [*PAIRS, "rating", SKIPPED], PAIRS, dialect, header)
    with Origin(path) as origin:
        ratings["label"] = to_numbers(origin, ratings.pop("rating")) >= 4
    films = pd.Index(link["item_id"])
    if not ratings["label"][ratings["item_id"].isin(films)].any():
        raise UserError(f"{path} has no rating of 4 or more for a mapped film.")
    tables = {"inter": _labelled(path, ratings, films), "kg": kg, "link": link}
    if (titles := source / f"movies.{end}").exists():
        tables["names"] = _read_names(titles, films, 1, dialect, header, encoding)
    return tables


def _labelled(path: Path, rows: pd.DataFrame, items: pd.Index) -> pd.DataFrame:
    """The positives among `items`, and as many label-0 rows, drawn with a fixed seed."""
    rows = merge_repeats(Origin(path), rows, PAIRS, "a user and an item", [-1 * rows["label"]])
    users, user_ids = pd.factorize(rows["user_id"], sort=True)
    touched = Rows(users, items.get_indexer(rows["item_id"]), rows["label"].to_numpy(np.int64))
    touched = touched[touched.items >= 0]
    positives = touched.positives()
    log.info(
        f"Of {len(rows):,} rows in {path.name}, {len(touched):,} are of items that have an entity, "
        f"and {len(positives):,} of those are positives."
    )
    drawn = draw_negatives(positives, touched, range(len(items)), np.random.default_rng(0))
    both = positives + drawn
    both = both[np.argsort(both.users * len(items) + both.items)]
    columns = (user_ids[both.users], items[both.items], both.labels)
    return pd.DataFrame(dict(zip(_ROWS, columns, strict=True)))


def _read_map(folder: Path) -> pd.DataFrame:
    path = folder / "item_index2entity_id.txt"
    return merge_repeats(Origin(path), read_columns(path, LINKS, LINKS), ["item_id"], "an item")


def _read_names(
    path: Path,
    items: pd.Index,
    n_more: int,
    dialect: Dialect,
    header: bool,
    encoding: str = "utf-8",
) -> pd.DataFrame:
    columns = ["id", "name", *[SKIPPED] * n_more]
    listed = read_columns(path, columns, ["id"], dialect, header, encoding)
    listed = listed[listed["id"].isin(items)]
    return names_of("item", listed["id"], listed["name"])


def _part(source: Path, name: str) -> Path:
    return source / name if (source / name).is_dir() else source

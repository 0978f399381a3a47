"""Reading the formats in which the public benchmarks were published."""

import logging
from pathlib import Path

import numpy as np
import pandas as pd

from recbole_rmcen.data.atomic import read_atomic, require_filled, split_fields, to_numbers
from recbole_rmcen.data.friends import FRIEND_COLUMNS
from recbole_rmcen.data.rows import Rows, draw_negatives
from recbole_rmcen.data.text import read_text
from recbole_rmcen.errors import UserError

log = logging.getLogger(__name__)

_PAIRS = ["user_id", "item_id"]
_ROWS = [*_PAIRS, "label"]
_TRIPLES = ["head_id", "relation_id", "tail_id"]
_LINKS = ["item_id", "entity_id"]
_LASTFM_RAW = ("user_friends.dat", "user_artists.dat", "item_index2entity_id.txt")

Tables = dict[str, pd.DataFrame]
"""By the end of their file's name: `kg`, `link`, `net`, and `inter` or `train.inter` and so on."""


def _read(
    path: Path, names: list[str], numbers: list[str], separator: str = "\t", header: bool = False
) -> pd.DataFrame:
    """The columns in `numbers` hold whole numbers."""
    table = split_fields(path, read_text(path), separator)
    if table.shape[1] != len(names):
        raise UserError(
            f"{path}, line {table.index[0]}: expected {len(names)} fields ({', '.join(names)}) "
            f"separated by {separator!r}, found {table.shape[1]}."
        )
    table = table.where(table != "").set_axis(names, axis=1).iloc[int(header) :]
    require_filled(path, table, names)
    return table.assign(**{name: _whole_numbers(path, table[name]) for name in numbers})


def _whole_numbers(path: Path, column: pd.Series) -> pd.Series:
    values = to_numbers(path, column)
    if len(odd := values[(values % 1 != 0) | (values < 0)]):
        raise UserError(
            f"{path}, line {odd.index[0]}: {column.name} {odd.iloc[0]:g} is not a whole number."
        )
    return values.astype(np.int64)


def _read_triples(path: Path, separator: str = "\t") -> pd.DataFrame:
    return _read(path, _TRIPLES, ["head_id", "tail_id"], separator)


def read_labelled(source: Path) -> Tables:
    """The rows and triples that published results use. An item's index is its entity's."""
    folder = source / "final" if (source / "final").is_dir() else source
    text, binary = folder / "ratings_final.txt", folder / "ratings_final.npy"
    if text.exists():
        inter = _read(text, _ROWS, _ROWS)
    elif binary.exists():
        try:
            inter = pd.DataFrame(np.load(binary).astype(np.int64, casting="safe"), columns=_ROWS)
        except (ValueError, TypeError, EOFError) as error:
            raise UserError(f"{binary} is not an array of rows (user, item, label).") from error
    else:
        raise UserError(
            f"{folder} has neither {text.name} nor {binary.name}. "
            "docs/data.md says where to get them."
        )
    items = np.unique(inter["item_id"])
    link = pd.DataFrame(dict.fromkeys(_LINKS, items))
    return {"inter": inter, "kg": _read_triples(folder / "kg_final.txt"), "link": link}


def read_lastfm(source: Path) -> Tables:
    """The labelled rows, and the friendships if HetRec's own files are there too."""
    tables = read_labelled(source)
    raw = source / "raw" if (source / "raw").is_dir() else source
    of_friends, of_plays, of_artists = (raw / name for name in _LASTFM_RAW)
    if not of_friends.exists():
        log.info("There is no %s, so no friendships are written.", of_friends)
        return tables
    friends = _read(of_friends, FRIEND_COLUMNS, FRIEND_COLUMNS, header=True)
    plays = _read(of_plays, [*_PAIRS, "weight"], _PAIRS, header=True)
    artists = pd.Index(_read(of_artists, _LINKS, _LINKS)["item_id"].unique())

    # The labelled rows number the users by their first play of an artist who has an entity.
    plays = plays[plays["item_id"].isin(artists)]
    numbers, users = pd.factorize(plays["user_id"])
    liked = tables["inter"].query("label == 1")[_PAIRS].to_numpy()
    if set(map(tuple, liked)) != set(
        zip(numbers, artists.get_indexer(plays["item_id"]), strict=True)
    ):
        raise UserError(
            f"{of_plays} does not give the positives of the labelled rows, so the users in "
            f"{of_friends.name} cannot be matched to them."
        )
    net = friends.apply(users.get_indexer)
    net = net[(net >= 0).all(axis=1)]
    log.info(f"Of {len(friends):,} friendships, {len(net):,} join two users of the benchmark.")
    return tables | {"net": net}


def read_movielens(source: Path) -> Tables:
    """A rating of 4 or more is a positive. Films with no entity are not in the benchmark."""
    link = _read(source / "item_index2entity_id.txt", _LINKS, _LINKS).drop_duplicates("item_id")
    kg = _read_triples(source / "kg.txt")
    names = ["user_id", "item_id", "rating", "timestamp"]
    ratings = _read(source / "ratings.dat", names, names[:3], "::")
    ratings = ratings.drop_duplicates(names[:2], keep="last")

    films = pd.Index(link["item_id"])
    users, user_ids = pd.factorize(ratings["user_id"], sort=True)
    liked = (ratings["rating"] >= 4).to_numpy(dtype=np.int64)
    rated = Rows(users, films.get_indexer(ratings["item_id"]), liked)
    rated = rated[rated.items >= 0]
    positives = rated.positives()
    if not positives:
        raise UserError(f"{source / 'ratings.dat'} has no rating of 4 or more for a mapped film.")
    log.info(f"Of {len(ratings):,} ratings, {len(positives):,} are 4 or more for a mapped film.")
    rows = positives + draw_negatives(positives, rated, range(len(films)), np.random.default_rng(0))
    rows = rows[np.lexsort((rows.items, rows.users))]
    columns = (user_ids[rows.users], films[rows.items], rows.labels)
    return {"inter": pd.DataFrame(dict(zip(_ROWS, columns, strict=True))), "kg": kg, "link": link}


def read_kgat(source: Path) -> Tables:
    """KGAT's train.txt and test.txt. A tenth of the training rows becomes the validation rows."""
    train, test = (_read_baskets(source / f"{part}.txt") for part in ("train", "test"))
    # Each user keeps a training row, since test rows of users with none would be left out.
    shuffled = train.sample(frac=1, random_state=0)
    spare = shuffled[shuffled.duplicated("user_id")]
    in_valid = train.index.isin(spare.index[: len(train) // 10])
    parts = {"train": train[~in_valid], "valid": train[in_valid], "test": test}

    indexes = np.union1d(train["item_id"], test["item_id"])
    names = _item_names(source / "item_list.txt", indexes)
    tables = {
        f"{name}.inter": part.assign(item_id=part["item_id"].map(names))
        for name, part in parts.items()
    }
    if (triples := source / "kg_final.txt").exists():
        link = pd.DataFrame({"item_id": names, "entity_id": names.index})
        return tables | {"kg": _read_triples(triples, " "), "link": link}
    kg, link = _read_only_atomic(source, "kg", _TRIPLES), _read_only_atomic(source, "link", _LINKS)
    # A linked item would join the catalogue, even if no row has it.
    known = link["item_id"].isin(names.astype(str))
    log.info(f"Of {len(link):,} links, {known.sum():,} are for items of this data set.")
    return tables | {"kg": kg, "link": link[known]}


def _read_baskets(path: Path) -> pd.DataFrame:
    """Each line has a user, then that user's items."""
    lines = (
        pd.Series(read_text(path).split("\n"), dtype=object).rename(lambda at: at + 1).str.split()
    )
    pairs = pd.DataFrame({"user_id": lines.str[0], "item_id": lines.str[1:]})
    pairs = pairs.explode("item_id").dropna()
    if pairs.empty:
        raise UserError(f"{path} has no line with a user and an item, separated by spaces.")
    pairs = pairs.apply(lambda column: _whole_numbers(path, column))
    if repeats := pairs.duplicated().sum():
        log.info(f"{path}: merged {repeats:,} rows that repeat a user and an item.")
    return pairs.drop_duplicates(ignore_index=True)


def _item_names(path: Path, indexes: np.ndarray) -> pd.Series:
    """The original id of each of these items, or its index where there is no list of them."""
    if not path.exists():
        return pd.Series(indexes, indexes)
    fields = ["org_id", "remap_id", "freebase_id"]
    listed = _read(path, fields, ["remap_id"], " ", header=True)
    for name in fields[:2]:
        if (again := listed[name].duplicated()).any():
            raise UserError(f"{path}, line {again.idxmax()}: this {name} is listed twice.")
    names = listed.set_index("remap_id")["org_id"].reindex(indexes)
    if names.isna().any():
        raise UserError(f"{path} does not list item {names.isna().idxmax()}.")
    return names


def _read_only_atomic(source: Path, suffix: str, names: list[str]) -> pd.DataFrame:
    paths = list(source.glob(f"*.{suffix}"))
    if len(paths) != 1:
        raise UserError(
            f"{source} needs kg_final.txt, or else one .kg file and one .link file. "
            f"It has {len(paths)} .{suffix} files."
        )
    table = read_atomic(paths[0], names.__contains__)
    require_filled(paths[0], table, names)
    return table[names]

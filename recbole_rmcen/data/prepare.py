"""The paper's public benchmarks, from their published files to atomic files."""

import logging
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from recbole_rmcen.data.atomic import require_filled, split_fields, to_numbers, write_atomic
from recbole_rmcen.data.rows import Rows, draw_negatives
from recbole_rmcen.data.text import read_text
from recbole_rmcen.errors import UserError, did_you_mean

log = logging.getLogger(__name__)

_ROWS = ["user_id", "item_id", "label"]
_TRIPLES = ["head_id", "relation_id", "tail_id"]
_LINKS = ["item_id", "entity_id"]
_COUNTS = ("users", "items", "rows", "entities", "relations", "triples")

Tables = dict[str, pd.DataFrame]
"""The tables `inter`, `kg` and `link`."""


@dataclass(frozen=True)
class _Benchmark:
    read: Callable[[Path], Tables]
    published: tuple[int, ...]
    """In the order of `_COUNTS`."""
    credit: str


def prepare_data(
    name: str, source: str | Path, data_path: str | Path = "dataset"
) -> dict[str, int]:
    """Write `data_path/name/` from the files in `source`, and return the data set's counts."""
    if name not in _BENCHMARKS:
        raise UserError(
            f"Unknown benchmark {name!r}; choose from {', '.join(_BENCHMARKS)}."
            + did_you_mean(name, _BENCHMARKS)
        )
    benchmark = _BENCHMARKS[name]
    tables = benchmark.read(Path(source))
    inter, kg, link = tables["inter"], tables["kg"], tables["link"]
    entities = pd.concat([kg["head_id"], kg["tail_id"], link["entity_id"]])
    sizes = (
        inter["user_id"].nunique(),
        len(link),
        len(inter),
        entities.nunique(),
        kg["relation_id"].nunique(),
        len(kg),
    )
    _write(tables, Path(data_path, name))
    log.info("Wrote %s. %s", Path(data_path, name), benchmark.credit)
    for what, size, published in zip(_COUNTS, sizes, benchmark.published, strict=True):
        if size != published:
            log.warning(f"These files give {size:,} {what}; the published data has {published:,}.")
    return dict(zip(_COUNTS, sizes, strict=True))


def _write(tables: Tables, folder: Path) -> None:
    """Nothing is overwritten, and writing the same files again is no error."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        moves = {}
        for suffix, table in tables.items():
            written = Path(scratch, f"{folder.name}.{suffix}")
            titles = [f"{name}:{'float' if name == 'label' else 'token'}" for name in table]
            write_atomic(written, table.set_axis(titles, axis=1))
            moves[written] = target = folder / written.name
            if target.exists() and target.read_bytes() != written.read_bytes():
                raise UserError(f"{target} exists and differs. Remove it, or change data_path.")
        for written, target in moves.items():
            written.replace(target)


def _read(path: Path, names: list[str], numbers: list[str], separator: str = "\t") -> pd.DataFrame:
    """A table with no header. The columns in `numbers` hold whole numbers."""
    table = split_fields(path, read_text(path), separator)
    if table.shape[1] != len(names):
        raise UserError(
            f"{path}, line {table.index[0]}: expected {len(names)} fields ({', '.join(names)}) "
            f"separated by {separator!r}, found {table.shape[1]}."
        )
    table = table.where(table != "").set_axis(names, axis=1)
    require_filled(path, table, names)
    for name in numbers:
        values = to_numbers(path, table[name])
        if (odd := (values % 1 != 0) | (values < 0)).any():
            line = odd.idxmax()
            raise UserError(f"{path}, line {line}: {name} {values[line]:g} is not a whole number.")
        table[name] = values.astype(np.int64)
    return table


def _read_triples(path: Path) -> pd.DataFrame:
    return _read(path, _TRIPLES, ["head_id", "tail_id"])


def _read_labelled(source: Path) -> Tables:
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


def _read_movielens(source: Path) -> Tables:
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


_KG_CREDIT = "The KG is by Hongwei Wang et al."
_BENCHMARKS = {
    "lastfm": _Benchmark(
        _read_labelled,
        (1_872, 3_846, 42_346, 9_366, 60, 15_518),
        f"The data is Last.fm's, from HetRec 2011, for non-commercial use. {_KG_CREDIT}",
    ),
    "book-crossing": _Benchmark(
        _read_labelled,
        (17_860, 14_967, 139_746, 77_903, 25, 151_500),
        f"The data was collected by Ziegler et al. {_KG_CREDIT}",
    ),
    "ml-1m": _Benchmark(
        _read_movielens,
        (6_036, 2_347, 753_774, 7_008, 7, 20_782),
        f"The ratings are GroupLens's and may not be redistributed. {_KG_CREDIT}",
    ),
}

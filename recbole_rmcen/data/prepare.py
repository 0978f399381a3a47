"""Public benchmarks, from their published files to atomic files."""

import logging
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from recbole_rmcen.data.atomic import write_atomic
from recbole_rmcen.data.published import (
    Tables,
    read_kgat,
    read_labelled,
    read_lastfm,
    read_movielens,
)
from recbole_rmcen.errors import UserError, did_you_mean

log = logging.getLogger(__name__)

_COUNTS = ("users", "items", "rows", "entities", "relations", "triples")
_ANY_OF_KGATS = "kgat"


@dataclass(frozen=True)
class _Benchmark:
    read: Callable[[Path], Tables]
    published: tuple[int, ...]
    """In the order of `_COUNTS`, as far as they are known."""
    note: str


def prepare_data(
    name: str, source: str | Path, data_path: str | Path = "dataset"
) -> dict[str, int]:
    """Write `data_path/name/` from the files in `source`, and return the data set's counts.

    The name `kgat` stands for any data set in KGAT's format, which takes the name of `source`.
    """
    if name not in _BENCHMARKS:
        raise UserError(
            f"Unknown benchmark {name!r}; choose from {', '.join(_BENCHMARKS)}."
            + did_you_mean(name, _BENCHMARKS)
        )
    benchmark = _BENCHMARKS[name]
    tables = benchmark.read(Path(source))
    inter = pd.concat(table for suffix, table in tables.items() if suffix.endswith("inter"))
    kg, link = tables["kg"], tables["link"]
    entities = pd.concat([kg["head_id"], kg["tail_id"], link["entity_id"]])
    sizes = (
        inter["user_id"].nunique(),
        pd.concat([inter["item_id"], link["item_id"]]).astype(str).nunique(),
        len(inter),
        entities.nunique(),
        kg["relation_id"].nunique(),
        len(kg),
    )
    folder = Path(data_path, Path(source).resolve().name if name == _ANY_OF_KGATS else name)
    _write(tables, folder)
    log.info("Wrote %s. %s", folder, benchmark.note)
    for what, size, published in zip(_COUNTS, sizes, benchmark.published, strict=False):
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


_KG_CREDIT = "The KG is by Hongwei Wang et al."
_BENCHMARKS = {
    "lastfm": _Benchmark(
        read_lastfm,
        (1_872, 3_846, 42_346, 9_366, 60, 15_518),
        f"The data is Last.fm's, from HetRec 2011, for non-commercial use. {_KG_CREDIT}",
    ),
    "book-crossing": _Benchmark(
        read_labelled,
        (17_860, 14_967, 139_746, 77_903, 25, 151_500),
        f"The data was collected by Ziegler et al. {_KG_CREDIT}",
    ),
    "ml-1m": _Benchmark(
        read_movielens,
        (6_036, 2_347, 753_774, 7_008, 7, 20_782),
        f"The ratings are GroupLens's and may not be redistributed. {_KG_CREDIT}",
    ),
    "amazon-book": _Benchmark(
        read_kgat,
        (70_679, 24_915),
        "The reviews were collected by McAuley et al., linked to Freebase by KB4Rec, and split by "
        "Xiang Wang et al.",
    ),
    _ANY_OF_KGATS: _Benchmark(
        read_kgat, (), "Train on it with --benchmark_filename=[train,valid,test]."
    ),
}

"""Data sets in the format of KGAT's authors."""

import logging
from pathlib import Path

import numpy as np
import pandas as pd

from recbole_rmcen.core.errors import UserError
from recbole_rmcen.files.benchmarks.columns import read_baskets, read_columns, read_triples
from recbole_rmcen.files.datasets.atomic import LINKS, PAIRS, TRIPLES, Tables, read_atomic
from recbole_rmcen.files.fields import Dialect
from recbole_rmcen.files.problems import Origin
from recbole_rmcen.files.rules.repeats import merge_repeats

log = logging.getLogger(__name__)


def read_kgat(source: Path) -> Tables:
    """KGAT's train.txt and test.txt. A tenth of the training rows becomes the validation rows."""
    train, test = (_read_pairs(source / f"{part}.txt") for part in ("train", "test"))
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
        return tables | {"kg": read_triples(triples, " "), "link": link}
    kg, link = _read_only_atomic(source, "kg", TRIPLES), _read_only_atomic(source, "link", LINKS)
    # A linked item would join the catalogue, even if no row has it.
    known = link["item_id"].isin(names.astype(str))
    log.info(f"Of {len(link):,} links, {known.sum():,} are for items of this data set.")
    return tables | {"kg": kg, "link": link[known]}


def _read_pairs(path: Path) -> pd.DataFrame:
    pairs = merge_repeats(Origin(path), read_baskets(path), PAIRS, "a user and an item")
    return pairs.reset_index(drop=True)


def _item_names(path: Path, indexes: np.ndarray) -> pd.Series:
    """The original id of each of these items, or its index where there is no list of them."""
    if not path.exists():
        return pd.Series(indexes, indexes)
    fields = ["org_id", "remap_id", "freebase_id"]
    listed = read_columns(path, fields, ["remap_id"], Dialect(" "), header=True)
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
    with Origin(paths[0]) as origin:
        return read_atomic(origin, names)[names]

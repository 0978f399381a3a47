"""What a data set holds, and what is wrong with it, as training would load it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from recbole_rmcen.core.errors import UserError
from recbole_rmcen.core.rows import pair_matrix
from recbole_rmcen.evaluation.split_summary import SplitSummary
from recbole_rmcen.files.datasets import atomic
from recbole_rmcen.files.problems import Origin, note, reporting
from recbole_rmcen.files.rules.leaks import note_leak
from recbole_rmcen.pipeline.building import load_dataset, split_summary
from recbole_rmcen.plugin.config.files import ConfigFiles
from recbole_rmcen.plugin.config.resolve import resolve
from recbole_rmcen.plugin.config.run_config import RunConfig
from recbole_rmcen.plugin.data.dataset import KnowledgeDataset
from recbole_rmcen.plugin.data.protocol import split
from recbole_rmcen.plugin.data.sampling import make_sampler

_FEWEST_HOPS = 3


@dataclass(frozen=True)
class DataReport:
    sizes: dict[str, int]
    sparsity: float
    """The share of all pairs of a user and an item that have no row."""
    knowledge_share: float
    """Of the items, those whose entity is in a triple."""
    hops: pd.DataFrame
    """By `direction` and `hop`: the `entities` reached, and the `item_share` that reaches any."""
    splits: dict[str, int]
    """The rows that each split has under the protocol; empty if the data cannot be split."""
    overlap: dict[str, int]
    """The pairs that two files shared before they were left out, or that two splits share."""
    problems: list[str]
    split: SplitSummary | None


def check_data(config_files: ConfigFiles = (), **settings: Any) -> DataReport:
    """Load and split a data set as `train` does with these settings, and report on it.

    Files that `train` would refuse raise a UserError that lists their faults.
    """
    config = RunConfig(resolve(config_files, settings))
    with reporting() as problems:
        dataset = load_dataset(config)
        dataset.display_names()
        _note_leaks_set_aside(dataset)
        triples = _written_triples(dataset)
        sizes = _sizes(dataset, triples)
        hops = _hops(dataset, triples)
        _note_empty_hop(dataset, hops)
        splits, overlap, summary = _splits(dataset)
    sparsity = 1 - sizes["rows"] / (sizes["users"] * sizes["items"])
    share = sizes["items with knowledge"] / sizes["items"]
    return DataReport(sizes, sparsity, share, hops, splits, overlap, problems, summary)


def _note_leaks_set_aside(dataset: KnowledgeDataset) -> None:
    if (path := dataset.file(atomic.LEAKS)).exists():
        with Origin(path) as origin:
            triples = atomic.read_atomic(origin, atomic.TRIPLES)
        note_leak(path, triples["relation_id"])


def _written_triples(dataset: KnowledgeDataset) -> np.ndarray:
    """The inverses follow the triples that the file has."""
    triples = dataset.triples()
    return triples[: len(triples) // 2] if dataset.kg_reverse_r else triples


def _sizes(dataset: KnowledgeDataset, triples: np.ndarray) -> dict[str, int]:
    dataset.ensure_labels()
    rows, ends = dataset.inter_feat, pd.unique(triples[:, [0, 2]].ravel())
    sizes = {
        "users": dataset.user_num - 1,
        "items": dataset.item_num - 1,
        "rows": len(rows),
        "positives": int(rows[dataset.label_field].sum()),
        "entities": len(ends),
        "relations": len(pd.unique(triples[:, 1])),
        "triples": len(triples),
        "items with knowledge": int(np.sum(ends < dataset.item_num)),
        "items with no rows": dataset.item_num - 1 - rows[dataset.iid_field].nunique(),
    }
    if dataset.config["use_social"]:
        sizes["friendships"] = len(dataset.friendships) // 2
    elif dataset.file("net").exists():
        try:
            sizes["friendships"] = len(dataset.friendships) // 2
        except UserError as error:  # Training without use_social does not mind.
            note(str(error))
    return sizes


def _hops(dataset: KnowledgeDataset, triples: np.ndarray) -> pd.DataFrame:
    size, n_items = dataset.entity_num, dataset.item_num
    written = pair_matrix(triples[:, 0], triples[:, 2], (size, size))
    rows = []
    for direction, steps in {"as written": written, "with inverses": written + written.T}.items():
        reached, leads_on = np.arange(size) < n_items, np.ones(size, dtype=bool)
        for hop in range(1, max(_FEWEST_HOPS, _depth(dataset)) + 1):
            reached, leads_on = steps.T @ reached, steps @ leads_on
            rows.append((direction, hop, int(reached.sum()), leads_on[1:n_items].mean()))
    return pd.DataFrame(rows, columns=["direction", "hop", "entities", "item_share"])


def _depth(dataset: KnowledgeDataset) -> int:
    depths = (dataset.config[key] for key in ("n_layers", "context_hops", "n_hop", "n_iter"))
    return next((depth for depth in depths if isinstance(depth, int)), 1)


def _note_empty_hop(dataset: KnowledgeDataset, hops: pd.DataFrame) -> None:
    empty = hops.query("direction == 'as written' and entities == 0")["hop"]
    if len(empty) and (empty.iloc[0] <= _depth(dataset) or not dataset.kg_reverse_r):
        remedy = (
            "The inverse triples fill it, so keep kg_reverse_r on; RecBole's default is off."
            if dataset.kg_reverse_r
            else "Set kg_reverse_r=True to follow them both ways."
        )
        note(
            f"{dataset.file('kg')}: warning: the direction of the triples leaves hop "
            f"{empty.iloc[0]} from the items empty. {remedy}"
        )


def _splits(
    dataset: KnowledgeDataset,
) -> tuple[dict[str, int], dict[str, int], SplitSummary | None]:
    overlap = dict(dataset.overlap)
    try:
        parts = (splits := split(dataset))._asdict()
        make_sampler(dataset, parts["train"], "uniform")
    except UserError as error:
        note(f"Training would stop. {error}")
        return {}, overlap, None
    if not overlap:
        liked = {name: rows.positives() for name, rows in parts.items()}
        pairs = {name: rows.users * dataset.item_num + rows.items for name, rows in liked.items()}
        for first, second in (("train", "valid"), ("train", "test"), ("valid", "test")):
            overlap[f"{first} and {second}"] = int(np.isin(pairs[second], pairs[first]).sum())
    summary = split_summary(dataset, splits)
    return {name: len(rows) for name, rows in parts.items()}, overlap, summary

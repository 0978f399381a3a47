"""Labelling and splitting the rows. The outcome depends on the data and the seed alone."""

import logging
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from recbole_rmcen.core.errors import UserError
from recbole_rmcen.core.ragged import are_among
from recbole_rmcen.core.rows import Rows, draw_negatives
from recbole_rmcen.evaluation.changes import without_share
from recbole_rmcen.evaluation.periods import TEST, TRAIN, UNUSED, pair_keys, rows_of
from recbole_rmcen.files.problems import note
from recbole_rmcen.plugin.data.by_time import labelled_rows, periods_of
from recbole_rmcen.plugin.data.dataset import KnowledgeDataset
from recbole_rmcen.plugin.data.seeding import seeded

log = logging.getLogger(__name__)

_OTHER_SPLITS = " To cut each user's rows apart, pass --eval_args='{group_by: user}'."


class Splits(NamedTuple):
    train: Rows
    """Positives only."""
    valid: Rows
    test: Rows


def split(dataset: KnowledgeDataset) -> Splits:
    """Split by the data set's `benchmark_filename` or `eval_args`. Call it once per data set."""
    config = dataset.config
    dataset.ensure_labels()
    catalogue = range(1, dataset.item_num)
    before_split, *generators = np.random.default_rng(config["seed"]).spawn(3)

    periods = periods_of(dataset) if dataset.splits_by_time else None
    if config["repeatable"] and not periods:
        log.warning("repeatable has no effect here, since the split is not by time.")
    # Validation's negatives ignore a test that is apart, which could else move the stopping epoch.
    if periods:
        dataset._change_feat_format()  # As RecBole's own splits do: models expect tensors.
        parts = labelled_rows(dataset, periods)
        touched = [rows_of(periods.before(part)) for part in (TEST, UNUSED)]
    elif config["benchmark_filename"]:
        parts = [_rows(dataset, part.inter_feat) for part in dataset.split_all_rows()]
        touched = [parts[0] + parts[1], parts[0] + parts[1] + parts[2]]
        if not dataset.has_label_column:
            parts = [part.positives() for part in parts]
    else:
        touched = [_rows(dataset, dataset.inter_feat)] * 2
        parts = _split_one_file(dataset, touched[0], before_split)

    _note_users_with_every_item(dataset, touched[1])
    dataset.positives_by_split = [part.positives() for part in parts]
    train = dataset.positives_by_split[0]
    at_test = rows_of(periods.before(TEST)).positives() if periods and dataset.dates else train
    held_out, dataset.shares_left_out = [], {}
    for name, part, fitted, n_repeated, known, generator in zip(
        ("validation", "test"),
        parts[1:],
        (train, at_test),
        dataset.n_in_earlier_files,
        touched,
        generators,
        strict=True,
    ):
        rows = part[np.isin(part.users, fitted.users)]
        if len(rows) < len(part):
            left_out = len(part) - len(rows)
            log.info(f"Left out {left_out:,} {name} rows of users with no training positive.")
        dataset.shares_left_out[name] = 1 - len(rows) / max(len(part) + n_repeated, 1)
        if rows.labels.all():
            rows += draw_negatives(rows, known, catalogue, generator)
        if len(np.unique(rows.labels)) < 2:
            raise UserError(
                f"Too little data: the {name} split needs a positive and a negative row among the "
                f"users who have a training positive. It has {rows.labels.sum()} and "
                f"{len(rows) - rows.labels.sum()}; training has {len(train)} positives."
                + _remedy(dataset)
            )
        held_out.append(rows)
    if share := config["drop_interactions"]:
        dataset.positives_by_split[0] = train = without_share(train, share, config["seed"])
        is_dropped = ~are_among(pair_keys(parts[0]), pair_keys(train)) & (parts[0].labels == 1)
        periods = periods and periods.without(TRAIN, parts[0][is_dropped])
    if periods:
        dataset.use_periods(periods)
        dataset.newcomers = parts[2][~np.isin(parts[2].users, at_test.users)].positives()
    return Splits(train, *held_out)


def _remedy(dataset: KnowledgeDataset) -> str:
    if dataset.dates:
        return " Move the dates of TS."
    has_one_cut = dataset.splits_by_time and not dataset.cuts_each_user
    return _OTHER_SPLITS * (has_one_cut and not dataset.config["benchmark_filename"])


def _split_one_file(
    dataset: KnowledgeDataset, touched: Rows, generator: np.random.Generator
) -> list[Rows]:
    how = dataset.config["eval_args"]
    table = dataset.inter_feat
    has_negatives = dataset.has_label_column and not touched.labels.all()
    # Leave-one-out holds out a positive, so it cannot take label-0 rows as they come.
    if not has_negatives or "LS" in how["split"]:
        table = table[touched.labels == 1]
        if len(table) < len(touched):
            log.info(f"Of {len(touched):,} rows, {len(table):,} are positives.")
        # The paper draws before it splits. Other splits draw for each part afterwards.
        if "RS" in how["split"] and how["group_by"] == "none":
            drawn = draw_negatives(
                touched.positives(), touched, range(1, dataset.item_num), generator
            )
            negatives = pd.DataFrame(drawn.to_array(), columns=_fields(dataset))
            table = pd.concat([table[_fields(dataset)], negatives])
    if not table[dataset.label_field].any():
        raise UserError("No row is a positive. Check the labels, or the setting threshold.")
    dataset.inter_feat = table.copy()
    with seeded(dataset.config["seed"], dataset.config["device"]):
        return [_rows(dataset, part.inter_feat) for part in dataset.split_all_rows()]


def _note_users_with_every_item(dataset: KnowledgeDataset, touched: Rows) -> None:
    full = np.flatnonzero(np.bincount(touched.positives().users) == dataset.item_num - 1)
    if len(full):
        first = dataset.field2id_token[dataset.uid_field][full[0]]
        others = f" and {len(full) - 1:,} more have" if len(full) > 1 else " has"
        note(f"User {first!r}{others} every item, so there are no negatives to test them on.")


def _fields(dataset: KnowledgeDataset) -> list[str]:
    return [dataset.uid_field, dataset.iid_field, dataset.label_field]


def _rows(dataset: KnowledgeDataset, table: Any) -> Rows:
    return Rows(*(np.asarray(table[field]).astype(np.int64) for field in _fields(dataset)))

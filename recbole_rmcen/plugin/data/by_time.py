"""A split by time. It divides events, so a repeat lands where its own time puts it."""

import numpy as np

from recbole_rmcen.core.errors import UserError
from recbole_rmcen.core.events import Events, times_of
from recbole_rmcen.core.ragged import are_among
from recbole_rmcen.core.rows import Rows
from recbole_rmcen.evaluation.cuts import cut_times
from recbole_rmcen.evaluation.dates import Date, written_like
from recbole_rmcen.evaluation.periods import (
    TEST,
    TRAIN,
    UNUSED,
    VALID,
    Periods,
    in_order,
    one_for_each_pair,
    overruled,
    pair_keys,
    rows_of,
)
from recbole_rmcen.plugin.data.dataset import KnowledgeDataset


def periods_of(dataset: KnowledgeDataset) -> Periods:
    config, events, is_kept = dataset.config, dataset.events(), dataset.passes_filters()
    if config["benchmark_filename"]:
        parts = dataset.event_files()
    else:
        dataset.check_has_times()
        counted = _counted(dataset, overruled(in_order(events[is_kept]), config["rating_scale"]))
        cuts = cut_times(config["eval_args"], counted.users, times_of(counted), dataset.user_num)
        parts = (times_of(events)[:, None] >= cuts[events.users]).sum(1)
    periods = Periods(
        events, np.where(is_kept, parts, UNUSED).astype(np.int8), config["rating_scale"]
    )
    if dates := dataset.dates:
        _check_no_period_is_empty(periods, dates)
    return periods


def labelled_rows(dataset: KnowledgeDataset, periods: Periods) -> list[Rows]:
    """Of each period. Unless repeats count, a pair that has an earlier event gets none."""
    parts, has_zeros = [], _keeps_label_0(dataset)
    for part in (TRAIN, VALID, TEST):
        rows = rows_of(periods.within(part))
        if not dataset.config["repeatable"]:
            earlier = periods.events[periods.parts < part]
            rows = rows[~are_among(pair_keys(rows), pair_keys(earlier))]
        parts.append(rows if has_zeros else rows.positives())
    return parts


def _keeps_label_0(dataset: KnowledgeDataset) -> bool:
    """Leave-one-out holds out a positive, so it cannot take label-0 rows as they come."""
    return dataset.has_label_column and not _leaves_one_out(dataset)


def _leaves_one_out(dataset: KnowledgeDataset) -> bool:
    return "LS" in dataset.config["eval_args"]["split"] and not dataset.config["benchmark_filename"]


def _counted(dataset: KnowledgeDataset, events: Events) -> Events:
    """The events that decide where the cuts fall."""
    if not events.is_positive.any():
        raise UserError("No row is a positive. Check the labels, or the setting threshold.")
    if not _leaves_one_out(dataset):
        events = events[one_for_each_pair(events)]
    elif not dataset.config["repeatable"]:
        _, firsts, pairs = np.unique(pair_keys(events), return_index=True, return_inverse=True)
        events = events[times_of(events) == times_of(events)[firsts[pairs]]]
    return events if _keeps_label_0(dataset) else events[events.is_positive]


def _check_no_period_is_empty(periods: Periods, dates: list[Date]) -> None:
    events, (first, second) = periods.events, dates
    spans = f"before {first}", f"from {first} up to {second}", f"from {second} on"
    for part, name, span in zip(range(3), ("training", "validation", "test"), spans, strict=True):
        if not events.is_positive[periods.parts == part].any():
            start, end = (written_like(of(events.times), first) for of in (np.nanmin, np.nanmax))
            raise UserError(
                f"The dates of TS leave the {name} split empty: no positive is {span}. The times "
                f"of the data set run from {start} to {end}."
            )

"""A run's events.safetensors: every event for serving, and their periods for scoring again."""

import numpy as np

from recbole_rmcen.evaluation.periods import Periods
from recbole_rmcen.files.run_folder import Arrays
from recbole_rmcen.plugin.data.dataset import KnowledgeDataset
from recbole_rmcen.recommender.saving import event_arrays, events_of


def arrays_of(dataset: KnowledgeDataset) -> Arrays:
    events = dataset.events()
    order = np.argsort(events.users, kind="stable")
    arrays = event_arrays(events[order], dataset.rating_scale)
    if dataset.periods:
        arrays["periods"] = dataset.periods.parts[order]
        arrays["cuts_each_user"] = np.array([dataset.cuts_each_user])
    return arrays


def restore(dataset: KnowledgeDataset, arrays: Arrays) -> None:
    """Of a run that was split by time, into a data set without files."""
    events, _ = events_of(arrays)
    dataset.use_periods(Periods(events, arrays["periods"], dataset.config["rating_scale"]))
    dataset.splits_by_time, dataset.cuts_each_user = True, bool(arrays["cuts_each_user"][0])

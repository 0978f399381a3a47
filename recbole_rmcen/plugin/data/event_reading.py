"""A data set's files, read a second time as events: with their repeats, and in float64."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from recbole_rmcen.core.events import Events, times_of
from recbole_rmcen.core.ragged import are_among
from recbole_rmcen.core.rows import Rows
from recbole_rmcen.evaluation.periods import pair_keys
from recbole_rmcen.files.datasets import atomic
from recbole_rmcen.files.datasets.events import as_events, read_rows
from recbole_rmcen.files.problems import Origin, reporting
from recbole_rmcen.files.rules.ratings import Scale, scale_of
from recbole_rmcen.files.strict_yaml import parse_yaml
from recbole_rmcen.files.text import read_text
from recbole_rmcen.plugin.data.loading import CarefulLoading


class _Read(NamedTuple):
    events: Events
    scale: Scale | None
    files: np.ndarray
    is_within_intervals: np.ndarray


class EventReading(CarefulLoading):
    has_files = True
    _read_once: list[_Read]
    """A list, so that it is filled for the copies that RecBole makes too."""

    def events(self) -> Events:
        """Every row of the files whose user and item are known, whatever became of it.

        That includes repeats, validation rows and test rows. Without files there are none.

        Returns:
            The rows in the files' order, then an import's dislikes, then its repeats. They are
            read when first asked for, and shared by the copies of this data set.

        Example:
            events = dataset.events()
            dislikes = events[~events.is_positive]
        """
        return self._read().events

    @property
    def rating_scale(self) -> tuple[float, float] | None:
        """The setting or, unless an import chose to have none, the scale that fits the ratings."""
        if given := self.config["rating_scale"]:
            return float(given[0]), float(given[1])
        return None if not self.has_files or self.is_imported else self._read().scale

    def event_files(self) -> np.ndarray:
        """For each event, the place of its file among those that were read."""
        return self._read().files

    def passes_filters(self) -> np.ndarray:
        """For each event, whether the settings that filter the rows let it stay."""
        events, _, _, is_kept = self._read()
        users, items = (np.asarray(self.inter_feat[f]) for f in (self.uid_field, self.iid_field))
        keys = pair_keys(events)
        has_row = are_among(keys, pair_keys(Rows(users, items, users)))
        is_kept = is_kept & (has_row | ~events.is_positive)
        if keep := self.config["rm_dup_inter"]:
            kept = np.flatnonzero(is_kept)
            kept = kept[np.argsort(times_of(events)[kept], kind="stable")]
            is_kept[kept[pd.Index(keys[kept]).duplicated(keep)]] = False
        return is_kept

    def _load_data(self, token: str, dataset_path: str) -> None:
        self._read_once = []
        super()._load_data(token, dataset_path)

    def _read(self) -> _Read:
        if not self.has_files:
            nothing = np.empty(0)
            return _Read(Events.of(nothing, nothing), None, nothing, nothing)
        if not self._read_once:
            paths, sides = self._files_of_rows(), map(self.file, (atomic.DISLIKES, atomic.REPEATS))
            parts = [self._all_rows(path, self.config["threshold"]) for path in paths]
            for path in filter(Path.exists, () if self.benchmark_filename_list else sides):
                parts.append(self._all_rows(path, self.config["threshold"] or self._import_cut()))
            rows = pd.concat(parts, ignore_index=True)
            rows["file"] = np.arange(len(parts), dtype=np.int8).repeat(list(map(len, parts)))
            ratings = rows["rating"].to_numpy() if "rating" in rows else None
            scale = None if ratings is None else scale_of(ratings, self.rating_field)
            rows = rows[(rows["user"] > 0) & (rows["item"] > 0)]
            marks = (np.array(rows[name]) for name in ("file", "is_within"))
            self._read_once.append(_Read(as_events(rows), scale, *marks))
        return self._read_once[0]

    def _is_within_intervals(self, path: Path) -> np.ndarray | bool:
        """For each row, whether it passes val_interval. A pair's rows may differ in that."""
        if not (intervals := self.config["val_interval"]) or not self.splits_by_time:
            return True
        ids = [self.uid_field, self.iid_field]
        with reporting(), Origin(path) as origin:
            rows = atomic.read_atomic(origin, ids, *self._file_format(), intervals.__contains__)
        passes = np.ones(len(rows), bool)
        for field in intervals.keys() & set(rows):
            if rows[field].dtype == float:
                ranges = self._parse_intervals_str(intervals[field])
                passes &= self._within_intervals(rows[field].to_numpy(), ranges)
            else:
                passes &= rows[field].isin(intervals[field]).to_numpy()
        return passes

    def _all_rows(self, path: Path, threshold: dict[str, float] | None) -> pd.DataFrame:
        """Each is a positive or not by the rule that labels the rows of `inter_feat`."""
        ids = {field: self.field2id_token[field] for field in (self.uid_field, self.iid_field)}
        numbers = {
            "label": self.label_field,
            "rating": self.rating_field,
            "time": self.time_field,
            "weight": "weight",
        }
        rows = read_rows(path, ids, numbers, *self._file_format())
        rows["is_within"] = self._is_within_intervals(path)
        threshold, scale = threshold or {}, self.config["rating_scale"]
        if "label" in rows:
            return rows.assign(is_positive=rows["label"] >= threshold.get(self.label_field, 1))
        if "rating" in rows and threshold and not self.has_label_column:
            return rows.assign(is_positive=rows["rating"] >= next(iter(threshold.values())))
        if "rating" in rows and scale and not threshold and self.config["own_protocol"]:
            return rows.assign(is_positive=~Scale(*scale).dislikes(rows["rating"].to_numpy()))
        return rows.assign(is_positive=True)

    def _import_cut(self) -> dict[str, float] | None:
        """run_recbole reads no import's settings, yet the rows set aside must stay dislikes."""
        if self.config["own_protocol"] or not (path := self.file(atomic.SETTINGS)).exists():
            return None
        return (parse_yaml(read_text(path)) or {}).get("threshold")

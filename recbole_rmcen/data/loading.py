"""RecBole's loading of atomic files, changed so that nothing is misread or dropped in silence."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from recbole.data.dataset import KnowledgeBasedDataset
from recbole.utils import FeatureSource, FeatureType

from recbole_rmcen.data.atomic import read_atomic
from recbole_rmcen.data.linking import one_entity_each
from recbole_rmcen.data.problems import Origin, each_of
from recbole_rmcen.data.repeats import merge_repeats
from recbole_rmcen.data.values import PADDING, to_labels
from recbole_rmcen.errors import UserError

log = logging.getLogger(__name__)


class CarefulLoading(KnowledgeBasedDataset):
    """Until the filters are through, each table is indexed by the lines of its file."""

    inter_feat: Any
    kg_feat: Any
    has_label_column = False
    """Whether the files gave the labels, rather than `threshold` or nothing."""

    def file(self, suffix: str) -> Path:
        return Path(self.dataset_path, f"{self.dataset_name}.{suffix}")

    def _kg_fields(self) -> list[str]:
        return [self.head_entity_field, self.relation_field, self.tail_entity_field]

    def _file_format(self) -> tuple[str, str]:
        return self.config["field_separator"], self.config["encoding"] or "utf-8"

    def _splits_by_time(self) -> bool:
        how = self.config["eval_args"]
        by_time = how["order"] == "TO" or "TS" in how["split"]
        return by_time and self.benchmark_filename_list is None

    def _load_data(self, token: str, dataset_path: str) -> None:
        if not Path(dataset_path).is_dir():
            raise UserError(f"There is no folder {dataset_path}. Check dataset and data_path.")
        self.overlap: dict[str, int] = {}
        """For each two files of rows that come split, the number of pairs that they shared."""
        _, self.kg_feat, self.item2entity = each_of(
            partial(super(KnowledgeBasedDataset, self)._load_data, token, dataset_path),
            partial(self._load_feat, self.file("kg"), FeatureSource.KG),
            self._load_links,
        )

    def _load_inter_feat(self, token: str, dataset_path: str) -> None:
        names = self.benchmark_filename_list
        paths = [self.file(f"{name}.inter") for name in names or ()] or [self.file("inter")]
        if names is None and not paths[0].exists() and self.file("train.inter").exists():
            raise UserError(
                f"There is no {paths[0]}. For rows that come split, set "
                "benchmark_filename=[train,valid,test]."
            )
        parts = each_of(*(partial(self._load_feat, p, FeatureSource.INTERACTION) for p in paths))
        if names is None:
            self.inter_feat = parts[0]
            return
        parts = [self._merged(Origin(p), part) for p, part in zip(paths, parts, strict=True)]
        parts = self._without_overlap(paths, parts)
        self.inter_feat = pd.concat(parts, ignore_index=True)
        self.file_size_list = list(map(len, parts))

    def _load_links(self) -> dict[str, str]:
        table = self._load_feat(self.file("link"), "link")
        assert table is not None
        items = table[self.iid_field].tolist()
        self._link_lines = dict(zip(items, table.index.tolist(), strict=True))
        return dict(zip(items, table[self.entity_field].tolist(), strict=True))

    def _load_feat(self, filepath: str | Path, source: Any) -> pd.DataFrame | None:
        loaded, unloaded = self._get_load_and_unload_col(source)
        ids = {
            FeatureSource.INTERACTION: [self.uid_field, self.iid_field],
            FeatureSource.KG: self._kg_fields(),
            "link": [self.iid_field, self.entity_field],
            FeatureSource.USER: [self.uid_field],
            FeatureSource.ITEM: [self.iid_field],
        }.get(source, [])
        if loaded == set() and len(ids) < 2:
            return None
        needed = []
        if source == FeatureSource.INTERACTION:
            needed = [self.label_field, *(self.config["threshold"] or ())]
            needed += [self.time_field] * self._splits_by_time()

        def wanted(name: str) -> bool:
            chosen = (loaded is None or name in loaded) and name not in (unloaded or ())
            return chosen or name in needed

        with Origin(filepath) as origin:
            table = read_atomic(origin, ids, *self._file_format(), wanted, needed)
            if source == FeatureSource.INTERACTION:
                self._check_labelling(origin, table)
            elif source == "link":
                return one_entity_each(origin, table, *ids)
        if source == FeatureSource.KG:
            table = merge_repeats(origin, table, ids, "a triple")
        elif len(ids) == 1:
            table = merge_repeats(origin, table, ids, "an id, whose first row counts")
        for name in table:
            is_float = table[name].dtype == float
            kind = FeatureType.FLOAT if is_float else FeatureType.TOKEN
            self.set_field_property(name, kind, source, 1)
            if is_float:
                self.field2bucketnum[name] = 2
            else:
                table[name] = _as_objects(table[name])
        return table

    def _check_labelling(self, origin: Origin, table: pd.DataFrame) -> None:
        label, threshold = self.label_field, self.config["threshold"] or {}
        if label in table:
            self.has_label_column = True
            if label not in threshold:
                remedy = f"To cut it at a value, set threshold, as in {{{label}: 1}}."
                to_labels(origin, table[label].dropna(), remedy)
        elif absent := threshold.keys() - set(table):
            raise UserError(f"{origin} has no column {absent.pop()}, which threshold names.")

    def _merged(self, origin: Origin, table: pd.DataFrame) -> pd.DataFrame:
        """One row for each pair: a positive, and then the earliest."""
        threshold = self.config["threshold"] or {}
        deciding = [name for name in (self.label_field, *threshold) if name in table][:1]
        order = [table[name] < threshold.get(name, 1) for name in deciding]
        if self.time_field in table and table[self.time_field].dtype == float:
            order.append(table[self.time_field])
        pair = [self.uid_field, self.iid_field]
        return merge_repeats(origin, table, pair, "a user and an item", order)

    def _without_overlap(self, paths: list[Path], parts: list[pd.DataFrame]) -> list[pd.DataFrame]:
        """A pair stays in the first of its files, so that the test rows decide nothing."""
        pairs = pd.concat(parts)[[self.uid_field, self.iid_field]]
        numbers = pairs.groupby(list(pairs), sort=False).ngroup().to_numpy()
        files = np.repeat(np.arange(len(parts)), list(map(len, parts)))
        first_files = files[np.unique(numbers, return_index=True)[1]][numbers]
        kept = []
        for later, (path, part) in enumerate(zip(paths, parts, strict=True)):
            first = first_files[files == later]
            for earlier, other in enumerate(paths[:later]):
                self.overlap[f"{other.name} and {path.name}"] = int(np.sum(first == earlier))
                why = f"whose user and item are in {other.name} too"
                part = Origin(path).leave_out(part, first == earlier, why)
                first = first[first != earlier]
            if part.empty:
                raise UserError(f"Every row of {path} is in an earlier split too, so none is left.")
            kept.append(part)
        return kept

    def _data_filtering(self) -> None:
        for step, why in (
            (self._remove_duplication, "rm_dup_inter"),
            (self._filter_by_field_value, "val_interval"),
            (self._filter_inter_by_user_or_item, "filter_inter_by_user_or_item"),
        ):
            with self._counting(why):
                step()
        self.inter_feat = self._merged(Origin(self.file("inter")), self.inter_feat)
        if self._limits("user_inter", "item_inter"):
            with self._counting("user_inter_num_interval or item_inter_num_interval"):
                self._filter_by_inter_num()
        if self._limits("entity_kg", "relation_kg"):
            with self._counting("entity_kg_num_interval or relation_kg_num_interval"):
                self._filter_kg_by_triple_num()
        # RecBole would go on to drop the rows of items that have no link. They stay.

    @contextmanager
    def _counting(self, setting: str) -> Iterator[None]:
        before = {name: getattr(self, name).index for name in self.feat_name_list}
        yield
        for name, lines in before.items():
            origin, left = Origin(self.file(name.removesuffix("_feat"))), getattr(self, name).index
            if not len(left):
                raise UserError(f"No row of {origin} passes {setting}.")
            if len(left) < len(lines):
                origin.note(lines.difference(left), f"left out {{}} by {setting}.", loss=False)

    def _limits(self, *counts: str) -> bool:
        """RecBole's default interval limits nothing, yet it would count every id for it."""
        return any(self.config[f"{name}_num_interval"] not in (None, "[0,inf)") for name in counts)

    def _remap(self, remap_list: list[Any]) -> None:
        """As RecBole's, which pads every id to the length of the longest."""
        if not remap_list:
            return
        tokens, split_points = self._concat_remaped_tokens(remap_list)
        codes, distinct = pd.factorize(tokens)
        ids = np.concatenate([[PADDING], distinct], dtype=object)
        numbers = dict(zip(ids, range(len(ids)), strict=True))
        for (table, field, _), own in zip(
            remap_list, np.split(codes + 1, split_points), strict=True
        ):
            self.field2id_token.setdefault(field, ids)
            self.field2token_id.setdefault(field, numbers)
            table[field] = own

    def _fill_nan(self) -> None:
        if self.has_label_column:  # Of files that come split, one with no labels lists positives.
            self.inter_feat[self.label_field] = self.inter_feat[self.label_field].fillna(1)
        super()._fill_nan()

    def _set_label_by_threshold(self) -> None:
        threshold = self.config["threshold"]
        if threshold and self.has_label_column and self.label_field not in threshold:
            log.warning("The data has a label column, so threshold=%s is not used.", threshold)
        else:
            super()._set_label_by_threshold()


def _as_objects(column: pd.Series) -> pd.Series:
    """Equal ids share one string, which saves memory and is hashed once."""
    codes, texts = pd.factorize(column)
    return pd.Series(np.append(texts.to_numpy(dtype=object), np.nan)[codes], column.index, object)

"""RecBole's loading of atomic files, changed so that nothing is misread or dropped in silence."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from recbole.data.dataset import KnowledgeBasedDataset
from recbole.utils import FeatureSource, FeatureType

from recbole_rmcen.core.errors import UserError, counted
from recbole_rmcen.evaluation.dates import Date, dates_of
from recbole_rmcen.files.datasets import atomic, item_file
from recbole_rmcen.files.problems import Origin, each_of
from recbole_rmcen.files.rules.leaks import repeated_interactions, without_leaks
from recbole_rmcen.files.rules.linking import one_entity_each
from recbole_rmcen.files.rules.ratings import Scale
from recbole_rmcen.files.rules.repeats import are_repeats, merge_repeats
from recbole_rmcen.files.values import PADDING, numbers_if_any, to_labels
from recbole_rmcen.plugin.config.timing import cut_by_time

log = logging.getLogger(__name__)


class CarefulLoading(KnowledgeBasedDataset):
    """Until the filters are through, each table is indexed by the lines of its file."""

    inter_feat: Any
    item2entity: dict[str, str]
    kg_feat: Any
    has_label_column = False
    """Whether the files gave the labels, rather than `threshold` or nothing."""
    n_in_earlier_files: tuple[int, ...] = (0, 0)
    """Of rows that come split: those of validation and of test that were left out as repeats."""
    splits_by_time = False
    """Files that come split do if they are in time order."""

    def file(self, suffix: str) -> Path:
        return Path(self.dataset_path, f"{self.dataset_name}.{suffix}")

    @property
    def is_imported(self) -> bool:
        """Under run_recbole, imported data is like any other."""
        return bool(self.config["own_protocol"]) and self.file(atomic.SETTINGS).exists()

    @property
    def rating_field(self) -> str:
        cut = (self.config["threshold"] or {}).keys() - {self.label_field}
        return cut.pop() if cut else self.config["RATING_FIELD"]

    def _kg_fields(self) -> list[str]:
        return [self.head_entity_field, self.relation_field, self.tail_entity_field]

    def _file_format(self) -> tuple[str, str]:
        return self.config["field_separator"], self.config["encoding"] or "utf-8"

    @property
    def dates(self) -> list[Date] | None:
        """Of a split by date."""
        return None if self.benchmark_filename_list else dates_of(self.config["eval_args"])

    @property
    def numbers_by_id(self) -> bool:
        """RecBole numbers users and items as they first appear, which tells of the future."""
        return self.splits_by_time and bool(self.config["own_protocol"])

    def check_has_times(self) -> None:
        if self.time_field not in self.inter_feat:
            raise UserError(f"A split by time needs the column {self.time_field}:float.")

    def _load_data(self, token: str, dataset_path: str) -> None:
        if not Path(dataset_path).is_dir():
            raise UserError(f"There is no folder {dataset_path}. Check dataset and data_path.")
        cut = cut_by_time(self.config, Path(dataset_path))
        self.splits_by_time, self.cuts_each_user = cut is not None, cut == "each user"
        self.overlap: dict[str, int] = {}
        """For each two files of rows that come split, the number of pairs that they shared."""
        self._names_in_item_file: dict[str, str] = {}
        self._link_file = self.file("link")
        load_triples = partial(self._load_feat, self.file("kg"), FeatureSource.KG)
        steps: list[Callable[[], Any]] = [load_triples, self._load_links]
        if self.config["item_knowledge"] and self.file("item").exists():
            self._link_file, steps = self.file("item"), [self._load_item_knowledge]
        load_rows = partial(super(KnowledgeBasedDataset, self)._load_data, token, dataset_path)
        _, triples, *_ = each_of(load_rows, *steps)
        pairs = self.inter_feat[[self.uid_field, self.iid_field]]
        links, triples = pd.Series(self.item2entity, dtype=object), triples[self._kg_fields()]
        leaks = repeated_interactions(pairs, triples, links)
        self.kg_feat = without_leaks(Origin(self.file("kg")), triples, leaks)

    def _files_of_rows(self) -> list[Path]:
        names = self.benchmark_filename_list or ()
        return [self.file(f"{name}.inter") for name in names] or [self.file("inter")]

    def _load_inter_feat(self, token: str, dataset_path: str) -> None:
        names, paths = self.benchmark_filename_list, self._files_of_rows()
        if names is None and not paths[0].exists() and self.file("train.inter").exists():
            raise UserError(
                f"There is no {paths[0]}. For rows that come split, set "
                "benchmark_filename=[train,valid,test]."
            )
        parts = each_of(*(partial(self._load_feat, p, FeatureSource.INTERACTION) for p in paths))
        if names is None:
            self.inter_feat = self._with_dislikes(parts[0])
            return
        parts = [self._merged(Origin(p), part) for p, part in zip(paths, parts, strict=True)]
        whole = parts
        if not (self.splits_by_time and self.config["repeatable"]):
            parts = self._without_overlap(paths, parts)
        self.n_in_earlier_files = tuple(len(a) - len(b) for a, b in zip(whole, parts, strict=True))[
            1:
        ]
        self.inter_feat = pd.concat(parts, ignore_index=True)
        self.file_size_list = list(map(len, parts))

    def _with_dislikes(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Those that an import's threshold set aside. They have no line in NAME.inter."""
        if not (self.is_imported and self.file(atomic.DISLIKES).exists()):
            return rows
        low = self._load_feat(self.file(atomic.DISLIKES), FeatureSource.INTERACTION)
        assert low is not None
        return pd.concat([rows, low.set_axis(-low.index)])

    def _load_links(self) -> None:
        table = self._load_feat(self.file("link"), "link")
        assert table is not None
        self._link(table[self.iid_field], table[self.entity_field])

    def _link(self, items: pd.Series, entities: pd.Series) -> None:
        self._link_lines = dict(zip(items.tolist(), items.index.tolist(), strict=True))
        self.item2entity = dict(zip(items.tolist(), entities.tolist(), strict=True))

    def _load_item_knowledge(self) -> pd.DataFrame:
        """The KG, with each item as the entity of its own id."""
        item, relations = self.iid_field, self.config["item_knowledge"]
        columns = [*relations, *filter(None, [name := self.config["item_name"]])]
        table = item_file.read_columns(self.file("item"), item, columns, *self._file_format())
        log.info(f"The KG is made from {', '.join(relations)} in {self.file('item')}.")
        self._link(table[item], table[item])
        if name:
            self._names_in_item_file = item_file.item_names(table, item, name)
        for field in self._kg_fields():
            self.set_field_property(field, FeatureType.TOKEN, FeatureSource.KG, 1)
        return item_file.item_triples(table, item, relations).set_axis(self._kg_fields(), axis=1)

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
        needed, times, is_of_rows = [], [], source == FeatureSource.INTERACTION
        if is_of_rows:
            times = [self.time_field] * self.splits_by_time
            needed = [self.label_field, *(self.config["threshold"] or ())]
            needed += [] if self.is_imported else times

        def wanted(name: str) -> bool:
            chosen = (loaded is None or name in loaded) and name not in (unloaded or ())
            return chosen or name in (*needed, *times)

        has_scale = is_of_rows and self.config["own_protocol"] and self.config["rating_scale"]
        aside = [self.rating_field] if has_scale and not wanted(self.rating_field) else []
        with Origin(filepath) as origin:
            table = atomic.read_atomic(origin, ids, *self._file_format(), wanted, needed, aside)
            if is_of_rows:
                self._check_labelling(origin, table)
            elif source == "link":
                return one_entity_each(origin, table, *ids)
        if has_scale:
            self._label_by_scale(origin, table, aside)
        if is_of_rows:
            self._date_undated_rows(origin, table)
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

    def _label_by_scale(self, origin: Origin, table: pd.DataFrame, aside: list[str]) -> None:
        """Without labels or a threshold, a scale gives the labels."""
        field, scale = self.rating_field, Scale(*self.config["rating_scale"])
        if field not in table:
            raise UserError(f"{origin} has no column {field}, which rating_scale is for.")
        ratings = table.pop(field) if aside else table[field]
        if not self.config["threshold"] and self.label_field not in table:
            is_low = scale.dislikes(numbers_if_any(ratings))
            table[self.label_field] = 1.0 - is_low
            dislikes = counted(int(is_low.sum()), "dislike")
            log.info(f"{origin}: {dislikes}, rated below {scale.middle:g}.")

    def _date_undated_rows(self, origin: Origin, table: pd.DataFrame) -> None:
        """An import allows them, and chose the split by time, so they must not stop training."""
        if self.is_imported and self.splits_by_time and self.time_field in table:
            times = table[self.time_field]
            origin.note(table.index[times.isna()], "no time in {}, which count as the oldest.")
            table[self.time_field] = times.fillna(-np.inf)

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
        if self.numbers_by_id:  # The protocol then splits the events, so no repeat is lost.
            return table[~are_repeats(table, pair, order)]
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
                gone = lines[lines > 0].difference(left)
                origin.note(gone, f"left out {{}} by {setting}.", loss=False)

    def _limits(self, *counts: str) -> bool:
        """RecBole's default interval limits nothing, yet it would count every id for it."""
        return any(self.config[f"{name}_num_interval"] not in (None, "[0,inf)") for name in counts)

    def _remap(self, remap_list: list[Any]) -> None:
        """As RecBole's, which pads every id to the length of the longest."""
        if not remap_list:
            return
        tokens, split_points = self._concat_remaped_tokens(remap_list)
        is_sorted = self.numbers_by_id and remap_list[0][1] == self.uid_field
        codes, distinct = pd.factorize(tokens, sort=is_sorted)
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

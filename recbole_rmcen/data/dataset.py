"""RecBole's knowledge data set, changed so that no item is lost and label 0 is no positive."""

import logging
import os
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from recbole.data.dataset import KnowledgeBasedDataset
from recbole.data.interaction import Interaction
from recbole.utils import FeatureSource, FeatureType

from recbole_rmcen.data.atomic import read_atomic, require_filled, require_tokens, to_numbers
from recbole_rmcen.data.friends import read_friendships
from recbole_rmcen.data.linking import place_entities, read_links, share_triples
from recbole_rmcen.errors import UserError

log = logging.getLogger(__name__)


class KnowledgeDataset(KnowledgeBasedDataset):
    """The catalogue is every item that has a row or a link. Item i is entity i, as in RecBole."""

    inter_feat: Any
    kg_feat: Any
    item2entity: dict[str, str]
    has_label_column = False
    """Whether the files gave the labels, rather than `threshold` or nothing."""

    @classmethod
    def restore(cls, config: Any, ids: dict[str, list[str]], triples: np.ndarray) -> Self:
        """A data set with no rows, from what `ids` and `triples` returned."""
        dataset = cls.__new__(cls)
        dataset.config, dataset.logger = config, logging.getLogger()
        dataset._get_preset()
        dataset._get_field_from_config()
        dataset.user_feat = dataset.item_feat = None
        dataset.dataset_path = os.devnull  # LDiffRec would unpickle a file that it finds there.
        ends = [("entities", dataset.head_entity_field), ("entities", dataset.tail_entity_field)]
        for kind, field in [*dataset._id_fields().items(), *ends]:
            dataset.set_field_property(field, FeatureType.TOKEN, FeatureSource.INTERACTION, 1)
            dataset.field2id_token[field] = np.array(ids[kind], dtype=object)
            dataset.field2token_id[field] = {token: at for at, token in enumerate(ids[kind])}
        columns = map(torch.tensor, triples.T.astype(np.int64))
        dataset.kg_feat = Interaction(dict(zip(dataset._kg_fields(), columns, strict=True)))
        return dataset

    def ids(self) -> dict[str, list[str]]:
        return {
            kind: self.field2id_token[field].tolist() for kind, field in self._id_fields().items()
        }

    def triples(self) -> np.ndarray:
        return np.c_[self.head_entities, self.relations, self.tail_entities]

    @cached_property
    def friendships(self) -> np.ndarray:
        """Pairs of users, in both directions. NAME.net is read only if a model asks for them."""
        path = Path(self.dataset_path, f"{self.dataset_name}.net")
        return read_friendships(path, self.field2id_token[self.uid_field], *self._file_format())

    def with_pairs(self, users: np.ndarray, items: np.ndarray) -> Self:
        pairs = {self.uid_field: torch.tensor(users), self.iid_field: torch.tensor(items)}
        return self.copy(Interaction(pairs))

    def ensure_labels(self) -> None:
        """Without a label column or a threshold, every row is a positive."""
        if self.label_field not in self.inter_feat:
            self.inter_feat[self.label_field] = 1.0
            source = FeatureSource.INTERACTION
            self.set_field_property(self.label_field, FeatureType.FLOAT, source, 1)

    def split_all_rows(self) -> list[Self]:
        """RecBole's split by `eval_args` or `benchmark_filename`, label-0 rows included."""
        return super().build()

    def build(self) -> list[Self]:
        """The split for RecBole's own loaders, which take every row as a positive."""
        modes = self.config["eval_args"]["mode"]
        labelled = [False, modes["valid"] == "labeled", modes["test"] == "labeled"]
        if self.label_field not in self.inter_feat:
            if any(labelled):
                raise UserError("The mode 'labeled' needs a label column or a threshold.")
            return self.split_all_rows()
        if not any(labelled) and self.benchmark_filename_list is None:
            self.inter_feat = self.inter_feat[self.inter_feat[self.label_field] == 1].copy()
        return [
            part if keep else part.copy(part.inter_feat[part.inter_feat[self.label_field] == 1])
            for part, keep in zip(self.split_all_rows(), labelled, strict=True)
        ]

    def _id_fields(self) -> dict[str, str]:
        return {
            "users": self.uid_field,
            "items": self.iid_field,
            "entities": self.entity_field,
            "relations": self.relation_field,
        }

    def _kg_fields(self) -> list[str]:
        return [self.head_entity_field, self.relation_field, self.tail_entity_field]

    def _file_format(self) -> tuple[str, str]:
        return self.config["field_separator"], self.config["encoding"] or "utf-8"

    def _download(self) -> None:
        raise UserError(f"There is no folder {self.dataset_path}. Check dataset and data_path.")

    def _load_feat(self, filepath: str, source: Any) -> pd.DataFrame | None:
        required = {
            FeatureSource.INTERACTION: [self.uid_field, self.iid_field],
            FeatureSource.KG: self._kg_fields(),
            "link": [self.iid_field, self.entity_field],
        }.get(source, [])
        labelling = [self.label_field, *(self.config["threshold"] or ())]
        always = required + labelling if source == FeatureSource.INTERACTION else required
        loaded, unloaded = self._get_load_and_unload_col(source)
        if loaded == set() and not always:
            return None

        def wanted(name: str) -> bool:
            chosen = (loaded is None or name in loaded) and name not in (unloaded or ())
            return chosen or name in always

        path = Path(filepath)
        table = read_atomic(path, wanted, *self._file_format())
        require_filled(path, table, required)
        require_tokens(path, table, required)
        if source == FeatureSource.INTERACTION:
            self._check_labelling(path, table, labelling)
        if source != "link":
            for name in table:
                is_float = table[name].dtype == float
                kind = FeatureType.FLOAT if is_float else FeatureType.TOKEN
                self.set_field_property(name, kind, source, 1)
                if is_float:
                    self.field2bucketnum[name] = 2
        return table.reset_index(drop=True)

    def _check_labelling(self, path: Path, table: pd.DataFrame, fields: list[str]) -> None:
        label, *thresholded = fields
        used = [label] if label in table else thresholded
        require_filled(path, table, used)
        for name in used:
            table[name] = to_numbers(path, table[name])
        if label in table:
            self.has_label_column = True
            if label not in thresholded and (odd := ~table[label].isin([0, 1])).any():
                line = odd.idxmax()
                raise UserError(
                    f"{path}, line {line}: {label} is {table[label][line]:g}, not 0 or 1. "
                    f"To cut it at a value, set threshold, as in {{{label}: 1}}."
                )

    def _load_link(self, token: str, dataset_path: str) -> tuple[dict[str, str], dict[str, str]]:
        path = Path(dataset_path, f"{token}.link")
        table = self._load_feat(str(path), "link")
        assert table is not None
        links = read_links(path, table[self.iid_field], table[self.entity_field])
        return links, {entity: item for item, entity in reversed(links.items())}

    def _filter_link(self) -> None:
        """RecBole drops the rows of items that have no link. They stay."""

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

    def _merge_item_and_entity(self) -> None:
        items = self._catalogue()
        old_items = self.field2id_token[self.iid_field]
        self._renumber(self.alias["item_id"], items.get_indexer(old_items), items)

        self.item2entity = {
            item: entity for item, entity in self.item2entity.items() if item in items
        }
        self.entity2item = {entity: item for item, entity in reversed(self.item2entity.items())}
        old_entities = self.field2id_token[self.head_entity_field]
        placing = place_entities(items, self.item2entity, old_entities)
        self._renumber(self.alias["entity_id"], placing.new_ids, placing.tokens)
        self.field2id_token[self.entity_field] = self.field2id_token[self.head_entity_field]
        self.field2token_id[self.entity_field] = self.field2token_id[self.head_entity_field]
        ends = [self.head_entity_field, self.tail_entity_field]
        self.kg_feat = share_triples(self.kg_feat, ends, placing.sharers)

        n_items = len(items) - 1
        if placing.n_informed == 0:
            raise UserError(
                f"No item is linked to an entity of the KG: the ids in {self.dataset_name}.link "
                f"match none in {self.dataset_name}.kg, or no triple passed the filters."
            )
        if placing.n_informed < n_items:
            log.info("Items with no knowledge: %d of %d.", n_items - placing.n_informed, n_items)

    def _catalogue(self) -> pd.Index:
        seen = list(self.field2id_token[self.iid_field])
        others: set[str] = set()
        if self.benchmark_filename_list is not None:
            # Ids decide the initial weights and the sampled negatives, so the test file must
            # have no say in their order.
            before_test = self.inter_feat[self.iid_field].iloc[: -self.file_size_list[-1]]
            n_known = int(np.max(before_test.to_numpy(), initial=0)) + 1
            seen, others = seen[:n_known], set(seen[n_known:])
        counts = self._parse_intervals_str(self.config["item_inter_num_interval"])
        if self.item_feat is None and (counts is None or self._within_intervals(0, counts)):
            others |= self.item2entity.keys() - set(seen)
        return pd.Index([*map(str, seen), *sorted(map(str, others))], dtype=object)

    def _renumber(self, fields: list[str], new_ids: np.ndarray, tokens: pd.Index) -> None:
        by_token = {token: number for number, token in enumerate(tokens)}
        for field in fields:
            self._reset_ent_remapID(field, new_ids, tokens.to_numpy(), by_token)

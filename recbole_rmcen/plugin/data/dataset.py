"""RecBole's knowledge data set, changed so that no item is lost and label 0 is no positive."""

import copy
import logging
import os
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from recbole.data.interaction import Interaction
from recbole.utils import FeatureSource, FeatureType

from recbole_rmcen.core.catalogue import Catalogue
from recbole_rmcen.core.errors import UserError, counted
from recbole_rmcen.core.events import Events
from recbole_rmcen.core.rows import Rows
from recbole_rmcen.evaluation.changes import changed_triples
from recbole_rmcen.evaluation.cuts import cut_times
from recbole_rmcen.evaluation.periods import TEST, VALID, Periods, in_order
from recbole_rmcen.files.datasets.friends import read_friendships
from recbole_rmcen.files.datasets.names import read_names
from recbole_rmcen.files.problems import Origin, note
from recbole_rmcen.files.rules.linking import place_entities, share_triples, unlinked_error
from recbole_rmcen.plugin.data.event_reading import EventReading
from recbole_rmcen.plugin.data.past import events_before

log = logging.getLogger(__name__)


class KnowledgeDataset(EventReading):
    """The catalogue is every item that has a row or a link. Item i is entity i, as in RecBole."""

    is_served = False
    """Whether its model will only score, and so needs little of training's memory."""
    is_false: np.ndarray
    """For each triple, whether the setting false_triples added it."""
    positives_by_split: list[Rows]
    """Once the protocol has split the rows: all positives, even those that it cannot score."""
    shares_left_out: dict[str, float]
    """Likewise: the share of the `validation` rows and of the `test` rows that is not scored."""
    past: Events | None = None
    """Under a split by time, the events that a model may learn from, oldest first, with repeats
    and dislikes. Under run_recbole, the validation and test parts have their users' histories."""
    cuts_each_user = False
    """Whether each user's rows are cut at a time of their own, and not all at one."""
    past_at_test: Events | None = None
    """What a model that takes a history goes by in the test, if that is more than `past`."""
    periods: Periods | None = None
    """Once the protocol has split the events by time."""
    newcomers: Rows | None = None
    """Likewise: the test positives of the users whom the tested model was not fitted on."""

    @classmethod
    def of(cls, config: Any, catalogue: Catalogue) -> Self:
        """A data set with no files and no rows. `with_pairs` gives it some."""
        dataset, ids, triples = cls.__new__(cls), catalogue.ids, catalogue.triples
        if catalogue.friendships is not None:
            dataset.friendships = catalogue.friendships
        dataset.config, dataset.logger = config, logging.getLogger()
        dataset.has_files = False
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
        return np.column_stack([self.kg_feat[field] for field in self._kg_fields()])

    @cached_property
    def friendships(self) -> np.ndarray:
        """Pairs of users, in both directions. NAME.net is read only if a model asks for them."""
        users = self.field2id_token[self.uid_field]
        return read_friendships(self.file("net"), users, *self._file_format())

    def display_names(self) -> dict[str, dict[str, str]]:
        ids = self.ids()
        names = read_names(self.file("names"), ids, *self._file_format())
        if titles := self._names_in_item_file:
            own = {item: titles[item] for item in ids["items"] if item in titles}
            names = {"entities": {}} | names | {"items": own | names.get("items", {})}
        return names

    def catalogue(self) -> Catalogue:
        """The users and the items, with their triples and names.

        Returns:
            A catalogue in this data set's numbers. It has friendships only under `use_social`.

        Example:
            n_items = dataset.catalogue().count("items") - 1
        """
        names = self.display_names() if self.has_files else {}
        friendships = self.friendships if self.config["use_social"] else None
        return Catalogue(
            self.ids(), self.triples(), {"items": {}, "entities": {}} | names, friendships
        )

    def with_pairs(self, users: np.ndarray, items: np.ndarray) -> Self:
        pairs = {self.uid_field: torch.tensor(users), self.iid_field: torch.tensor(items)}
        return self.copy(Interaction(pairs))

    def use_periods(self, periods: Periods) -> None:
        self.periods = periods
        self.past, self.past_at_test = periods.before(VALID), periods.before(TEST)

    def with_past(self, past: Events) -> Self:
        """For a model that learns from more than the training events, and has them as history.

        It is to predict what follows them all, so no user has a cut of their own.
        """
        other = copy.copy(self)
        other.past, other.past_at_test, other.cuts_each_user = past, None, False
        return other

    def ensure_labels(self) -> None:
        """Without a label column or a threshold, every row is a positive."""
        if self.label_field not in self.inter_feat:
            self.inter_feat[self.label_field] = 1.0
            source = FeatureSource.INTERACTION
            self.set_field_property(self.label_field, FeatureType.FLOAT, source, 1)

    def split_all_rows(self) -> list[Self]:
        """RecBole's split by `eval_args` or `benchmark_filename`, label-0 rows included."""
        if self.benchmark_filename_list is not None or not self.splits_by_time:
            return super().build()
        self.check_has_times()
        how, times = self.config["eval_args"], self.inter_feat[self.time_field]
        if self.dates:
            cuts = cut_times(how, np.empty(0), np.empty(0), 1)[0]
            parts = cuts.searchsorted(times.to_numpy(), "right")
            self._change_feat_format()
            return [self.copy(self.inter_feat[np.flatnonzero(parts == n)]) for n in range(3)]
        if "TS" in how["split"] and not hasattr(self, "time_based_split"):
            raise UserError("TS with shares needs RecBole 1.2.1. Use dates, or RS and `order: TO`.")
        # RecBole sorts in float32, which cannot tell Unix times a minute apart.
        self.inter_feat[self.time_field] = times.rank(method="dense")
        return super().build()

    def build(self) -> list[Self]:
        """The split for RecBole's own loaders, which take every row as a positive."""
        is_kept = self.passes_filters() if self.splits_by_time else None
        parts = self._parts_for_recbole()
        if is_kept is not None:
            early, late = (self._before(parts, part, is_kept) for part in (VALID, TEST))
            for own, past in zip(parts, (early, early, late), strict=True):
                own.past = past
        return parts

    def _before(self, parts: list[Self], part: int, is_kept: np.ndarray) -> Events:
        events, files = self.events()[is_kept], self.event_files()[is_kept]
        if self.benchmark_filename_list is not None:
            return in_order(events[files < part])
        fields = self.uid_field, self.iid_field, self.iid_field
        rows = [Rows(*(own.inter_feat[field].numpy() for field in fields)) for own in parts]
        is_one_test = not self.cuts_each_user or "TS" in self.config["eval_args"]["split"]
        return events_before(events, files == 0, rows, part, self.cuts_each_user, is_one_test)

    def _parts_for_recbole(self) -> list[Self]:
        modes = self.config["eval_args"]["mode"]
        labelled = [False, modes["valid"] == "labeled", modes["test"] == "labeled"]
        if self.label_field not in self.inter_feat:
            if any(labelled):
                raise UserError("The mode 'labeled' needs a label column or a threshold.")
            return self.split_all_rows()
        n_positives = (self.inter_feat[self.label_field] == 1).sum()
        log.info(f"Of {len(self.inter_feat):,} rows, {n_positives:,} are positives.")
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

    def _remap_ID_all(self) -> None:
        self._reset_index()
        super()._remap_ID_all()

    def _add_auxiliary_relation(self) -> None:
        """The KG is changed before it gets its inverses, so that they match."""
        how, share, n_false = self.config["kg"], self.config["false_triples"], 0
        if how in ("none", "shuffled") or share:
            n_items, seed = len(self.field2id_token[self.iid_field]), self.config["seed"]
            triples, n_false = changed_triples(self.triples(), n_items, how, share, seed)
            self.kg_feat = pd.DataFrame(triples, columns=self._kg_fields())
        is_false = np.arange(len(self.kg_feat)) >= len(self.kg_feat) - n_false
        self.is_false = np.tile(is_false, 1 + bool(self.kg_reverse_r))
        super()._add_auxiliary_relation()

    def _merge_item_and_entity(self) -> None:
        items = self._item_ids()
        old_items = self.field2id_token[self.iid_field]
        self._renumber(self.alias["item_id"], items.get_indexer(old_items), items)
        unused = self.item2entity.keys() - set(old_items)
        outside = unused - set(items)
        self._note_links(outside, "left out {} to items that the settings exclude.")
        self._note_links(unused - outside, "{} to items with no rows, which join the catalogue.")

        self.item2entity = {
            item: entity for item, entity in self.item2entity.items() if item not in outside
        }
        self.entity2item = {entity: item for item, entity in reversed(self.item2entity.items())}
        old_entities = self.field2id_token[self.head_entity_field]
        placing = place_entities(items, self.item2entity, old_entities)
        self._renumber(self.alias["entity_id"], placing.new_ids, placing.tokens)
        self.field2id_token[self.entity_field] = self.field2id_token[self.head_entity_field]
        self.field2token_id[self.entity_field] = self.field2token_id[self.head_entity_field]
        ends = [self.head_entity_field, self.tail_entity_field]
        self.kg_feat = share_triples(self.kg_feat, ends, placing.sharers)

        if len(placing.uninformed) == len(items) - 1:
            remedy = f"Check the ids in {self._link_file}."
            raise unlinked_error(items[1:], old_entities[1:], remedy)
        self._note_links(set(placing.uninformed), "{} to entities that are in no triple.")
        if len(lacking := placing.uninformed):
            have, examples = "has" if len(lacking) == 1 else "have", list(lacking[:3])
            note(
                f"{self._link_file}: {counted(len(lacking), 'item')} {have} no knowledge, of "
                f"{len(items) - 1:,}, such as {', '.join(map(repr, examples))}.",
                loss=False,
            )
        del self._link_lines

    def _note_links(self, items: set[str], text: str) -> None:
        lines = sorted(self._link_lines[item] for item in items if item in self._link_lines)
        Origin(self._link_file).note(pd.Index(lines), text, noun="link", loss=False)

    def _item_ids(self) -> pd.Index:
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
        if self.numbers_by_id:
            return pd.Index([seen[0], *sorted({*seen[1:], *others})], dtype=object)
        return pd.Index([*seen, *sorted(others)], dtype=object)

    def _renumber(self, fields: list[str], new_ids: np.ndarray, tokens: pd.Index) -> None:
        by_token = {token: number for number, token in enumerate(tokens)}
        for field in fields:
            self._reset_ent_remapID(field, new_ids, tokens.to_numpy(), by_token)

"""RecBole's sequential models under our protocol.

As in RecBole, each event but a user's first is a target, and the items before it are the input.
The trainer goes through the training pairs, and a pair stands for all its events.
"""

import copy
from functools import cache
from typing import Any

import numpy as np
import torch
from recbole.data.interaction import Interaction
from recbole.data.transform import construct_transform

from recbole_rmcen.core.errors import UserError
from recbole_rmcen.plugin.baselines.parts.history_model import HistoryModel, shares_of_most
from recbole_rmcen.plugin.baselines.parts.sequences import Sequences, Targets
from recbole_rmcen.plugin.config.files import read_settings
from recbole_rmcen.plugin.config.model_schema import default_files
from recbole_rmcen.recommender.scorer import Histories

_PEOPLE_AT_ONCE = 256
NEEDS = {
    **dict.fromkeys(["DIEN", "DIN"], "the features of users and items"),
    **dict.fromkeys(["FDSA", "GRU4RecF", "S3Rec", "SASRecF"], "the features of items"),
    **dict.fromkeys(["GRU4RecKG", "KSR"], "pretrained vectors of entities"),
    "FEARec": "RecBole's own table of all training sequences",
}


@cache
def adapted(network_class: type) -> type:
    """A general model that trains and asks this sequential one."""
    own = {key: value for key, value in vars(network_class).items() if key == "settings_class"}
    # It takes the module too, so that it is known for RecBole's model or for the user's own.
    own |= {"network_class": network_class, "__module__": network_class.__module__}
    return type(network_class.__name__, (Sequential,), own)


class Sequential(HistoryModel):
    network_class: Any

    def __init__(self, config: Any, dataset: Any) -> None:
        name = config["model"]
        if name in NEEDS:
            raise UserError(
                f"{name} needs {NEEDS[name]}, and sequential models get only the order of items "
                "here. Use SASRec, GRU4Rec or BERT4Rec, or run it with run_recbole."
            )
        super().__init__(config, dataset)
        timelines = self.everyone.timelines
        if timelines is None or not np.isfinite(timelines.events.times).any():
            raise UserError(
                f"{name} learns from the order of events, so it needs times and a split by time, "
                "such as eval_args={split: {LS: valid_and_test}, order: TO, group_by: user}."
            )
        self._seed, self._dataset = config["seed"], copy.copy(dataset)
        self._sequences = Sequences.of(self.everyone, self._seed)
        self._targets = Targets(self._sequences)
        if not self._targets:
            raise UserError(f"{name} has nothing to learn from: no user has two training events.")
        items = self._sequences.items.values
        self.popularity = shares_of_most(np.bincount(items, minlength=self.n_items))

        # A copy, since the loader of the pairs would apply the transform too.
        config = copy.deepcopy(config)
        for path in default_files(name):
            config["transform"] = read_settings(path).get("transform", config["transform"])
        self._transform = construct_transform(config)
        self._transforms_to_score = config["transform"] == "inverse_itemseq"
        lengths = {self.ITEM_ID + config["LIST_SUFFIX"]: config["MAX_ITEM_LIST_LENGTH"]}
        self._dataset.field2seqlen = dataset.field2seqlen | lengths
        self.network = self.network_class(config, self._dataset)

    def calculate_loss(self, interaction: Interaction) -> Any:
        users, items, negatives = (
            interaction[key].cpu().numpy() for key in (self.USER_ID, self.ITEM_ID, self.NEG_ITEM_ID)
        )
        events = self._targets.of_pairs(users, items)
        if not len(events.values):
            return torch.zeros((), device=self.device, requires_grad=True)
        pairs = events.owners
        batch = self._batch(self._sequences, users[pairs], events.values)
        batch |= {self.USER_ID: users[pairs], self.ITEM_ID: items[pairs]}
        batch[self.NEG_ITEM_ID] = negatives[pairs]
        transformed = self._transform(self._dataset, Interaction(batch))
        return self.network.calculate_loss(transformed.to(self.device))

    @torch.no_grad()
    def personal_scores(self, people: Histories) -> np.ndarray:
        sequences, scores = Sequences.of(people, self._seed), []
        for first in range(0, len(people.users), _PEOPLE_AT_ONCE):
            some = np.arange(len(people.users))[first : first + _PEOPLE_AT_ONCE]
            batch = self._batch(sequences, some, sequences.items.starts[some + 1])
            batch[self.USER_ID] = people.users[some].astype(np.int64)
            # The CPR models compute a loss as they score, and so ask for a target.
            batch = Interaction(batch | {self.ITEM_ID: np.ones(len(some), np.int64)})
            if self._transforms_to_score:
                batch = self._transform(self._dataset, batch)
            scores.append(self.network.full_sort_predict(batch.to(self.device)).view(len(some), -1))
        return torch.cat(scores).float().cpu().numpy()

    def _batch(self, sequences: Sequences, people: np.ndarray, places: np.ndarray) -> Any:
        network = self.network
        items, sizes = sequences.before(people, places, network.max_seq_length)
        return {network.ITEM_SEQ: items, network.ITEM_SEQ_LEN: sizes}

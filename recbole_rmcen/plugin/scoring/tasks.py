"""What a model is asked in validation and in the test: for whom, from what, and among what."""

from functools import cached_property
from typing import Any, Literal

import numpy as np

from recbole_rmcen.core.events import Events
from recbole_rmcen.core.ragged import Ragged
from recbole_rmcen.core.rows import Rows
from recbole_rmcen.plugin.data.dataset import KnowledgeDataset
from recbole_rmcen.plugin.data.protocol import Splits
from recbole_rmcen.plugin.data.sampling import make_sampler
from recbole_rmcen.plugin.data.seeding import seeded
from recbole_rmcen.plugin.scoring import histories
from recbole_rmcen.plugin.scoring.lists import Task
from recbole_rmcen.recommender.scorer import Histories

Phase = Literal["valid", "test"]


class Tasks:
    def __init__(self, model: Any, dataset: KnowledgeDataset, splits: Splits) -> None:
        self._model, self._dataset, self._splits = model, dataset, splits
        self._pasts = {"valid": dataset.past, "test": dataset.past_at_test or dataset.past}
        self._people: dict[Phase, Histories] = {}
        self._tasks: dict[Phase, Task] = {}

    @cached_property
    def popularity(self) -> np.ndarray:
        return np.bincount(self._splits.train.items, minlength=self._dataset.item_num)

    def people(self, phase: Phase) -> Histories | None:
        """Every user's history, if the split is by time and the model can take one."""
        if (past := self._pasts[phase]) is None or not histories.takes_history(self._model):
            return None
        if phase not in self._people:
            people = histories.histories_of(past, self._dataset.user_num)
            if past is self._dataset.past:
                people = people._replace(items=self._by_user(self._splits.train))
            self._people[phase] = people
        return self._people[phase]

    def of(self, phase: Phase) -> Task:
        if phase not in self._tasks:
            self._tasks[phase] = self._task(phase, getattr(self._splits, phase).positives())
        return self._tasks[phase]

    def of_newcomers(self, answers: Rows) -> list[Task]:
        """One for those whom the model is asked about, and one for those who get popular items."""
        people, is_asked = self.people("test"), np.zeros(len(answers), bool)
        if people:
            people = people._replace(users=np.zeros_like(people.users))
            is_asked = people.items.sizes[answers.users] > 0
            if not is_asked.all():
                strangers = people.rows(answers.users[~is_asked])
                is_asked |= histories.answers_strangers(self._model, strangers)
        return [
            self._task("test", answers[is_asked])._replace(people=people),
            self._task("test", answers[~is_asked])._replace(scores=self.popularity),
        ]

    def _task(self, phase: Phase, answers: Rows) -> Task:
        train, valid, _ = self._splits
        if (past := self._pasts[phase]) is None:
            seen = hidden = train if phase == "valid" else train + valid.positives()
        else:
            seen = Rows(past.users, past.items, np.ones_like(past.users))
            hidden = seen[:0] if self._dataset.config["repeatable"] else seen
        rivals = self._sampled(phase, seen, answers)
        return Task(self._by_user(answers), self._by_user(hidden), rivals, self.people(phase))

    def _sampled(self, phase: Phase, seen: Rows, answers: Rows) -> Ragged | None:
        """The rivals under RecBole's modes uniN and popN, drawn once for the run's seed."""
        config = self._dataset.config
        how = config[f"{phase}_neg_sample_args"]
        if how["sample_num"] == "none" or not len(answers):
            return None
        sampler = make_sampler(self._dataset, seen + answers, how["distribution"])
        users = np.tile(answers.users, how["sample_num"])
        with seeded(config["seed"], config["device"]):
            items = sampler.sample_by_user_ids(users, None, 1).numpy()
        return Ragged.of_pairs(users, items, self._dataset.user_num)

    def _by_user(self, pairs: Rows | Events) -> Ragged:
        return Ragged.of_pairs(pairs.users, pairs.items, self._dataset.user_num)

"""The part of RMCENPlus that learns from events in time."""

import logging
import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from recbole_rmcen.core.events import Events
from recbole_rmcen.core.ragged import Ragged, are_among
from recbole_rmcen.core.timelines import Timelines
from recbole_rmcen.ops import distributed
from recbole_rmcen.plus.head import Head
from recbole_rmcen.plus.ranker import Ranker
from recbole_rmcen.plus.timed import rounds
from recbole_rmcen.plus.timed.examples import Examples, examples, histories_and_answers
from recbole_rmcen.plus.timed.features import features
from recbole_rmcen.plus.timed.fitting import fit_snapshot
from recbole_rmcen.plus.timed.knowledge import Knowledge
from recbole_rmcen.plus.timed.listwise import fit_head
from recbole_rmcen.plus.timed.scorer import TimedScorer, n_candidates
from recbole_rmcen.plus.timed.signals import Signals, moment_begins, without_stray_times
from recbole_rmcen.plus.timed.snapshot import Snapshot
from recbole_rmcen.recommender.scorer import Settings, TrainingData

log = logging.getLogger(__name__)

_ROWS_OF_AN_EXAMPLE = 16
"""The head's lists have at most so many rows for each of `head_examples`."""
_FEWEST_STEPS, _FEWEST_SHARE = 30, 0.05
"""Of moments that follow another of the same user; and their share of all moments."""
_SHARE_HELD_OUT, _MOST_HELD_OUT = 0.04, 500
_MOST_CANDIDATES = 1024
_SHARE_OF_NEW = 0.005


class HeldOut(NamedTuple):
    """Pairs that the head did not learn from: an answer, and an item drawn from all."""

    labels: np.ndarray
    scores: np.ndarray


def has_a_future(events: Events, n_users: int) -> bool:
    """Whether enough users come back for a model to learn what they do next."""
    liked = events[events.is_positive & ~np.isnan(events.times)]
    if 2 * len(liked) < events.is_positive.sum():
        return False
    n_moments = len(moment_begins(Timelines.of(liked, n_users)))
    n_steps = n_moments - np.count_nonzero(np.bincount(liked.users))
    return bool(n_steps >= max(_FEWEST_STEPS, _FEWEST_SHARE * n_moments))


class TimedModel(nn.Module):
    """Its state is the head. The tables follow from the data."""

    def __init__(
        self,
        data: TrainingData,
        settings: Settings,
        events: Events,
        scale: tuple[float, float] | None,
        cuts_each_user: bool,
    ) -> None:
        super().__init__()
        past, self.settings = Timelines.of(without_stray_times(events), data.n_users), settings
        self.signals = Signals.of(past, scale, settings["signals"], cuts_each_user)
        self.past = self.signals.dated(past)
        self.data = replace(data, timelines=past)
        kg = Knowledge(data) if "knowledge" in settings["channels"] else None
        self.kg = kg if kg and kg.attributes.nnz else None
        self.snapshot = fit_snapshot(data, self.past, self.signals, self.kg)
        nobody = np.zeros(0, np.int64)
        people = self.snapshot.weighted(nobody, self.past.rows(nobody), np.zeros(0))
        n_features = features(self.snapshot, people, Ragged.of([])).shape[1]
        width = 3 * settings["head_size"]
        self.head = Head(n_features, width, width // 2)
        self.loss, self.held_out = 0.0, HeldOut(nobody, np.zeros(0))

    def weights(self) -> dict[str, np.ndarray]:
        state = self.state_dict(prefix="paths.")
        return {name: each.cpu().numpy().copy() for name, each in state.items()}

    def scorer(self) -> TimedScorer:
        return TimedScorer(self.data, self.settings, self.weights(), self.snapshot)

    def fit(self) -> None:
        """torch's generator decides the draws."""
        seed, most = int(torch.randint(2**31, ())), self.settings["head_examples"]
        generator = np.random.default_rng(seed)
        listed = rounds.rounds_of(self.past, self.signals.cuts_each_user, most // 2 + 1, generator)
        n = min(n_candidates(self.settings, self.data.n_items), _MOST_CANDIDATES)
        found, held = list[Examples](), list[np.ndarray]()
        for number, one in enumerate(listed):
            known = self._with_new_items(self.past.where(one.is_known), generator)
            snapshot = fit_snapshot(self.data, known, self.signals, self.kg)
            n_held = min(round(_SHARE_HELD_OUT * len(one.now)), _MOST_HELD_OUT)
            held.append(self._pairs(one, snapshot, max(n_held, 1), generator))
            rest = one._replace(places=one.places[n_held:], now=one.now[n_held:])
            room = _ROWS_OF_AN_EXAMPLE * most // len(listed)
            for some in examples(self.past, rest, snapshot, n, (seed, number)):
                found.append(some)
                if (room := room - len(some.features)) < 0:
                    break
        lists = Examples.joined(found)
        del found
        log.info(
            f"The head learns from {len(lists.sizes):,} histories and what came after them. That "
            "is the only epoch, and the settings of the vectors do not apply."
        )
        self.loss = fit_head(self.head, lists, generator)
        self.head.output.bias.add_(math.log(self.data.n_items))  # An average item now scores 0.
        for learnt in self.state_dict().values():  # Machines round differently.
            distributed.total(learnt.mul_(distributed.rank == 0))
        pairs = np.concatenate(held)
        self.held_out = HeldOut(1 - np.arange(len(pairs)) % 2, Ranker(self.weights())(pairs))

    def _with_new_items(self, known: Timelines, generator: np.random.Generator) -> Timelines:
        """A few items lose their events, unless so many have none. The head must learn to judge an
        item by its knowledge alone, for those that are added later.
        """
        n_items, items = self.data.n_items - 1, known.events.items
        used = np.flatnonzero(np.bincount(items))
        n_more = math.ceil(_SHARE_OF_NEW * n_items) - (n_items - len(used))
        lost = generator.permutation(used)[: max(min(n_more, len(used) // 10), 0)]
        return known.where(~are_among(items, lost))

    def _pairs(
        self, one: rounds.Round, snapshot: Snapshot, n: int, generator: np.random.Generator
    ) -> np.ndarray:
        """The features of an answer and of any other item, for each of the first n examples."""
        people, answers = histories_and_answers(self.past, one, snapshot, slice(n))
        own = np.flatnonzero(answers.sizes)
        liked = answers.values[answers.starts[own] + generator.integers(answers.sizes[own])]
        items = np.c_[liked, generator.integers(1, self.data.n_items, len(own))]
        return features(snapshot, people.rows(own), Ragged.of_sizes([2] * len(own), items.ravel()))

"""What the head learns from: lists of a history's answers and a sample of their rivals."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from recbole_rmcen.core.ragged import Ragged
from recbole_rmcen.core.threads import each_block
from recbole_rmcen.core.timelines import Timelines
from recbole_rmcen.plus.timed.features import features
from recbole_rmcen.plus.timed.rounds import Round
from recbole_rmcen.plus.timed.snapshot import Snapshot
from recbole_rmcen.plus.timed.weightings import Weighted

_RIVALS, _FROM_ALL = 56, 5
"""For a list with one answer: how many are drawn from its candidates, and from all items."""
_FIRST_RANK = 30
"""A candidate's chance falls as 1 / (its rank + this)."""
_MOST_ANSWERS = 64
_SHARE_OUT_OF_REACH = 0.1
"""Of the lists with no answer among the candidates. They say little about the top of a list."""
_FEW_REPEATS = 0.005
_AT_ONCE = 256


class Examples(NamedTuple):
    sizes: np.ndarray
    """Of each list. The others have a row for each item of each list."""
    features: np.ndarray
    """In float16."""
    is_answer: np.ndarray
    is_own: np.ndarray
    """Whether the history has it."""
    chances: np.ndarray
    """With which it was drawn."""

    @classmethod
    def joined(cls, parts: Sequence["Examples"]) -> "Examples":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


def examples(
    past: Timelines, one: Round, snapshot: Snapshot, n_candidates: int, seed: Sequence[int]
) -> Iterator[Examples]:
    """A few lists at a time. The snapshot is of the round's known events."""

    def of_block(start: int) -> Examples:
        generator = np.random.default_rng([*seed, start])
        people, answers = histories_and_answers(past, one, snapshot, slice(start, start + _AT_ONCE))
        hidden = answers.where(np.zeros(len(answers.values), bool))
        candidates = snapshot.candidates(people, hidden, n_candidates)
        items, chances = _drawn(answers, candidates, people.items, len(snapshot.prior), generator)
        found = features(snapshot, people, items).astype(np.float16)
        sizes = items.sizes[items.sizes > 0]
        return Examples(sizes, found, items.is_in(answers), items.is_in(people.items), chances)

    return each_block(of_block, range(0, len(one.now), _AT_ONCE))


def histories_and_answers(
    past: Timelines, one: Round, snapshot: Snapshot, some: slice | np.ndarray
) -> tuple[Weighted, Ragged]:
    firsts, stops, ends = one.places[some].T
    people = snapshot.weighted(past.events.users[stops], past.spans(firsts, stops), one.now[some])
    return people, past.spans(stops, ends).positives()


def _drawn(
    answers: Ragged, candidates: Ragged, own: Ragged, n_items: int, generator: np.random.Generator
) -> tuple[Ragged, np.ndarray]:
    """Each list's items with their chances. A list that is not used is empty."""
    n_lists = answers.n_owners
    is_reached = answers.is_in(candidates.joined(own))
    is_used = np.bincount(answers.owners, is_reached, n_lists) > 0
    is_used |= (generator.random(n_lists) < _SHARE_OUT_OF_REACH) & (answers.sizes > 0)
    n_rivals = _RIVALS * np.sqrt(answers.sizes.clip(1, _MOST_ANSWERS))
    has_repeats = own.is_in(answers).sum() > _FEW_REPEATS * len(own.values)
    n_own = n_rivals / 2 if has_repeats else np.ones(n_lists)
    by_rank = 1 / (candidates.places + _FIRST_RANK)
    by_rank /= np.bincount(candidates.owners, by_rank)[candidates.owners]

    owners = np.arange(n_lists).repeat(_FROM_ALL)
    others = Ragged.of_pairs(owners, generator.integers(1, n_items, len(owners)), n_lists)
    others = others.without(candidates.joined(own).joined(answers))
    kept = [(others.owners, others.values, np.full(len(others.values), _FROM_ALL / n_items))]
    for items, chances, are_answers in (
        (answers, (_MOST_ANSWERS / answers.sizes.clip(1))[answers.owners], True),
        (candidates, by_rank * n_rivals[candidates.owners], False),
        (own, (n_own / own.sizes.clip(1))[own.owners], False),
    ):
        is_kept = generator.random(len(chances)) < chances
        is_kept &= are_answers or ~items.is_in(answers)
        kept.append((items.owners[is_kept], items.values[is_kept], chances[is_kept]))
    owners, values, chances = map(np.concatenate, zip(*kept, strict=True))
    order = np.flatnonzero(is_used[owners])
    order = order[np.argsort(owners[order], kind="stable")]
    sizes = np.bincount(owners[order], minlength=n_lists)
    return Ragged.of_sizes(sizes, values[order]), chances[order].clip(0, 1).astype(np.float32)

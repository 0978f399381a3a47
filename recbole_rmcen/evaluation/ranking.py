"""Each user's top items, with the right answer last among equal scores."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
import torch
from recbole.evaluator.collector import DataStruct
from torch import Tensor

from recbole_rmcen.ops import distributed
from recbole_rmcen.ops.top import top

_SCORES_AT_ONCE = 1 << 22
_FEWEST_USERS = 64
"""At once. With fewer, the time would go into reading a large catalogue's vectors."""


class Ranking(NamedTuple):
    items: Tensor
    """Users by k. Item 0, the padding, fills the places that no item is left for."""
    hits: Tensor
    n_answers: Tensor
    users: np.ndarray

    def collect(self, collected: DataStruct, k: int) -> None:
        """As RecBole's collector would."""
        counted = [self.hits[:, :k].int(), self.n_answers[:, None].int()]
        collected.set("rec.topk", torch.cat(counted, dim=1))
        collected.set("rec.items", self.items[:, :k])


class Ranker:
    """For every user who has an answer. The matrices are users by items.

    The answers compete with the items that are not `seen`, or only with those in `candidates`.
    """

    def __init__(
        self,
        answers: sp.csr_array,
        seen: sp.csr_array,
        k: int,
        candidates: sp.csr_array | None = None,
    ) -> None:
        self._answers, self._seen, self._k, self._candidates = answers, seen, k, candidates
        self._n_answers = np.diff(answers.indptr)
        self.users = np.flatnonzero(self._n_answers)
        # Small results kept between large temporaries would fragment the heap, so these come first.
        self._items = torch.zeros(len(self.users), k, dtype=torch.long)
        self._hits = torch.zeros_like(self._items, dtype=torch.uint8)

    def add(self, users: np.ndarray, of_all: Tensor) -> None:
        """`of_all` is those users by all items."""
        rows = np.flatnonzero(self._n_answers[users])
        if not len(rows):
            return
        users, scores = users[rows], of_all.index_select(0, _on(of_all, rows))
        answer_scores, answer_items = _take_out(scores, self._answers[users])
        if self._candidates is not None:
            scores.masked_fill_(~_on(scores, self._candidates[users].toarray()), -torch.inf)
        scores[:, 0] = -torch.inf
        scores[tuple(_on(scores, index) for index in self._seen[users].nonzero())] = -torch.inf
        rival_scores, rival_items = top(scores, self._k)

        # The sort is stable and the rivals stand first, so they win every tie.
        merged = torch.cat([rival_scores, answer_scores], dim=1)
        best, order = (part[:, : self._k] for part in merged.sort(descending=True, stable=True))
        real = best > -torch.inf
        places = (np.searchsorted(self.users, users), slice(order.shape[1]))
        items = torch.cat([rival_items, answer_items], dim=1).gather(1, order)
        self._items[places] = (items * real).cpu()
        self._hits[places] = ((order >= rival_items.shape[1]) & real).byte().cpu()

    def ranking(self) -> Ranking:
        """Once each user has been added, in one of the processes."""
        items, hits = distributed.total(self._items), distributed.total(self._hits).bool()
        return Ranking(items, hits, torch.tensor(self._n_answers[self.users]), self.users)


def blocks(users: np.ndarray, n_items: int) -> Iterator[np.ndarray]:
    """This process's share of the users, as many at a time as may be scored on all items."""
    ours = users[distributed.share(users)]
    step = max(_SCORES_AT_ONCE // n_items // _FEWEST_USERS, 1) * _FEWEST_USERS
    return (ours[start : start + step] for start in range(0, len(ours), step))


def rank(
    score_all: Callable[[np.ndarray], Tensor],
    answers: sp.csr_array,
    seen: sp.csr_array,
    k: int,
    candidates: sp.csr_array | None = None,
) -> Ranking:
    ranker = Ranker(answers, seen, k, candidates)
    for users in blocks(ranker.users, answers.shape[1]):
        ranker.add(users, score_all(users))
    return ranker.ranking()


def _take_out(scores: Tensor, answers: sp.csr_array) -> tuple[Tensor, Tensor]:
    """Move the answers' scores out of `scores`, into a padded table beside their items."""
    counts = np.diff(answers.indptr)
    rows = np.repeat(np.arange(len(counts)), counts)
    slots = _on(scores, np.arange(len(rows)) - answers.indptr[rows])
    users, items = _on(scores, rows), _on(scores, answers.indices).long()
    taken = scores.new_full((len(counts), int(counts.max())), -torch.inf)
    taken_items = torch.zeros_like(taken, dtype=torch.long)
    taken[users, slots], taken_items[users, slots] = scores[users, items], items
    scores[users, items] = -torch.inf
    return taken, taken_items


def _on(like: Tensor, array: np.ndarray) -> Tensor:
    return torch.as_tensor(array, device=like.device)

"""The users and the items of a training batch, each once, and this process's share of them."""

from typing import NamedTuple

import torch
from torch import Tensor

from recbole_rmcen.ops import distributed
from recbole_rmcen.ops.sparse import distinct


class BatchIndex(NamedTuple):
    """Counting through the users and then the items, each member has a place."""

    users: Tensor
    items: Tensor
    places: Tensor
    """For each of this process's rows: its user's, its positive's and its negative's."""
    counts_here: Tensor | None
    """Whether a member's own terms of the loss fall to this place and process. None: all do."""
    in_batch: tuple[int, Tensor] | None
    """The number of members of the whole batch, and where ours stand among them."""


def batch_index(
    users: Tensor, items: Tensor, n_users: int, n_items: int, whole: bool
) -> BatchIndex:
    """`items` has the positives above the negatives. Every process gets the same batch, and takes
    its share of the rows. With `whole`, it takes the members of the other rows too.
    """
    ids, limit = torch.cat([users[None], items + n_users]), n_users + n_items
    used, places, n_first, counts = _each_once(ids, limit)
    in_batch = None
    if distributed.size > 1:
        own = places[:, distributed.rank :: distributed.size]
        rows = torch.arange(len(users), device=ids.device).expand_as(places)
        first_row = _least(places, rows, len(used))
        chosen = torch.arange(len(used), device=ids.device)
        if whole:
            places = own
        else:
            chosen, places, n_first, counts = _each_once(own, len(used))
        is_ours = first_row[chosen] % distributed.size == distributed.rank
        counts = is_ours if counts is None else is_ours & counts
        in_batch, used = (len(used), chosen), used[chosen]
    return BatchIndex(used[:n_first], used[n_first:] - n_users, places, counts, in_batch)


def distinct_ids(ids: Tensor, limit: int) -> tuple[Tensor, Tensor, int]:
    """The distinct ids, each id's place, and how many are of the first row, which are the least."""
    used, places = distinct(ids, limit)
    return used, places, int(places[0].max()) + 1 if ids.numel() else 0


def _each_once(ids: Tensor, limit: int) -> tuple[Tensor, Tensor, int, Tensor | None]:
    """As `distinct_ids`, and which of the ids are no repeats.

    A GPU would have to stop to say how many are distinct, so there the repeats stay, unused.
    """
    if _may_count(ids):
        return *distinct_ids(ids, limit), None
    positions = torch.arange(ids.numel(), device=ids.device)
    places = _least(ids, positions, limit)[ids]
    return ids.ravel(), places, ids.shape[1], places.ravel() == positions


def _may_count(ids: Tensor) -> bool:
    return ids.is_cpu


def _least(keys: Tensor, values: Tensor, limit: int) -> Tensor:
    least = values.new_zeros(limit)
    return least.scatter_reduce_(0, keys.ravel(), values.ravel(), "amin", include_self=False)

"""Splitting the head's score of one pair among the items of the history, and friends."""

import copy
from collections.abc import Iterator

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from recbole_rmcen.plus.channels import FRIENDS, Channels
from recbole_rmcen.plus.head import Head
from recbole_rmcen.plus.kg_paths import KinStep
from recbole_rmcen.recommender.parts import SOURCES, parts

_POINTS = 256


@torch.enable_grad()
def head_parts(
    channels: Channels, head: Head, user: int, history: np.ndarray, item: int
) -> pd.DataFrame:
    """Integrated gradients split the score among the features. They start from the item's prior:
    its score for someone of average taste whom no path leads to it. Each feature is a sum over
    the history or the friends, and its part is handed on in proportion to the terms of that sum.
    """
    users = torch.tensor([user], device=channels.basis.device)
    shares = channels.shares(channels.history_of(history)).requires_grad_()
    friends = channels.friends_of(users)
    evidence = channels.evidence(
        shares, None if friends is None else friends.requires_grad_(), users
    )
    masses = [table[item, 0] for table in evidence.channels]

    tastes = evidence.tastes.detach()
    usual = channels.usual_tastes() if len(history) else tastes
    place, reached = users.new_tensor([item]), shares.new_tensor([[m.item()] for m in masses])
    start = channels.features(torch.zeros_like(reached).view(-1, 1), usual, place)
    prior, effects = _integrated(head, start, channels.features(reached.view(-1, 1), tastes, place))

    found = [parts("prior", prior)]
    for kind, mass, effect in zip(evidence.kinds, masses, effects, strict=False):
        if effect:
            source = friends if kind == FRIENDS else shares
            assert source is not None
            terms = _array(source * torch.autograd.grad(mass, source, retain_graph=True)[0])[:, 0]
            if isinstance(kind, KinStep):
                terms[item] = 0  # The step leads no item back to itself; this is rounding.
            found += _handed_on(kind, effect * terms / (terms.sum() or 1), item)
    if len(tastes) and len(history):
        gaps = _array(channels.tastes_of_items(user)[:, history] - usual)
        sums = gaps.sum(1, keepdims=True)
        of_items = effects[len(masses) :][: len(gaps)] @ (gaps / np.where(sums, sums, 1))
        found.append(parts("taste", of_items, item=history))
    keys = ["kind", *SOURCES]
    return pd.concat(found).groupby(keys, as_index=False, sort=False)[["contribution"]].sum()


def _integrated(head: Head, start: Tensor, end: Tensor) -> tuple[float, np.ndarray]:
    """The score at `start`, and each feature's part in its change along the line to `end`."""
    exact, start, end = copy.deepcopy(head).cpu().double(), start.cpu().double(), end.cpu().double()
    points, weights = map(torch.tensor, np.polynomial.legendre.leggauss(_POINTS))
    line = start.lerp(end, (points + 1) / 2).requires_grad_()
    (slopes,) = torch.autograd.grad(exact(line).sum(), line)
    return exact(start).item(), _array((end - start)[:, 0] * (slopes @ weights) / 2)


def _handed_on(kind: str | KinStep, by_source: np.ndarray, item: int) -> Iterator[pd.DataFrame]:
    sources = np.flatnonzero(by_source)
    if isinstance(kind, KinStep):
        rows, entities, shares = kind.ways(sources, item)
        yield parts(
            "shared", by_source[sources[rows]] * shares, item=sources[rows], entity=entities
        )
    elif kind == FRIENDS:
        yield parts(kind, by_source[sources], friend=sources)
    else:
        yield parts(kind, by_source[sources], item=sources)


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().cpu().double().numpy()

"""Splitting RMCENPlus's score of one pair among the items of the history, and friends."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from recbole_rmcen.core.ragged import Ragged
from recbole_rmcen.plus.channels import FRIEND, SHARED, Starts
from recbole_rmcen.plus.scorer import POOLING_POWER, RMCENPlusScorer
from recbole_rmcen.recommender.parts import SOURCES, parts
from recbole_rmcen.recommender.scorer import Histories


def score_parts(scorer: RMCENPlusScorer, person: Histories, item: int) -> pd.DataFrame:
    found, weight, history = [], scorer.latent_weight, person.items.values
    if weight < 1:
        of_head = pd.concat(_head_parts(scorer, person, item))
        of_head = of_head.groupby(["kind", *SOURCES], as_index=False, sort=False)[
            "contribution"
        ].sum()
        found.append(of_head.assign(contribution=(1 - weight) * of_head["contribution"]))
    tracer, target = scorer.tracer, scorer.item_vectors[item].astype(float)
    scale = weight * max(len(history), 1) ** POOLING_POWER
    found.append(
        parts("likeness", scale * (tracer.entities[history] @ target), item=history, hop=0)
    )
    for hop, shares in enumerate(tracer.shares(history, [target] * tracer.hops), start=1):
        heads = tracer.graph.heads[shares.triples]
        totals = np.bincount(heads, shares.weights)[heads]
        found.append(tracer.triple_parts(hop, shares, totals, scale))
    return pd.concat(found)


def _head_parts(scorer: RMCENPlusScorer, people: Histories, item: int) -> Iterator[pd.DataFrame]:
    """Integrated gradients split the score among the features. They start from the item's prior:
    its score for a history as long, of average taste, from which no path leads to it. Each other
    feature is a sum over the history or the friends, and its part is handed on by that sum's terms.
    """
    features, (user,), history = scorer.features, people.users, people.items.values
    end = features.of(people, Ragged.of([np.array([item])]))[0].astype(float)
    start, n_channels, shares = end.copy(), len(features.listed), features.of_items["shares"]
    usual = shares @ features.user_features(1) / shares.sum()
    of_user = slice(n_channels, n_channels + len(usual))
    start[:n_channels] = 0
    if len(history):
        start[of_user] = usual
    effects = scorer.ranker.effects(start, end)
    yield parts("prior", scorer.ranker(start[None]))

    starts = features.starts(people)
    terms, all_sources = _terms(starts)
    masses = features.masses(terms, Ragged.repeated(np.array([item]), len(terms.users)))
    for channel, own, effect in zip(features.listed, masses.astype(float), effects, strict=False):
        by_source = effect * own / (own.sum() or 1)
        used = np.flatnonzero(by_source)
        sources, by_source = all_sources[used], by_source[used]
        if channel.kind == SHARED:
            rows, entities, ways = scorer.kg_paths.steps[str(channel.onward)].ways(sources, item)
            yield parts(SHARED, by_source[rows] * ways, item=sources[rows], entity=entities)
        else:
            source = "friend" if channel.kind == FRIEND else "item"
            yield parts(channel.kind, by_source, **{source: sources})
    if len(usual) and len(history):
        gaps = features.user_features(user)[history] - usual
        sums = gaps.sum(0)
        yield parts("taste", (gaps / np.where(sums, sums, 1)) @ effects[of_user], item=history)


def _terms(whole: Starts) -> tuple[Starts, np.ndarray]:
    """Each of one person's sources as a start of its own, and those sources."""
    lists = [whole.items, whole.friends, *([whole.felt[0]] if whole.felt else [])]
    kinds = np.arange(len(lists)).repeat([len(each.values) for each in lists])
    items, friends, *felt = (Ragged.of_sizes(kinds == n, e.values) for n, e in enumerate(lists))
    terms = whole._replace(
        users=whole.users.repeat(len(kinds)),
        items=items,
        friends=friends,
        felt=whole.felt and (felt[0], whole.felt[1]),
        are_terms=True,
    )
    return terms, np.concatenate([each.values for each in lists])

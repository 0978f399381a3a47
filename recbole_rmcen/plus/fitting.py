"""Putting RMCENPlus together from its data: for training, for a saved head, and for new items."""

from collections.abc import Mapping

import numpy as np
import scipy.sparse as sp

from recbole_rmcen.plus import tables
from recbole_rmcen.plus.candidates import Retriever
from recbole_rmcen.plus.channels import Channels, Table, TableChannels
from recbole_rmcen.plus.features import Features
from recbole_rmcen.plus.feedback import Feedback, FeedbackChannels
from recbole_rmcen.plus.kg_paths import KGPaths
from recbole_rmcen.plus.saving import BASIS
from recbole_rmcen.plus.scorer import RMCENPlusScorer
from recbole_rmcen.plus.walks import FriendWalks, HistoryWalks
from recbole_rmcen.recommender.scorer import Settings, TrainingData
from recbole_rmcen.rmcen.tracing import Tracer


def has_exact_channels(data: TrainingData, settings: Settings) -> bool:
    limit = settings["exact_channels_up_to"]
    size = data.n_users * (len(data.positives.values) + len(data.triples) + data.n_items)
    return limit is None or size <= limit


def fit_features(
    data: TrainingData,
    usage: tables.Usage,
    paths: KGPaths,
    settings: Settings,
    is_exact: bool,
    with_visitors: bool = False,
    feedback: Feedback | None = None,
) -> Features:
    """With `with_visitors`, or exact channels, a visitor is not counted among an item's users."""
    groups = settings["channels"]
    of_items = tables.item_features(usage, paths, groups, with_visitors or is_exact)
    vectors = tables.vector_channels(usage, paths, groups)
    channels: list[Channels]
    if is_exact:
        channels = [HistoryWalks(data.history, paths, groups), vectors]
        channels += [] if data.friends is None else [FriendWalks(data.history, data.friends)]
    else:
        listed = tables.listed_channels(groups, paths, data.friends is not None)
        found = tables.channel_tables(usage, paths, listed, settings["back_neighbours"])
        channels = [TableChannels(listed, found | friend_tables(data), data.n_items), vectors]
        channels += [FeedbackChannels(feedback, found, data.n_items)] if feedback else []
    return Features(channels, of_items, data.friends, groups)


def friend_tables(data: TrainingData) -> dict[str, Table]:
    """These are users' rows, so they are made again from those, and never saved."""
    if data.friends is None:
        return {}
    return {"friends": tables.as_table(tables.to_items(data.history))}


def fit_retriever(
    usage: tables.Usage, paths: KGPaths, settings: Settings, is_exact: bool
) -> Retriever | None:
    """Exact channels reach every item anyway, and vectors alone are quick to rank."""
    limit = settings["rank_all_items_up_to"]
    if (
        is_exact
        or settings["latent_weight"] == 1
        or limit is None
        or len(usage.popularity) <= limit
    ):
        return None
    table = tables.candidate_table(usage, paths, settings["channels"])
    return Retriever.by_popularity(table, usage.popularity)


def from_weights(
    data: TrainingData, settings: Settings, weights: Mapping[str, np.ndarray]
) -> RMCENPlusScorer:
    """For a folder that has no tables: one of format 1, or one with exact channels."""
    usage = tables.Usage.of(data.history, weights[BASIS])
    is_exact = has_exact_channels(data, settings)
    tracer = Tracer(data, weights, settings["n_layers"], as_sets=False)
    return _scorer(data, settings, usage, KGPaths(data), tracer, is_exact, with_visitors=True)


def with_items(scorer: RMCENPlusScorer, data: TrainingData) -> RMCENPlusScorer:
    """The head's features keep their meaning: the same relations, and the same rank."""
    channels, of_items = scorer.features.channels[0], scorer.features.of_items
    step = sp.csr_array((scorer.data.n_items,) * 2, dtype=np.float32)
    if isinstance(channels, TableChannels):
        step = sp.csr_array(channels.tables["C"][::-1], step.shape)
    sums = {name: of_items[name] for name in tables.Usage._fields[:-1]}
    usage = tables.Usage(**sums, step=step).with_items(data.n_items)
    paths, tracer = KGPaths(data, scorer.relations), scorer.tracer.with_items(data)
    how = not isinstance(channels, TableChannels), "visitor_user_features" in of_items
    return _scorer(data, scorer.settings, usage, paths, tracer, *how, scorer.features.feedback)


def _scorer(
    data: TrainingData,
    settings: Settings,
    usage: tables.Usage,
    paths: KGPaths,
    tracer: Tracer,
    is_exact: bool,
    with_visitors: bool,
    feedback: Feedback | None = None,
) -> RMCENPlusScorer:
    features = fit_features(data, usage, paths, settings, is_exact, with_visitors, feedback)
    retriever, vectors = fit_retriever(usage, paths, settings, is_exact), tracer.item_vectors()
    scorer = RMCENPlusScorer(
        data, settings, tracer.weights, vectors, features, retriever, paths.relations
    )
    scorer.tracer, scorer.kg_paths = tracer, paths
    return scorer

"""Tiny random graphs, and models built on them."""

from typing import get_args

import numpy as np

from recbole_rmcen.core.catalogue import Catalogue
from recbole_rmcen.core.ragged import Ragged
from recbole_rmcen.plugin.config.resolve import resolve
from recbole_rmcen.plugin.config.run_config import RunConfig
from recbole_rmcen.plugin.data.dataset import KnowledgeDataset
from recbole_rmcen.plus.model import Group
from recbole_rmcen.plus.training import PathModel
from recbole_rmcen.recommender.scorer import TrainingData

N_USERS, N_ITEMS, N_ENTITIES, N_RELATIONS = 7, 9, 16, 4
FRIENDS = [(1, 2), (2, 1), (2, 3), (3, 2)]


def random_case(generator):
    """User 6 has no history; item 8 has no user and no triple; item 7 has users but no triple."""
    pairs = generator.integers(1, [N_USERS - 1, N_ITEMS - 1], size=(11, 2)).tolist()
    pairs += [pairs[0], [1, 7], [5, 7]]
    entities = [entity for entity in range(1, N_ENTITIES) if entity not in (7, 8)]
    triples = [
        (generator.choice(entities), generator.integers(1, N_RELATIONS), generator.choice(entities))
        for _ in range(generator.integers(4, 30))
    ]
    head, relation, tail = triples[0]
    triples += [triples[0], (head, relation % 3 + 1, tail), (pairs[0][1], 1, pairs[0][1])]
    return [tuple(pair) for pair in pairs], [tuple(map(int, triple)) for triple in triples]


def tiny_data(pairs, triples, **settings):
    config = RunConfig(resolve([], {"use_gpu": False} | settings))
    sizes = {"users": N_USERS, "items": N_ITEMS, "entities": N_ENTITIES, "relations": N_RELATIONS}
    ids = {kind: list(map(str, range(size))) for kind, size in sizes.items()}
    ids["relations"][-1] = "[UI-Relation]"
    dataset = KnowledgeDataset.of(config, Catalogue(ids, np.array(triples).reshape(-1, 3), {}))
    return config, dataset.with_pairs(*np.array(pairs).T)


def training_data(pairs, triples, friends=None):
    positives = Ragged.of_pairs(*np.array(pairs).T, N_USERS)
    friendships = None if friends is None else np.array(friends)
    return TrainingData(N_ITEMS, N_ENTITIES, np.array(triples), positives, friendships)


def path_model(data, is_exact=False, seed=0):
    settings = {"channels": get_args(Group), "head_size": 4, "back_neighbours": 64}
    paths = PathModel(data, settings | {"exact_channels_up_to": None if is_exact else 0})
    paths.fit_basis(seed)
    return paths


def all_masses(paths):
    """Channels by users by items."""
    data, features = paths.data, paths.current_features()
    starts = features.starts(data.histories(np.arange(data.n_users)))
    found = features.masses(starts, Ragged.repeated(np.arange(data.n_items), data.n_users))
    return found.reshape(-1, data.n_users, data.n_items)


def tiny_model(pairs, triples, **settings):
    config, dataset = tiny_data(pairs, triples, **settings)
    return config.model_class(config, dataset)

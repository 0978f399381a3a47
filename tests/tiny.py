"""Tiny random graphs, and models built on them."""

import numpy as np

from recbole_rmcen.core.catalogue import Catalogue
from recbole_rmcen.plugin.config.resolve import resolve
from recbole_rmcen.plugin.config.run_config import RunConfig
from recbole_rmcen.plugin.data.dataset import KnowledgeDataset

N_USERS, N_ITEMS, N_ENTITIES, N_RELATIONS = 7, 9, 16, 4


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


def tiny_model(pairs, triples, **settings):
    config, dataset = tiny_data(pairs, triples, **settings)
    return config.model_class(config, dataset)

"""Whether a model's attention gives false triples less weight than true ones."""

from typing import Any

import numpy as np

from recbole_rmcen.evaluation.metrics import auc
from recbole_rmcen.plugin.data.dataset import KnowledgeDataset
from recbole_rmcen.rmcen.contrastive import ContrastiveRecommender


def suppression(model: Any, dataset: KnowledgeDataset) -> dict[str, float] | None:
    """The mean weight exp(ρ) of each kind, and the chance that a true one outweighs a false one.

    None if the model has no such weights, or reaches no triple of one of the kinds.
    """
    if not isinstance(model, ContrastiveRecommender) or (weights := model.triple_weights()) is None:
        return None
    graph, limits = model.graph, (model.n_entities, model.n_relations, model.n_entities)
    reached = graph.entities[graph.heads], graph.relations, graph.entities[graph.tails]
    false = np.ravel_multi_index(dataset.triples()[dataset.is_false].T, limits)
    is_true = ~np.isin(np.ravel_multi_index(reached, limits), false)
    if is_true.all() or not is_true.any():
        return None
    return {
        "true": float(weights[is_true].mean()),
        "false": float(weights[~is_true].mean()),
        "auc": auc(is_true, weights),
    }
